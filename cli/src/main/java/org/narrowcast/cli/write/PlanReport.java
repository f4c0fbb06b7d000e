package org.narrowcast.cli.write;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.text.Sizes;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.TensorEntry;

/** The rows that every command that writes a file prints. */
final class PlanReport {
  private PlanReport() {}

  static Table addTo(Table table, Plan plan) {
    table.row("wrote", plan.path() + ": " + contents(plan));
    if (!plan.outputs().isEmpty()) {
      table.row("result", plan.deviation().loss().describe());
    }
    plan.kept().forEach((reason, names) -> table.row("kept", abbreviate(names) + ": " + reason));
    if (!plan.dropped().isEmpty()) {
      table.row("dropped", abbreviate(plan.dropped()) + ": scales of the old codes' activations");
    }
    plan.model().skipped().forEach((name, why) -> table.row("left out", name + ": " + why));
    plan.notes().forEach(note -> table.row("note", note));
    FileFormat format = plan.format();
    if (format == FileFormat.HEADERLESS) {
      String type = plan.entries().get(0).typeName();
      table.row("note", "the file has no header; read it with --from " + type);
    }
    List<String> keys = List.copyOf(plan.model().metadata().keySet());
    if (!keys.isEmpty() && (format.holdsOneTensor() || format == FileFormat.NPZ)) {
      table.row("note", "only safetensors can hold the metadata: " + abbreviate(keys));
    }
    return table;
  }

  private static String contents(Plan plan) {
    Map<Format, Integer> formats = new LinkedHashMap<>();
    plan.outputs().forEach(output -> formats.merge(output.format(), 1, Integer::sum));
    List<String> parts = new ArrayList<>();
    formats.forEach((format, count) -> parts.add(Text.count(count, "tensor") + " as " + format));
    if (!plan.copies().isEmpty() || parts.isEmpty()) {
      parts.add(Text.count(plan.copies().size(), "tensor") + " copied");
    }
    parts.add(Sizes.format(plan.entries().stream().mapToLong(TensorEntry::byteSize).sum()));
    return String.join(", ", parts);
  }

  private static String abbreviate(List<String> names) {
    int shown = names.size() > 3 ? 2 : names.size();
    String more = shown < names.size() ? " and " + Text.count(names.size() - shown) + " more" : "";
    return String.join(", ", names.subList(0, shown)) + more;
  }
}
