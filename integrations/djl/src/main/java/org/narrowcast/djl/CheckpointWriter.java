package org.narrowcast.djl;

import ai.djl.ndarray.NDArray;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFileWriter;

/** Writes named arrays as safetensors, with their floats in one scheme. */
record CheckpointWriter(Map<String, NDArray> arrays, Quantization scheme) {
  void write(Path path) throws IOException {
    List<TensorEntry> entries = new ArrayList<>();
    for (String name : arrays.keySet()) {
      requireNotTakenForScales(name);
      entries.addAll(entriesOf(name));
    }
    try (TensorFileWriter out =
        TensorFileWriter.create(path, FileFormat.SAFETENSORS, entries, Map.of("format", "pt"))) {
      for (String name : arrays.keySet()) {
        write(name, out);
      }
      out.commit();
    }
  }

  private void write(String name, TensorFileWriter out) throws IOException {
    List<TensorEntry> entries = entriesOf(name);
    try (Tensor values = DjlTensors.toTensor(array(name))) {
      if (entries.size() == 1) {
        try (Tensor cast = values.to(entries.get(0).type().orElseThrow())) {
          out.write(name, cast);
        }
      } else {
        try (QuantizedTensor scaled = scheme.quantize(values)) {
          out.write(name, scaled.codes());
          out.write(entries.get(1).name(), scaled.scales());
        }
      }
    }
  }

  /** Returns an array's codes, and then its scales if it gets any. */
  private List<TensorEntry> entriesOf(String name) {
    NDArray array = array(name);
    long[] shape = array.getShape().getShape();
    boolean isNarrowed = array.getDataType().isFloating() && codesScaledBy(name).isEmpty();
    if (isNarrowed && scheme.isScaled() && shape.length > 1) {
      ScaledEntry scaled = ScaledEntry.of(name, scheme, shape);
      return List.of(scaled.codes(), scaled.scales());
    }
    DataType type = isNarrowed && !scheme.isScaled() ? scheme.codeType() : ArrayTypes.of(array);
    return List.of(TensorEntry.of(name, type, shape));
  }

  /** Returns the array that a reader of the file would multiply by this one. */
  private Optional<String> codesScaledBy(String name) {
    return ScaledEntry.codesNameFor(name)
        .filter(codes -> arrays.containsKey(codes) && entriesOf(codes).get(0).mayHaveScales());
  }

  /** Integer codes bring their own scales. A float array had none before it was narrowed. */
  private void requireNotTakenForScales(String name) {
    String codes = codesScaledBy(name).orElse(null);
    if (codes != null && array(codes).getDataType().isFloating()) {
      throw new IllegalArgumentException(
          "\"%s\" would be read back as the scales of \"%s\" in %s; rename it, or save in 16 bits"
              .formatted(name, codes, scheme));
    }
  }

  private NDArray array(String name) {
    return Objects.requireNonNull(arrays.get(name));
  }
}
