package org.narrowcast.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.cli.Checkpoint.numbers;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.narrowcast.DataType;
import org.narrowcast.cli.text.Sizes;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Whatever a help text shows must work. */
class HelpTest {
  private static final Pattern WORD = Pattern.compile("'[^']*'|\\S+");
  private static final Pattern FORMAT_NAME =
      Pattern.compile(
          "(?<![\\w-])(?:e\\dm\\d|mxfp|nvfp|b?float\\d|u?int\\d|complex\\d|[bf][fp]16)(?:[\\w/]|-ocp|-e\\dm\\d)*");

  @TempDir Path folder;

  static Stream<String> commands() {
    return Main.commandLine().getSubcommands().keySet().stream()
        .filter(name -> !name.equals("help"));
  }

  private static CommandSpec specOf(String command) {
    return Main.commandLine().getSubcommands().get(command).getCommandSpec();
  }

  @ParameterizedTest
  @MethodSource("commands")
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "a path there cannot hold the wildcards")
  void everyCommandHasExamplesThatParse(String command) {
    String help = Run.of(command, "--help").succeeds();
    assertThat(help).containsPattern("(?s)Examples:.*narrowcast " + command);
    for (String example : specOf(command).usageMessage().footer()) {
      if (example.strip().startsWith("narrowcast ")) {
        String[] words =
            WORD.matcher(example)
                .results()
                .skip(1)
                .map(word -> word.group().replace("'", ""))
                .toArray(String[]::new);
        assertThat(Main.commandLine().parseArgs(words).hasSubcommand()).as(example).isTrue();
      }
    }
  }

  @ParameterizedTest
  @MethodSource("commands")
  void everyListedNameIsAcceptedByItsOption(String command) {
    CommandLine parser = Main.commandLine();
    CommandSpec spec = parser.getSubcommands().get(command).getCommandSpec();
    spec.parser().collectErrors(true);
    for (OptionSpec option : spec.options()) {
      Iterable<String> names = option.completionCandidates();
      for (String name : names == null ? List.<String>of() : names) {
        assertThat(parser.parseArgs(command, option.longestName(), name).subcommand().errors())
            .as("%s %s", option.longestName(), name)
            .allMatch(CommandLine.MissingParameterException.class::isInstance);
      }
    }
  }

  @Test
  void everyFormatInAnyHelpTextConvertsAFile() throws IOException {
    Path in =
        new Checkpoint()
            .with("w", "float32", numbers(0.5, 0, 0.5, 0.5), 2, 2)
            .save(folder.resolve("in.safetensors"));
    Path out = folder.resolve("out.safetensors");
    List<String> names =
        commands()
            .flatMap(
                command ->
                    FORMAT_NAME.matcher(String.join(" ", allHelp(specOf(command)))).results())
            .map(MatchResult::group)
            .distinct()
            .toList();
    assertThat(names).contains("e4m3fn/128x128", "mxfp8-ocp", "complex160", "bf16");
    for (String name : names) {
      Run.of("convert", in, out, "--to", name).succeeds();
      Run.of("convert", out, out, "--to", "complex128", "--only", "w").succeeds();
      double half = name.matches("u?int\\d+") ? 0 : 0.5;
      assertThat(Checkpoint.values(out, "w"))
          .as(name)
          .containsExactly(half, 0, 0, 0, half, 0, half, 0);
    }
  }

  /** The unwrapped text, since wrapping may split a name. */
  private static List<String> allHelp(CommandSpec command) {
    return Stream.concat(
            command.args().stream().map(argument -> argument.description()),
            Stream.of(command.usageMessage().description(), command.usageMessage().footer()))
        .flatMap(Stream::of)
        .toList();
  }

  @Test
  void everySpellingThatInfoListsNamesItsType() {
    List<String> lines = Run.of("info", "--names").succeeds().lines().toList();
    assertThat(lines).hasSize(DataType.values().length);
    for (String line : lines) {
      String[] names = line.split(" {2,}|, ", -1);
      assertThat(names).allMatch(name -> DataType.parse(name).toString().equals(names[0]));
    }
  }

  @Test
  @EnabledOnOs(architectures = "amd64")
  void eachRowOfTheManualsTableIsOneOfInfos() throws Exception {
    String page = Files.readString(Path.of("docs/arithmetic.md")).replaceAll(" +", " ");
    int table = page.indexOf("type bits smallest");
    assertThat(Run.of("info").succeeds().replace("\r", "").replaceAll(" +", " "))
        .contains(page.substring(table, page.indexOf("```", table)));
  }

  @Test
  void infoShowsWhatGoesTogether() {
    assertThat(Run.of("info").succeeds().replaceAll(" +", " ").lines())
        .contains(
            "bool 8 cpu cuda logical-*",
            "e4m3fn 8 0.001953 448 cpu cuda sum prod min max avg float16 float32 float64 exact",
            "complex256 256 cpu sum prod avg",
            "e2m1fn 4 0.5 6 -");
  }

  @Test
  void helpShowsACommandsHelpAndDoesNotRunIt() {
    assertThat(Run.of("help", "convert").succeeds()).isEqualTo(Run.of("convert", "-h").succeeds());
  }

  @Test
  void wrongUsageIsStatusTwoWithAHint() {
    Run.of().fails(2, "Usage:", "convert");
    Run.of("covert").fails(2, "convert");
    Run.of("reduce", "x", "--out", "y", "--op", "add").fails(2, "sum, prod");
    Run.of("reduce", "x", "--out", "y", "--accumulate", "wid").fails(2, "auto, wide, exact");
  }

  @Test
  void thereIsAVersionAndACompletionScript() {
    assertThat(Run.of("--version").succeeds()).startsWith("narrowcast ");
    assertThat(Run.of("completion").succeeds()).contains("complete -F", "--rounding", "e4m3b15");
  }

  @ParameterizedTest
  @CsvSource({
    "2M, 2097152",
    "2MiB, 2097152",
    "2m, 2097152",
    "2 MB, 2097152",
    "1.5k, 1536",
    "8, 8",
    "8B, 8",
    "4G, 4294967296"
  })
  void sizesAreReadAsPeopleTypeThem(String text, long bytes) {
    assertThat(new Sizes().convert(text)).isEqualTo(bytes);
  }
}
