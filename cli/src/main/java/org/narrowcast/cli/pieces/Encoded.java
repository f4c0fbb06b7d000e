package org.narrowcast.cli.pieces;

import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;

/** A piece as a file stores it: on the CPU, and with scales if its format has them. */
public record Encoded(
    Format format, Tensor codes, @Nullable Tensor scales, @Nullable Tensor outerScale) {
  /** Returns the values that the codes stand for, flat. */
  Tensor decode(Scratch scratch) {
    if (scales == null) {
      return codes;
    }
    Tensor values = scratch.takeOnDevice(DataType.FLOAT32, codes.shape());
    QuantizedTensor.wrap(
            format.scaling(),
            scratch.toDevice(codes),
            scratch.toDevice(scales),
            outerScale == null ? null : scratch.toDevice(outerScale))
        .copyTo(values);
    return scratch.toHost(values).reshape(values.count());
  }
}
