package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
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
      Quantization scheme = Quantization.parse(text);
      return new Encoding(scheme.toString(), scheme.codeType(), scheme);
    }
    if (type.kind() == DataType.Kind.COMPLEX || type == DataType.FLOAT8_E8M0FNU) {
      throw new IllegalArgumentException("a vector of real numbers cannot be stored as " + type);
    }
    return new Encoding(type.toString(), type, null);
  }

  long byteSize(int count) {
    return scaleBytes(count) + type.byteSize(count);
  }

  void encode(double[] values, ByteBuffer out) {
    DataType first = scheme == null ? type : DataType.FLOAT32;
    try (Tensor cast = Tensor.zeros(first, Device.CPU, values.length)) {
      cast.copyFrom(values);
      if (scheme == null) {
        out.put(cast.toByteArray());
        return;
      }
      try (QuantizedTensor scaled = scheme.quantize(cast)) {
        Tensor outer = scaled.outerScale();
        if (outer != null) {
          out.put(outer.toByteArray());
        }
        out.put(scaled.scales().toByteArray()).put(scaled.codes().toByteArray());
      }
    }
  }

  double[] decode(ByteBuffer in, int count) {
    if (scheme == null) {
      try (Tensor codes = Tensor.zeros(type, Device.CPU, count)) {
        fill(codes, in);
        return codes.toDoubleArray();
      }
    }
    try (QuantizedTensor scaled = QuantizedTensor.zeros(scheme, Device.CPU, count)) {
      Tensor outer = scaled.outerScale();
      if (outer != null) {
        fill(outer, in);
      }
      fill(scaled.scales(), in);
      fill(scaled.codes(), in);
      try (Tensor floats = scaled.to(DataType.FLOAT32)) {
        return floats.toDoubleArray();
      }
    }
  }

  private static void fill(Tensor tensor, ByteBuffer in) {
    byte[] bytes = new byte[Math.toIntExact(tensor.byteSize())];
    in.get(bytes);
    tensor.copyFrom(bytes);
  }

  private long scaleBytes(int count) {
    if (scheme == null) {
      return 0;
    }
    long scales = 1;
    for (long side : scheme.scaleShape(count)) {
      scales *= side;
    }
    return scheme.scaleType().byteSize(scales) + (scheme.hasOuterScale() ? Float.BYTES : 0);
  }
}
