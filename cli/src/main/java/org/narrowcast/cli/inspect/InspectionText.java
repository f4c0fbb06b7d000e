package org.narrowcast.cli.inspect;

import java.io.PrintWriter;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.text.Sizes;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;

/** Prints an inspection for people. */
final class InspectionText {
  private InspectionText() {}

  static void print(Inspection inspection, PrintWriter out) {
    List<Inspection.Subject> subjects = inspection.subjects();
    out.println(Text.printable(inspection.file().path().toString()) + ": " + totals(subjects));
    Table metadata = new Table("l");
    inspection.file().metadata().forEach((key, text) -> metadata.row(item(key, text)));
    metadata.print(out);
    out.println();
    tensors(subjects).print(out);
    Table skipped = new Table("l");
    inspection
        .file()
        .skipped()
        .forEach((name, why) -> skipped.row("not read: " + name + ": " + why));
    skipped.print(out);
    if (inspection.candidates().isEmpty()) {
      return;
    }
    out.println();
    out.println("In other formats (now " + totals(inspection.floatData()) + " of floats):");
    candidates(inspection.candidates()).print(out);
    out.println();
    Candidate.bestByBits(inspection.candidates())
        .forEach(
            (bits, best) ->
                out.println(
                    Text.format(
                        "Best with %d-bit codes: %s (%s error)",
                        bits, best.format(), Text.percent(best.deviation().relativeRms()))));
  }

  private static String item(String key, String text) {
    return "  " + key + " = " + Text.shortened(text, 80);
  }

  private static String totals(List<Inspection.Subject> subjects) {
    long values = subjects.stream().mapToLong(subject -> subject.values.count()).sum();
    long bytes = subjects.stream().mapToLong(subject -> subject.entry.byteSize()).sum();
    return String.join(
        ", ",
        Text.count(subjects.size(), "tensor"),
        Text.count(values, "value"),
        Sizes.format(bytes));
  }

  private static Table tensors(List<Inspection.Subject> subjects) {
    Table table = new Table("lllrrrrl").row("tensor", "type", "shape", "min", "max", "NaN", "inf");
    for (Inspection.Subject subject : subjects) {
      Spread spread = subject.spread();
      boolean read = subject.source != null;
      table.row(
          subject.entry.name(),
          subject.format,
          Arrays.toString(subject.values.shape()),
          spread.hasRange() ? Text.number(spread.min()) : "-",
          spread.hasRange() ? Text.number(spread.max()) : "-",
          read ? Text.count(spread.nans()) : "-",
          read ? Text.count(spread.infinities()) : "-",
          Objects.requireNonNullElse(subject.note, ""));
    }
    return table;
  }

  private static Table candidates(List<Candidate> candidates) {
    Table table =
        new Table("lrrrrrl")
            .row("format", "size", "bits/value", "RMS error", "clipped", "flushed", "worst tensor");
    for (Candidate candidate : candidates) {
      Deviation deviation = candidate.deviation();
      Loss loss = deviation.loss();
      double worst = candidate.worst().deviation().relativeRms();
      table.row(
          candidate.format(),
          Sizes.format(candidate.byteSize()),
          Text.format("%.2f", candidate.bitsPerValue()),
          Text.percent(deviation.relativeRms()),
          Text.percent(loss.share(loss.clipped())),
          Text.percent(loss.share(loss.flushed())),
          worst == 0 ? "-" : candidate.worst().name() + " (" + Text.percent(worst) + ")");
    }
    return table;
  }
}
