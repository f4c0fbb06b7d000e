package org.narrowcast.testing;

import org.junit.jupiter.api.condition.OS;

/** Which of the systems' code the native library has. */
public final class Build {
  /** Whether it is that of macOS or Windows, which keeps to one machine. */
  public static final boolean IS_FOR_LAPTOPS =
      !OS.LINUX.isCurrentOs() || Boolean.getBoolean("narrowcast.posix");

  private Build() {}
}
