package org.narrowcast.cli.os;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Starts and finds other processes. */
public final class Processes {
  private static final Path SETSID = Path.of("/usr/bin/setsid");

  private Processes() {}

  /** Returns a builder whose program gets each of these words as it is. */
  public static ProcessBuilder builderOf(List<String> command) {
    return new ProcessBuilder(
        OperatingSystem.isWindows() ? command.stream().map(Processes::quoted).toList() : command);
  }

  /**
   * A program on Windows splits its own command line, and java expands wildcards too. The JDK
   * quotes a word only for its spaces, and leaves one alone that is quoted already.
   */
  private static String quoted(String word) {
    if (word.chars().noneMatch(letter -> "*?\"".indexOf(letter) >= 0)) {
      return word;
    }
    // Backslashes are doubled where a quotation mark will follow them.
    return '"' + word.replaceAll("(\\\\+)(?=\"|\\z)", "$1$1").replace("\"", "\\\"") + '"';
  }

  /** Returns what starts a command in a session of its own, where the system has a way. */
  public static List<String> inOwnSession() {
    return OperatingSystem.isLinux() && Files.isExecutable(SETSID)
        ? List.of(SETSID.toString())
        : List.of();
  }

  /** Returns when this process started, as {@link #familyOf} wants it. */
  public static long ownStartTime() {
    return ProcessStatus.of(ProcessHandle.current()).map(ProcessStatus::startTime).orElse(0L);
  }

  /**
   * Returns those of {@code members} that still run, with their descendants.
   *
   * @param variable makes a member of any process that has it. Only Linux shows that.
   * @param startTime no older process is looked at
   */
  public static Set<ProcessHandle> familyOf(
      Set<ProcessHandle> members, @Nullable String variable, long startTime) {
    if (!OperatingSystem.isLinux()) {
      return members.stream()
          .filter(ProcessHandle::isAlive)
          .flatMap(member -> Stream.concat(Stream.of(member), member.descendants()))
          .collect(toSet());
    }
    List<ProcessStatus> running =
        ProcessHandle.allProcesses()
            .flatMap(handle -> ProcessStatus.of(handle).stream())
            .filter(process -> process.startTime() >= startTime)
            .toList();
    Map<Long, List<ProcessStatus>> children =
        running.stream().collect(groupingBy(ProcessStatus::parent));
    Deque<ProcessStatus> found = new ArrayDeque<>();
    for (ProcessStatus process : running) {
      if (members.contains(process.handle())
          || (variable != null && process.hasVariable(variable))) {
        found.add(process);
      }
    }
    Set<ProcessHandle> family = new HashSet<>();
    while (!found.isEmpty()) {
      ProcessHandle member = found.remove().handle();
      if (family.add(member)) {
        found.addAll(children.getOrDefault(member.pid(), List.of()));
      }
    }
    return family;
  }
}
