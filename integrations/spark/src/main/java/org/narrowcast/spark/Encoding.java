package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;

/**
 * A type, or a scheme with scales: how a vector's numbers become its outer scale, if it has one,
 * its scales and then its codes.
 */
record Encoding(String name, DataType type, @Nullable Quantization scheme) {
  /** Every row names its encoding, and parsing a name costs more than decoding a short row. */
  private static final Map<String, Encoding> PARSED = new ConcurrentHashMap<>();

  private static final int MOST_PARSED = 256;

  static Encoding parse(String text) {
    if (PARSED.size() > MOST_PARSED) {
      PARSED.clear();
    }
    return PARSED.computeIfAbsent(text, Encoding::parseAnew);
  }

  private static Encoding parseAnew(String text) {
    // Quantization takes no integer or very wide type without scales; a column does.
    DataType type;
    try {
      type = DataType.parse(text);
    } catch (IllegalArgumentException notAType) {
      return of(Quantization.parse(text));
    }
    if (type.kind() == DataType.Kind.COMPLEX || type == DataType.FLOAT8_E8M0FNU) {
      throw new IllegalArgumentException("a vector of real numbers cannot be stored as " + type);
    }
    return new Encoding(type.toString(), type, null);
  }

  static Encoding of(Quantization scheme) {
    return new Encoding(scheme.toString(), scheme.codeType(), scheme.isScaled() ? scheme : null);
  }

  long byteSize(int count) {
    return outerScaleBytes() + scaleBytes(count) + type.byteSize(count);
  }

  /** Returns whether float32 holds every value. */
  boolean isNarrow() {
    return type.bits() <= (type.kind() == DataType.Kind.REAL ? 32 : 16);
  }

  /** {@code unscaled} has the rules for a type with no scales. */
  void encode(Tensor values, Cast unscaled, ByteBuffer out) {
    if (scheme == null) {
      try (Tensor codes = values.to(type, unscaled)) {
        out.put(codes.toByteArray());
      }
      return;
    }
    try (QuantizedTensor scaled = scheme.quantize(values)) {
      Tensor outer = scaled.outerScale();
      if (outer != null) {
        out.put(outer.toByteArray());
      }
      out.put(scaled.scales().toByteArray()).put(scaled.codes().toByteArray());
    }
  }

  /** Returns the values in a tensor, which the caller closes. */
  Tensor decode(ByteBuffer in, int count, DataType wanted) {
    if (scheme == null) {
      try (Tensor codes = Tensor.zeros(type, Device.CPU, count)) {
        fill(codes, in);
        return codes.to(wanted);
      }
    }
    try (QuantizedTensor scaled = QuantizedTensor.zeros(scheme, Device.CPU, count)) {
      Tensor outer = scaled.outerScale();
      if (outer != null) {
        fill(outer, in);
      }
      fill(scaled.scales(), in);
      fill(scaled.codes(), in);
      return scaled.to(wanted);
    }
  }

  int outerScaleBytes() {
    return scheme != null && scheme.hasOuterScale() ? Float.BYTES : 0;
  }

  private static void fill(Tensor tensor, ByteBuffer in) {
    byte[] bytes = new byte[Math.toIntExact(tensor.byteSize())];
    in.get(bytes);
    tensor.copyFrom(bytes);
  }

  long scaleBytes(int count) {
    if (scheme == null) {
      return 0;
    }
    long scales = 1;
    for (long side : scheme.scaleShape(count)) {
      scales *= side;
    }
    return scheme.scaleType().byteSize(scales);
  }
}
