package org.narrowcast.cli.os;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.Console;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** What the standard streams lead to. */
public final class Terminal {
  private Terminal() {}

  /** Only Linux says that of standard error. Elsewhere, standard input and output stand for it. */
  public static boolean showsErrors() {
    if (!OperatingSystem.isLinux()) {
      return console() != null;
    }
    try {
      String device = Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString();
      return device.startsWith("/dev/pts/") || device.startsWith("/dev/tty");
    } catch (IOException noProc) {
      return false;
    }
  }

  /** Returns UTF-8, unless the output is a console of Windows, which has a code page of its own. */
  public static Charset charset() {
    Console console = OperatingSystem.isWindows() ? console() : null;
    return console != null ? console.charset() : UTF_8;
  }

  /** In JDK 22 to 24 a console exists even where the streams are redirected. */
  @SuppressWarnings("SystemConsoleNull")
  private static @Nullable Console console() {
    Console console = System.console();
    try {
      boolean isReal =
          console != null && (Boolean) Console.class.getMethod("isTerminal").invoke(console);
      return isReal ? console : null;
    } catch (ReflectiveOperationException beforeJdk22) {
      return console;
    }
  }
}
