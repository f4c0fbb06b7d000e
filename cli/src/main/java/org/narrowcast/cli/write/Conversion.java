package org.narrowcast.cli.write;

import java.io.IOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Encoder;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.io.LogicalTensor;
import org.narrowcast.io.LogicalTensor.Kind;
import org.narrowcast.io.ModelFolder;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/**
 * Decides for each tensor of a file whether it is converted, copied or dropped.
 *
 * @param model null unless the output is a model's folder, which other loaders must read
 */
record Conversion(
    TensorFile file,
    @Nullable ModelFolder model,
    Plan plan,
    Format to,
    Cast cast,
    Selection selection,
    OutputOptions options) {
  /** Fills the plan, in the file's order. */
  void decide() throws IOException {
    Map<LogicalTensor, Output> converted = new LinkedHashMap<>();
    Set<TensorEntry> obsolete = new HashSet<>();
    for (LogicalTensor tensor : file.tensors()) {
      Output output = selection.picks(tensor.name()) ? convert(tensor) : null;
      if (output != null) {
        converted.put(tensor, output);
        obsolete.addAll(tensor.inputScales());
      }
    }
    if (model != null && to.isScaled()) {
      requireAnyQuantized(converted.values());
      fitOuterScales(model, converted);
    }
    Set<TensorEntry> copied = new HashSet<>();
    for (LogicalTensor tensor : file.tensors()) {
      Output output = converted.get(tensor);
      if (output != null) {
        plan.add(output);
      } else if (obsolete.contains(tensor.stored().get(0))) {
        plan.dropped().add(tensor.name());
      } else if (selection.picks(tensor.name()) || !plan.format().holdsOneTensor()) {
        tensor.stored().stream().filter(copied::add).forEach(plan::copy);
      }
    }
  }

  /** Returns null for a tensor that stays as it is, with whatever scales it has. */
  private @Nullable Output convert(LogicalTensor tensor) throws IOException {
    boolean asked = selection.singlesOut(file, tensor.name());
    String reason = reasonNotToRead(tensor, asked);
    if (reason != null) {
      plan.noteKept(tensor.name(), reason);
      return null;
    }
    Source source;
    try {
      source = Source.of(file, tensor);
    } catch (IOException unusableScales) {
      throw new IOException(
          unusableScales.getMessage() + ". With --except, it is copied as it is.", unusableScales);
    }
    if (model != null && to.isScaled()) {
      return convertForLoaders(model, tensor, source, asked);
    }
    reason = options.reasonToKeep(source.type(), source.entry(), to, asked);
    if (reason != null) {
      plan.noteKept(tensor.name(), reason);
      return null;
    }
    boolean storedAsItsFormat = tensor.kind() != Kind.QUANTIZED || tensor.scheme().isPresent();
    return storedAsItsFormat && Encoder.isCopy(source.format(), to, cast)
        ? null
        : new Output(source.entry(), source, to, cast);
  }

  /** What loaders cannot dequantize is left plain, or made so: a config states only one scheme. */
  private @Nullable Output convertForLoaders(
      ModelFolder folder, LogicalTensor tensor, Source source, boolean asked) throws IOException {
    TensorEntry values = source.entry();
    String reason = asked ? null : folder.reasonToKeep(values, to.scaling()).orElse(null);
    if (reason == null) {
      reason = options.reasonToKeep(source.type(), values, to, asked);
    }
    if (reason != null && tensor.kind() == Kind.QUANTIZED) {
      plan.noteKept(tensor.name(), "dequantized, since " + reason);
      return new Output(values, source, Format.of(folder.floatType(values)), Cast.DEFAULT);
    }
    if (reason != null) {
      plan.noteKept(tensor.name(), reason);
      return null;
    }
    if (folder.isStoredAs(tensor, to.scaling())) {
      return null;
    }
    Output output = new Output(values, source, to, cast);
    output.storeAs(folder.entryFor(values, to.scaling()));
    return output;
  }

  private static void fitOuterScales(ModelFolder folder, Map<LogicalTensor, Output> converted)
      throws IOException {
    Map<String, Output> firsts = new HashMap<>();
    for (Map.Entry<LogicalTensor, Output> entry : converted.entrySet()) {
      Output output = entry.getValue();
      if (output.format().isScaled() && output.format().scaling().hasOuterScale()) {
        Output first = firsts.computeIfAbsent(folder.fusedName(output.name()), unused -> output);
        output.fitOuterScale(folder.floatType(entry.getKey().values()), first);
      }
    }
  }

  /** A copy that is no smaller is not what was asked for. */
  private void requireAnyQuantized(Collection<Output> outputs) throws IOException {
    if (outputs.isEmpty() && file.tensors().stream().noneMatch(it -> it.kind() == Kind.QUANTIZED)) {
      throw new IOException(
          "%s: no picked tensor is a linear layer that loaders would read as %s (%s). To quantize"
                  .formatted(file.path(), to, String.join("; ", plan.kept().keySet()))
              + " others, name each in full with --only, or write a .safetensors file");
    }
  }

  private static @Nullable String reasonNotToRead(LogicalTensor tensor, boolean asked) {
    if (asked) {
      return null;
    }
    return switch (tensor.kind()) {
      case SCALE -> OutputOptions.UNAPPLIED_SCALE;
      case PACKED -> "integer codes that are not decoded, with their scales";
      default -> null;
    };
  }
}
