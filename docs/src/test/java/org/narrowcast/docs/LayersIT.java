package org.narrowcast.docs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Holds the native sources to the table of layers in the manual. */
class LayersIT {
  private static final Path SOURCES = Path.of("src/main/cpp");
  private static final Pattern CODE = Pattern.compile("`(\\w+)`");
  private static final Pattern INCLUDE = Pattern.compile("(?m)^\\s*#\\s*include \"(.+?)\"");
  private static final Pattern C_HEADER = Pattern.compile("(?m)^\\s*#\\s*include <(.+?\\.h)>");

  /** C's own headers, the compiler's, and those of libraries. */
  private static final String PORTABLE_HEADER =
      "(limits|std(bool|def|int)|cpuid|\\w+intrin|arm_acle|jni|(hwy|openssl)/\\w+)\\.h";

  /** What the headers of {@code os} and of the standard library let through on Linux. */
  private static final Pattern SYSTEM_NAME =
      Pattern.compile(
          "\\b(poll(fd)?|POLL[A-Z]+|errno|get(pid|env)|ssize_t|_WIN32|__APPLE__|__linux__)\\b");

  private static final List<String> KNOW_THE_SYSTEM = List.of("os", "nccl", "cuda", "exec/cuda");

  record Layer(List<String> folders, List<String> mayInclude) {}

  static List<Layer> layers() throws IOException {
    return Files.readAllLines(Path.of("docs/architecture.md")).stream()
        .dropWhile(line -> !line.equals("## Layers"))
        .dropWhile(line -> !line.startsWith("| ---"))
        .skip(1)
        .takeWhile(line -> line.startsWith("|"))
        .map(line -> line.split("\\|"))
        .map(cells -> new Layer(find(CODE, cells[1]), find(CODE, cells[3])))
        .toList();
  }

  @Test
  void everyFolderHasOneRow() throws IOException {
    try (Stream<Path> entries = Files.list(SOURCES)) {
      assertThat(layers().stream().flatMap(layer -> layer.folders().stream()))
          .containsExactlyInAnyOrderElementsOf(
              entries.filter(Files::isDirectory).map(LayersIT::folderOf).toList());
    }
  }

  @Test
  void rowsNameOnlyRowsAboveThem() throws IOException {
    List<String> above = new ArrayList<>();
    for (Layer layer : layers()) {
      assertThat(layer.mayInclude()).as(layer.folders().toString()).isSubsetOf(above);
      above.addAll(layer.folders());
    }
  }

  @ParameterizedTest
  @MethodSource("layers")
  void filesIncludeOnlyWhatTheirRowNames(Layer layer) throws IOException {
    List<String> allowed = new ArrayList<>(layer.folders());
    allowed.addAll(layer.mayInclude());
    for (Path file : filesOf(layer)) {
      for (String header : find(INCLUDE, Files.readString(file))) {
        assertThat(folderOf(locate(header, file))).as("%s includes %s", file, header).isIn(allowed);
      }
    }
  }

  @ParameterizedTest
  @MethodSource("layers")
  void portableFilesKnowNoOperatingSystem(Layer layer) throws IOException {
    for (Path file : filesOf(layer)) {
      if (KNOW_THE_SYSTEM.stream().map(SOURCES::resolve).noneMatch(file::startsWith)) {
        String code = Files.readString(file).replaceAll("//.*", "");
        assertThat(find(C_HEADER, code))
            .as("%s", file)
            .allMatch(name -> name.matches(PORTABLE_HEADER));
        assertThat(find(SYSTEM_NAME, code)).as("%s", file).isEmpty();
      }
    }
  }

  private static List<Path> filesOf(Layer layer) throws IOException {
    try (Stream<Path> paths = Files.walk(SOURCES)) {
      return paths
          .filter(path -> Files.isRegularFile(path) && layer.folders().contains(folderOf(path)))
          .toList();
    }
  }

  /** Searches in the compiler's order. */
  private static Path locate(String header, Path includer) {
    return Stream.of(includer.getParent(), SOURCES, SOURCES.resolve("include"))
        .map(folder -> folder.resolve(header).normalize())
        .filter(Files::exists)
        .findFirst()
        .orElseThrow(() -> new AssertionError(includer + " includes the missing " + header));
  }

  private static String folderOf(Path path) {
    return SOURCES.relativize(path).getName(0).toString();
  }

  private static List<String> find(Pattern pattern, String text) {
    return pattern.matcher(text).results().map(match -> match.group(1)).toList();
  }
}
