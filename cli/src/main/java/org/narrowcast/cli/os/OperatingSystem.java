package org.narrowcast.cli.os;

/** The system that this JVM runs on. */
public final class OperatingSystem {
  private static final String NAME = System.getProperty("os.name");

  private OperatingSystem() {}

  /** Returns whether it has {@code /proc}, and the NCCL shim. */
  public static boolean isLinux() {
    return NAME.equals("Linux");
  }

  static boolean isWindows() {
    return NAME.startsWith("Windows");
  }
}
