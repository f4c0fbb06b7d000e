package org.narrowcast.cli;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.NoSuchFileException;
import java.util.Objects;
import org.narrowcast.cli.text.Text;
import picocli.CommandLine;
import picocli.CommandLine.ExecutionException;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * Turns exceptions into a message and an exit status. A command throws {@link ParameterException}
 * for wrong usage (2), and anything else for a failure (1).
 */
final class Failures {
  private Failures() {}

  static int execute(ParseResult parsed) {
    CommandLine main = parsed.commandSpec().commandLine();
    try {
      int status = new CommandLine.RunLast().execute(parsed);
      if (main.getOut().checkError()) {
        return report(new IOException("cannot write to standard output"), main.getErr());
      }
      return status;
    } catch (ExecutionException e) {
      return report(Objects.requireNonNullElse(e.getCause(), e), main.getErr());
    } catch (OutOfMemoryError e) {
      // picocli wraps exceptions only.
      return report(e, main.getErr());
    }
  }

  static int reportUsage(ParameterException wrong, String[] arguments) {
    CommandLine command = wrong.getCommandLine();
    PrintWriter err = command.getErr();
    if (arguments.length == 0) {
      command.usage(err);
      return ExitCode.USAGE;
    }
    err.println("narrowcast: " + Text.printableLines(String.valueOf(wrong.getMessage())));
    UnmatchedArgumentException.printSuggestions(wrong, err);
    err.println("See '" + command.getCommandSpec().qualifiedName() + " --help'.");
    return ExitCode.USAGE;
  }

  static int report(Throwable failure, PrintWriter err) {
    err.println("narrowcast: " + Text.printableLines(describe(failure)));
    if ("debug".equalsIgnoreCase(System.getenv("NARROWCAST_LOG"))) {
      failure.printStackTrace(err);
    }
    err.flush();
    return ExitCode.SOFTWARE;
  }

  private static String describe(Throwable failure) {
    if (failure instanceof UncheckedIOException unchecked && unchecked.getCause() != null) {
      return describe(unchecked.getCause());
    }
    if (failure instanceof NoSuchFileException missing && missing.getReason() == null) {
      return missing.getFile() + ": no such file or folder";
    }
    if (failure instanceof AccessDeniedException denied && denied.getReason() == null) {
      return denied.getFile() + ": permission denied";
    }
    if (failure instanceof OutOfMemoryError) {
      return "out of memory: " + failure.getMessage();
    }
    return Objects.requireNonNullElse(failure.getMessage(), failure.toString());
  }
}
