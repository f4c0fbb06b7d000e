package org.narrowcast.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;
import org.narrowcast.io.TensorFileWriter;

/** An output file before it is written: the tensors to compute and those to copy. */
final class Plan {
  private final TensorFile model;
  private final Path path;
  private final FileFormat format;
  private final List<TensorEntry> entries = new ArrayList<>();
  private final List<Output> outputs = new ArrayList<>();
  private final List<TensorEntry> copies = new ArrayList<>();
  private final Map<String, List<String>> kept = new LinkedHashMap<>();

  /** The output takes its metadata, its shards and its copies from {@code model}. */
  Plan(TensorFile model, Path path) throws IOException {
    this.model = model;
    this.path = OutputOptions.withoutLastDot(path);
    this.format = OutputOptions.formatOf(path, model);
  }

  FileFormat format() {
    return format;
  }

  List<Output> outputs() {
    return outputs;
  }

  void compute(Output output) {
    outputs.add(output);
    entries.addAll(output.entries());
  }

  void copy(TensorEntry entry) {
    copies.add(entry);
    entries.add(entry);
  }

  /** Notes for the report why a tensor did not take the format that was asked for. */
  void noteKept(String name, String reason) {
    kept.computeIfAbsent(reason, unused -> new ArrayList<>()).add(name);
  }

  /** Starts the file. Closing the writer without {@link #write} leaves no trace. */
  TensorFileWriter createWriter() throws IOException {
    checkScaleNames();
    return TensorFileWriter.createLike(model, path, format, entries);
  }

  /** Fills the file, which the caller commits. */
  void write(TensorFileWriter writer, Workers workers) throws IOException {
    workers.run("Finding scales", outputs.stream().map(Output::survey).toList());
    List<Workers.Task> tasks = new ArrayList<>();
    for (Output output : outputs) {
      output.writeScalesOfEmptyTensor(writer);
      tasks.add(output.writeTo(writer));
    }
    for (TensorEntry entry : copies) {
      tasks.add(copyTask(entry, writer));
    }
    workers.run("Writing", tasks);
  }

  /** Reads the same pieces as {@link #write}, and keeps only the counts. */
  void discard(Workers workers) throws IOException {
    workers.run("Finding scales", outputs.stream().map(Output::survey).toList());
    workers.run("Reducing", outputs.stream().map(Output::discard).toList());
  }

  private Workers.Task copyTask(TensorEntry entry, TensorFileWriter writer) {
    DataType unit = entry.type().filter(type -> type.bits() >= 8).orElse(DataType.UINT8);
    return new Workers.Task(
        entry.byteSize() / unit.byteSize(1),
        1,
        (piece, scratch) -> {
          Tensor bytes = scratch.take(unit, piece.count());
          model.readBytes(entry.name(), unit.byteSize(piece.first()), bytes);
          writer.writeBytes(entry.name(), unit.byteSize(piece.first()), bytes);
        });
  }

  /** An unrelated {@code X_scale} beside a newly narrow {@code X} would be read as its scale. */
  private void checkScaleNames() throws IOException {
    Map<String, Output> narrow = new HashMap<>();
    for (Output output : outputs) {
      if (output.format().codeType().bits() <= 8) {
        narrow.put(output.name(), output);
      }
    }
    List<String> others = new ArrayList<>();
    outputs.forEach(output -> others.add(output.name()));
    copies.forEach(entry -> others.add(entry.name()));
    for (String name : others) {
      Output codes = ScaledEntry.codesNameFor(name).map(narrow::get).orElse(null);
      if (codes != null) {
        throw new IOException(
            Text.printable(
                "%s: tensor '%s' would be taken for the scale of '%s' as %s; use --except '%3$s'"
                    .formatted(model.path(), name, codes.name(), codes.format())));
      }
    }
  }

  Deviation deviation() {
    return outputs.stream().map(Output::deviation).reduce(Deviation.NONE, Deviation::plus);
  }

  /** Adds the rows that every command that writes a file prints. */
  void report(Table table) {
    Map<String, Integer> formats = new LinkedHashMap<>();
    outputs.forEach(output -> formats.merge(output.format().toString(), 1, Integer::sum));
    List<String> parts = new ArrayList<>();
    formats.forEach((name, count) -> parts.add(Text.count(count, "tensor") + " as " + name));
    if (!copies.isEmpty() || parts.isEmpty()) {
      parts.add(Text.count(copies.size(), "tensor") + " copied");
    }
    long bytes = entries.stream().mapToLong(TensorEntry::byteSize).sum();
    table.row("wrote", path + ": " + String.join(", ", parts) + ", " + Sizes.format(bytes));
    if (!outputs.isEmpty()) {
      table.row("result", deviation().loss().describe());
    }
    kept.forEach((reason, names) -> table.row("kept", abbreviate(names) + ": " + reason));
    reportLimitsOfFormat(table);
  }

  private void reportLimitsOfFormat(Table table) {
    if (format == FileFormat.HEADERLESS) {
      table.row("note", "the file has no header; read it with --from " + entries.get(0).typeName());
    }
    boolean keepsMetadata =
        format == FileFormat.SAFETENSORS || format == FileFormat.SHARDED_SAFETENSORS;
    if (!keepsMetadata && !model.metadata().isEmpty()) {
      List<String> keys = List.copyOf(model.metadata().keySet());
      table.row("note", "only safetensors can hold the metadata: " + abbreviate(keys));
    }
  }

  private static String abbreviate(List<String> names) {
    int shown = names.size() > 3 ? 2 : names.size();
    String more = shown < names.size() ? " and " + Text.count(names.size() - shown) + " more" : "";
    return String.join(", ", names.subList(0, shown)) + more;
  }
}
