package org.narrowcast.internal;

import java.util.List;
import java.util.Set;

/** What the Java code must know of this operating system and processor, with no native code. */
public final class Platform {
  /** The classifiers of the native jars, which are JavaCPP's names. */
  static final List<String> CLASSIFIERS =
      List.of("linux-x86_64", "linux-arm64", "macosx-arm64", "macosx-x86_64", "windows-x86_64");

  private Platform() {}

  /** Returns whether this is Windows, which cannot rename a file over one that is open. */
  public static boolean isWindows() {
    return System.getProperty("os.name").startsWith("Windows");
  }

  /** Of the significand of the {@code long double} that the system's compiler and NumPy have. */
  public static int longDoubleDigits() {
    if (isWindows()) {
      return 53;
    }
    if (Set.of("amd64", "x86_64").contains(System.getProperty("os.arch"))) {
      return 64;
    }
    return System.getProperty("os.name").startsWith("Mac") ? 53 : 113;
  }
}
