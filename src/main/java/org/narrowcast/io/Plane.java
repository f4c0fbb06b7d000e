package org.narrowcast.io;

import java.io.IOException;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/** The codes, the scales or the zero points of a tensor: elements of one type, row-major. */
record Plane(DataType type, ByteSource bytes) {
  /** Fills {@code target}, on any device, with the elements from {@code first} on, cast. */
  void read(long first, Tensor target) throws IOException {
    ByteSource source = bytes.from(type.byteSize(first));
    if (target.type() == type) {
      TensorBytes.fill(target, source);
      return;
    }
    try (Tensor stored = Tensor.zeros(type, target.device(), target.count())) {
      TensorBytes.fill(stored, source);
      target.copyFrom(stored);
    }
  }

  float[] readFloats(long first, long count) throws IOException {
    try (Tensor floats = Tensor.zeros(DataType.FLOAT32, Device.CPU, count)) {
      read(first, floats);
      return floats.toFloatArray();
    }
  }
}
