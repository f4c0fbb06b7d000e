package org.narrowcast.cli.os;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;

/**
 * What Linux says of a running process.
 *
 * @param startTime in clock ticks since the boot
 */
record ProcessStatus(ProcessHandle handle, long parent, long startTime) {
  /** Returns nothing if the process has ended. {@link ProcessHandle} takes a zombie for alive. */
  static Optional<ProcessStatus> of(ProcessHandle handle) {
    // "pid (name) state parent ...", where the name may hold spaces and parentheses.
    String line = read(handle, "stat");
    if (line.isEmpty() || !handle.isAlive()) {
      return Optional.empty();
    }
    String[] fields = line.substring(line.lastIndexOf(')') + 2).split(" ", -1);
    // A process whose first thread has left looks like a zombie while its others run.
    boolean isZombie = fields[0].equals("Z") && fields[17].equals("1");
    return isZombie
        ? Optional.empty()
        : Optional.of(
            new ProcessStatus(handle, Long.parseLong(fields[1]), Long.parseLong(fields[19])));
  }

  /** Returns whether the process was started with the variable set. */
  boolean hasVariable(String name) {
    return Arrays.stream(read(handle, "environ").split("\0", -1))
        .anyMatch(entry -> entry.startsWith(name + "="));
  }

  private static String read(ProcessHandle handle, String file) {
    try {
      return Files.readString(Path.of("/proc", Long.toString(handle.pid()), file), ISO_8859_1);
    } catch (IOException goneOrAnotherUsers) {
      return "";
    }
  }
}
