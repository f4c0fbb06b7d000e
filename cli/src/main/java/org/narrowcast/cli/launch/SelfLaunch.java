package org.narrowcast.cli.launch;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The mixin of a command that checks its arguments, and then runs itself again as each rank. */
public final class SelfLaunch {
  private static final String AS_RANK = "--as-rank";

  @Spec(Spec.Target.MIXEE)
  private CommandSpec command;

  @Option(names = AS_RANK, hidden = true)
  private boolean isRank;

  /** Returns whether this process is one that {@link #runRanks} started. */
  public boolean isRank() {
    return isRank;
  }

  /** Runs the same command line in {@code count} JVMs like this one, and waits for them. */
  public void runRanks(int count) throws IOException, InterruptedException {
    List<String> words = new ArrayList<>(java());
    words.add("--enable-native-access=ALL-UNNAMED");
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("org.bytedeco.") || name.equals("java.io.tmpdir")) {
        words.add("-D" + name + "=" + System.getProperty(name));
      }
    }
    CommandSpec main = command.root();
    words.add(main.userObject().getClass().getName());
    List<String> arguments = new ArrayList<>(main.commandLine().getParseResult().originalArgs());
    arguments.add(arguments.indexOf(command.name()) + 1, AS_RANK);
    words.addAll(arguments);
    Ranks.run(count, words);
  }

  /** The start of a command line for another JVM with this one's classes. */
  static List<String> java() {
    return List.of(
        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
        // Otherwise each JVM keeps a file in /tmp, which a killed one leaves behind.
        "-XX:-UsePerfData",
        "-cp",
        System.getProperty("java.class.path"));
  }
}
