package org.narrowcast.cli.options;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.Option;

/** The mixin that picks tensors by name. */
public final class Selection {
  @Option(
      names = "--only",
      paramLabel = "GLOB",
      converter = Glob.Parser.class,
      description = "Pick only the tensors that match. *, ? and [0-9] are wildcards. Repeatable.")
  private List<Glob> only = new ArrayList<>();

  @Option(
      names = "--except",
      paramLabel = "GLOB",
      converter = Glob.Parser.class,
      description = "Do not pick the tensors that match. Repeatable.")
  private List<Glob> except = new ArrayList<>();

  /** Whether a name passes both --only and --except. */
  public boolean picks(String name) {
    return (only.isEmpty() || only.stream().anyMatch(glob -> glob.matches(name)))
        && except.stream().noneMatch(glob -> glob.matches(name));
  }

  /** Whether the user named this tensor in full, or gave a file that is nothing but it. */
  public boolean singlesOut(TensorFile file, String name) {
    return file.format().holdsOneTensor()
        || only.stream().anyMatch(glob -> glob.text().equals(name));
  }

  /** A pattern that matches nothing is probably a typo: it fails --only, and warns of --except. */
  public void check(TensorFile file, PrintWriter err) throws IOException {
    List<String> names = file.entries().stream().map(TensorEntry::name).toList();
    for (Glob glob : only) {
      if (names.stream().noneMatch(glob::matches)) {
        throw new IOException(unmatched("--only", glob, file, names));
      }
    }
    for (Glob glob : except) {
      if (names.stream().noneMatch(glob::matches)) {
        err.println(Text.printable("warning: " + unmatched("--except", glob, file, names)));
      }
    }
  }

  private static String unmatched(String option, Glob glob, TensorFile file, List<String> names) {
    String hint =
        glob.text().contains(",")
            ? "; repeat the option to give several patterns"
            : names.isEmpty() ? "" : "; a pattern covers a whole name, such as " + names.get(0);
    return Text.printable(
        option + " '" + glob.text() + "' matches no tensor of " + file.path() + hint);
  }
}
