package org.narrowcast.djl;

import ai.djl.ndarray.NDArray;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFileWriter;

/** Writes named arrays as safetensors, with their floats in one scheme. */
final class CheckpointWriter {
  private final Map<String, NDArray> arrays;
  private final Quantization scheme;
  private final List<TensorEntry> entries = new ArrayList<>();
  private final Map<String, TensorEntry> plain = new HashMap<>();
  private final Map<String, ScaledEntry> scaled = new HashMap<>();

  CheckpointWriter(Map<String, NDArray> arrays, Quantization scheme) {
    this.arrays = arrays;
    this.scheme = scheme;
    List<TensorEntry> given = new ArrayList<>();
    arrays.forEach(
        (name, array) ->
            given.add(TensorEntry.of(name, ArrayTypes.of(array), array.getShape().getShape())));
    Set<String> scalesOfIntegers = ScaledEntry.ownersAmong(given).keySet();
    for (TensorEntry entry : given) {
      plan(entry, isFloating(entry.name()) && !scalesOfIntegers.contains(entry.name()));
    }
    ScaledEntry.ownersAmong(entries).forEach(this::requireNotTakenForScales);
  }

  private void plan(TensorEntry entry, boolean holdsValues) {
    String name = entry.name();
    boolean isNarrowed = holdsValues && !entry.isNamedAsScale();
    if (isNarrowed && scheme.isScaled() && entry.shape().length > 1 && entry.count() > 0) {
      ScaledEntry stored = ScaledEntry.ofStack(name, scheme, entry.shape());
      scaled.put(name, stored);
      entries.addAll(stored.entries());
    } else {
      boolean isCast = isNarrowed && !scheme.isScaled();
      TensorEntry stored = isCast ? TensorEntry.of(name, scheme.codeType(), entry.shape()) : entry;
      plain.put(name, stored);
      entries.add(stored);
    }
  }

  /** Integer codes bring their own scales. A float array had none before it was narrowed. */
  private void requireNotTakenForScales(String name, String codes) {
    boolean settledByTheScheme =
        scaled.containsKey(codes) && !ScaledEntry.codesNameFor(name).equals(Optional.of(codes));
    if (arrays.containsKey(name) && isFloating(codes) && !settledByTheScheme) {
      throw new IllegalArgumentException(
          "\"%s\" would be read back as the scales of \"%s\" in %s; rename it, or save in 16 bits"
              .formatted(name, codes, scheme));
    }
  }

  private boolean isFloating(String name) {
    NDArray array = arrays.get(name);
    return array != null && array.getDataType().isFloating();
  }

  void write(Path path) throws IOException {
    try (TensorFileWriter out =
        TensorFileWriter.create(path, FileFormat.SAFETENSORS, entries, Map.of("format", "pt"))) {
      for (Map.Entry<String, NDArray> array : arrays.entrySet()) {
        try (Tensor values = DjlTensors.toTensor(array.getValue())) {
          write(array.getKey(), values, out);
        }
      }
      out.commit();
    }
  }

  private void write(String name, Tensor values, TensorFileWriter out) throws IOException {
    ScaledEntry entry = scaled.get(name);
    if (entry == null) {
      try (Tensor cast = values.to(Objects.requireNonNull(plain.get(name)).type().orElseThrow())) {
        out.write(name, cast);
      }
      return;
    }
    long count = values.count() / entry.slices();
    long columns = values.shape()[values.shape().length - 1];
    for (long i = 0; i < entry.slices(); i++) {
      Tensor matrix = values.slice(i * count, (i + 1) * count).reshape(count / columns, columns);
      try (QuantizedTensor slice = scheme.quantize(matrix)) {
        out.writeBytes(name, i * slice.codes().byteSize(), slice.codes());
        out.writeBytes(entry.scales().name(), i * slice.scales().byteSize(), slice.scales());
        Tensor outer = slice.outerScale();
        if (outer != null) {
          out.writeBytes(entry.outerScale().orElseThrow().name(), 0, outer);
        }
      }
    }
  }
}
