package org.narrowcast.cli.write;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.LogicalTensor;
import org.narrowcast.io.ModelFolder;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;
import org.narrowcast.io.TensorFileWriter;

/**
 * An output file before it is written: the tensors to compute and those to copy.
 *
 * @param model the input whose metadata, shards and copies it takes
 * @param entries all that it stores, in order, scales included
 * @param kept the tensors that did not take the format asked for, under the reason
 * @param dropped the scales of activations that went with codes that are replaced
 */
record Plan(
    TensorFile model,
    Path path,
    FileFormat format,
    List<TensorEntry> entries,
    List<Output> outputs,
    List<TensorEntry> copies,
    Map<String, List<String>> kept,
    List<String> dropped,
    List<String> notes) {
  static Plan start(TensorFile model, Destination out) throws IOException {
    return new Plan(
        model,
        out.path(),
        out.formatFor(model),
        new ArrayList<>(),
        new ArrayList<>(),
        new ArrayList<>(),
        new LinkedHashMap<>(),
        new ArrayList<>(),
        new ArrayList<>());
  }

  /** Adds a result. If it has the scheme of its input, it keeps the input's names too. */
  void compute(Output output) {
    model
        .tensor(output.name())
        .flatMap(LogicalTensor::rewritten)
        .filter(same -> same.scheme().equals(output.format().scheme()))
        .ifPresent(output::storeAs);
    add(output);
  }

  void add(Output output) {
    outputs.add(output);
    entries.addAll(output.entries());
  }

  void copy(TensorEntry entry) {
    copies.add(entry);
    entries.add(entry);
  }

  void noteKept(String name, String reason) {
    kept.computeIfAbsent(reason, unused -> new ArrayList<>()).add(name);
  }

  void writeAndCommit(Workers workers) throws IOException {
    writeAndCommit(createWriter(), workers);
  }

  /** Writes a model's folder. {@code scheme} is that of the tensors that are quantized anew. */
  void writeAndCommit(ModelFolder folder, @Nullable Quantization scheme, Workers workers)
      throws IOException {
    checkScaleNames();
    writeAndCommit(folder.create(path, entries, scheme, notes::add), workers);
  }

  private void writeAndCommit(TensorFileWriter writer, Workers workers) throws IOException {
    try (writer) {
      write(writer, workers);
      writer.commit();
    }
  }

  /** Whether the output is a folder, and not a named index. */
  boolean writesFolder() {
    return writesShards() && (Files.isDirectory(path) || FileFormat.forPath(path) != format);
  }

  boolean writesShards() {
    return format == FileFormat.SHARDED_SAFETENSORS;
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
    Map<String, Output> computed = new HashMap<>();
    outputs.forEach(output -> computed.put(output.name(), output));
    Map<String, String> owners = ScaledEntry.ownersAmong(entries);
    List<String> others = new ArrayList<>(computed.keySet());
    copies.forEach(entry -> others.add(entry.name()));
    for (String name : others) {
      Output codes = computed.get(owners.get(name));
      // A recorded scheme settles which tensor is the scale, unless two could be its own.
      if (codes != null
          && (!codes.format().isScaled()
              || ScaledEntry.codesNameFor(name).equals(Optional.of(codes.name())))) {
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
}
