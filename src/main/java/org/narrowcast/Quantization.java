package org.narrowcast;

import java.io.Serializable;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.NativeNames;

/**
 * A way to store floats as narrow codes, with one scale for each block, so that small and large
 * values both survive. A value is its code times its block's scale.
 *
 * <pre>{@code
 * try (QuantizedTensor packed = Quantization.parse("e4m3fn/128").quantize(weights)) { ... }
 * }</pre>
 *
 * <p>A tensor's last dimension is its rows' length, and blocks never cross a row. Codes round to
 * nearest-even and saturate. A block of zeros has the scale 1; one that holds a NaN or an infinity
 * has the scale NaN, so that a diverged run stays visible. With scales, every finite float32 comes
 * back finite. Instances are immutable.
 */
public final class Quantization implements Serializable {
  private static final long serialVersionUID = 1;

  /** How a block's scale follows from its largest magnitude, amax. */
  public enum ScaleRule {
    /** There are no scales: the codes are plain values. */
    NONE(DataType.FLOAT32),
    /** The float32 nearest to amax over the largest code, which is 127 for int8. */
    FLOAT32(DataType.FLOAT32),
    /** OCP's power of two, 2^(floor(log2 amax) - emax), under which the largest values can clip. */
    E8M0_DOWN(DataType.FLOAT8_E8M0FNU),
    /** The least power of two under which nothing clips. */
    E8M0_UP(DataType.FLOAT8_E8M0FNU),
    /**
     * The e4m3fn nearest to amax / (6 * outer). The outer scale is one float32: the whole tensor's
     * amax / (6 * 448).
     */
    TWO_LEVEL(DataType.FLOAT8_E4M3FN);

    private final DataType scaleType;

    ScaleRule(DataType scaleType) {
      this.scaleType = scaleType;
    }
  }

  private final DataType codeType;
  private final ScaleRule scaleRule;
  private final long blockRows;
  private final long blockColumns;
  // Made on first use. Threads that race make equal ones.
  private transient @Nullable String name;

  private Quantization(DataType codeType, ScaleRule scaleRule, long blockRows, long blockColumns) {
    this.codeType = codeType;
    this.scaleRule = scaleRule;
    this.blockRows = blockRows;
    this.blockColumns = blockColumns;
  }

  /**
   * Reads a scheme, in any letter case.
   *
   * <ul>
   *   <li>{@code TYPE/tensor}, {@code TYPE/row}, {@code TYPE/128} or {@code TYPE/128x128}: float32
   *       scales, where the type is an 8-bit float or int8.
   *   <li>{@code mxfp8}, {@code mxfp8-ocp}, {@code mxfp6-e2m3}, {@code mxfp6-e3m2}, {@code mxfp4}:
   *       blocks of 32 with e8m0fnu scales. The first rounds its scales up, which halves the error.
   *   <li>{@code nvfp4}: e2m1fn in blocks of 16 with e4m3fn scales, under one {@linkplain
   *       #hasOuterScale outer scale}.
   *   <li>A float type of at most 64 bits alone, such as {@code bf16}: no scales.
   * </ul>
   */
  public static Quantization parse(String scheme) {
    NativeNames.Scheme read = NativeNames.parseScheme(scheme);
    return new Quantization(
        read.codeType(), read.scaleRule(), read.blockRows(), read.blockColumns());
  }

  static Quantization unscaled(DataType type) {
    if (type.kind() != DataType.Kind.REAL || type.bits() > 64 || type == DataType.FLOAT8_E8M0FNU) {
      throw new IllegalArgumentException(
          "without scales the type must be a float of at most 64 bits, not "
              + type
              + "; use a scheme with scales, such as int8/128");
    }
    return new Quantization(type, ScaleRule.NONE, 0, 0);
  }

  /** Returns the codes' type. */
  public DataType codeType() {
    return codeType;
  }

  /** Returns how scales are chosen. */
  public ScaleRule scaleRule() {
    return scaleRule;
  }

  /** Returns whether there are scales at all. */
  public boolean isScaled() {
    return scaleRule != ScaleRule.NONE;
  }

  /**
   * Returns the scales' type: e8m0fnu for the MX formats, e4m3fn for nvfp4, and otherwise float32.
   */
  public DataType scaleType() {
    return scaleRule.scaleType;
  }

  /**
   * Returns whether one more float32, for the whole tensor, multiplies each block's scale, as in
   * nvfp4. A NaN or an infinity anywhere makes it NaN, and with it every value.
   */
  public boolean hasOuterScale() {
    return scaleRule == ScaleRule.TWO_LEVEL;
  }

  /** Returns the rows in a block; 0 means all. */
  public long blockRows() {
    return blockRows;
  }

  /** Returns the columns in a block; 0 means all. */
  public long blockColumns() {
    return blockColumns;
  }

  /**
   * Returns the shape of the scales of a tensor: a scalar for the whole tensor; the tensor's own,
   * with the last side counting blocks, for rows and blocks; the two sides of the grid for tiles,
   * which count rows through all the leading sides; and {@code [0]} for no scales.
   */
  public long[] scaleShape(long... shape) {
    Shapes.count(shape);
    if (!isScaled()) {
      return new long[] {0};
    }
    if (blockRows == 0) {
      return new long[0];
    }
    long across = blockColumns == 0 ? 1 : blocksIn(Shapes.columns(shape), blockColumns);
    if (blockRows > 1) {
      return new long[] {blocksIn(Shapes.rows(shape), blockRows), across};
    }
    long[] sides = shape.length == 0 ? new long[1] : shape.clone();
    sides[sides.length - 1] = across;
    return sides;
  }

  /** Returns a new quantized tensor on the same device. The values are read as float32. */
  public QuantizedTensor quantize(Tensor values) {
    Memory.of(values).handle().requireOpen();
    QuantizedTensor quantized = QuantizedTensor.zeros(this, values.device(), values.shape());
    try {
      quantized.copyFrom(values);
      return quantized;
    } catch (RuntimeException | Error e) {
      quantized.close();
      throw e;
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Quantization that
        && codeType == that.codeType
        && scaleRule == that.scaleRule
        && blockRows == that.blockRows
        && blockColumns == that.blockColumns;
  }

  @Override
  public int hashCode() {
    return Objects.hash(codeType.id(), scaleRule.name(), blockRows, blockColumns);
  }

  /** Returns the name that {@link #parse} reads. */
  @Override
  public String toString() {
    String known = name;
    if (known == null) {
      known = isScaled() ? NativeNames.nameOf(this) : codeType.toString();
      name = known;
    }
    return known;
  }

  private static long blocksIn(long length, long block) {
    return (length + block - 1) / block;
  }
}
