package org.narrowcast.cli.options;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.LogicalTensor;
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

  /** A packed tensor answers both to its model's name and to that of its codes. */
  private final Map<String, String> otherNames = new HashMap<>();

  /** Whether a name passes both --only and --except. */
  public boolean picks(String name) {
    return (only.isEmpty() || matches(only, name)) && !matches(except, name);
  }

  private boolean matches(List<Glob> globs, String name) {
    return globs.stream().anyMatch(glob -> glob.matches(name) || glob.matches(otherName(name)));
  }

  private String otherName(String name) {
    return otherNames.getOrDefault(name, name);
  }

  /** Whether the user named this tensor in full, or gave a file that is nothing but it. */
  public boolean singlesOut(TensorFile file, String name) {
    return file.format().holdsOneTensor()
        || only.stream().map(Glob::text).anyMatch(List.of(name, otherName(name))::contains);
  }

  /**
   * Learns the file's names. A pattern that matches none is probably a typo: it fails --only, and
   * warns of --except.
   */
  public void check(TensorFile file, PrintWriter err) throws IOException {
    List<String> names = new ArrayList<>();
    file.entries().forEach(entry -> names.add(entry.name()));
    for (LogicalTensor tensor : file.tensors()) {
      String stored = tensor.stored().get(0).name();
      if (!stored.equals(tensor.name())) {
        otherNames.put(stored, tensor.name());
        otherNames.put(tensor.name(), stored);
        names.add(tensor.name());
      }
    }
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
