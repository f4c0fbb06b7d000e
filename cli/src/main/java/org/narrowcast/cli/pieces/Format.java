package org.narrowcast.cli.pieces;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/** How a tensor is stored: as plain values of any type, or as the codes of a scaled scheme. */
public record Format(DataType codeType, @Nullable Quantization scheme) {
  /** Plain values of a type. */
  public static Format of(DataType type) {
    return new Format(type, null);
  }

  /** The codes of a scheme that has scales. */
  public static Format of(Quantization scaled) {
    return new Format(scaled.codeType(), scaled);
  }

  /** Reads a format that values can be written in. */
  public static Format parse(String text) {
    DataType type;
    try {
      type = DataType.parse(text);
    } catch (IllegalArgumentException notAType) {
      // Its refusal covers a mistyped type too.
      return of(Quantization.parse(text));
    }
    if (type == DataType.FLOAT8_E8M0FNU) {
      throw new IllegalArgumentException(
          type + " is a scale and is never cast to; mxfp8 and mxfp4 make such scales");
    }
    return of(type);
  }

  /** Whether scales stand beside the codes. */
  public boolean isScaled() {
    return scheme != null;
  }

  /** Returns the scheme of a format that is scaled. */
  public Quantization scaling() {
    return Objects.requireNonNull(scheme);
  }

  /** Returns the type of the values, which is float32 where codes are scaled. */
  public DataType valueType() {
    return isScaled() ? DataType.FLOAT32 : codeType;
  }

  /** Scales need values, and scaled rows of packed codes must fill whole bytes. */
  public boolean suits(long[] shape) {
    long columns = shape.length == 0 ? 1 : shape[shape.length - 1];
    long count = Blocks.product(shape);
    return !isScaled()
        || (count > 0 && (columns % codeType.packingUnit() == 0 || count == columns));
  }

  @Override
  public String toString() {
    return (scheme != null ? scheme : codeType).toString();
  }
}
