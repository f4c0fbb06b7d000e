package org.narrowcast.internal;

import java.util.List;
import java.util.Set;

/** What the Java code must know of this operating system and processor, with no native code. */
public final class Platform {
  /** The classifiers of the native jars, which are JavaCPP's names. */
  static final List<String> CLASSIFIERS =
      List.of("linux-x86_64", "linux-arm64", "macosx-arm64", "macosx-x86_64", "windows-x86_64");

  /** What C's {@code long double} may be, in the order of the choices in the table of spellings. */
  public enum LongDouble {
    /** On x86-64, but for Windows. */
    FLOAT80,
    /** On Linux for Arm. */
    FLOAT128,
    /** On Windows, and on Apple's own processors. */
    FLOAT64
  }

  private Platform() {}

  /** Returns whether this is Windows, which cannot rename a file over one that is open. */
  public static boolean isWindows() {
    return System.getProperty("os.name").startsWith("Windows");
  }

  /** Returns the type that the system's own compiler and NumPy have. */
  public static LongDouble longDouble() {
    if (isWindows()) {
      return LongDouble.FLOAT64;
    }
    if (Set.of("amd64", "x86_64").contains(System.getProperty("os.arch"))) {
      return LongDouble.FLOAT80;
    }
    return System.getProperty("os.name").startsWith("Mac")
        ? LongDouble.FLOAT64
        : LongDouble.FLOAT128;
  }
}
