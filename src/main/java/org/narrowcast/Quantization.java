package org.narrowcast;

import java.io.Serializable;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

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
  private static final int MX_BLOCK = 32;
  private static final int NVFP4_BLOCK = 16;

  /** The schemes that have names of their own. */
  private static final Map<String, Quantization> NAMED =
      Map.of(
          "mxfp8", mx(DataType.FLOAT8_E4M3FN, ScaleRule.E8M0_UP),
          "mxfp8-ocp", mx(DataType.FLOAT8_E4M3FN, ScaleRule.E8M0_DOWN),
          "mxfp6-e2m3", mx(DataType.FLOAT6_E2M3FN, ScaleRule.E8M0_DOWN),
          "mxfp6-e3m2", mx(DataType.FLOAT6_E3M2FN, ScaleRule.E8M0_DOWN),
          "mxfp4", mx(DataType.FLOAT4_E2M1FN, ScaleRule.E8M0_DOWN),
          "nvfp4", new Quantization(DataType.FLOAT4_E2M1FN, ScaleRule.TWO_LEVEL, 1, NVFP4_BLOCK));

  private static final Pattern BLOCK = Pattern.compile("(?:(\\d{1,9}) *[x×] *)?(\\d{1,9})");
  private static final String FORMS =
      "TYPE/tensor, TYPE/row, TYPE/N or TYPE/RxC with an 8-bit float or int8 as TYPE; mxfp8,"
          + " mxfp8-ocp, mxfp6-e2m3, mxfp6-e3m2, mxfp4 or nvfp4; or a float type alone,"
          + " for no scales";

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
    String key = scheme.replaceAll("[\\h\\v]+", " ").strip().toLowerCase(Locale.ROOT);
    int slash = key.indexOf('/');
    if (slash >= 0) {
      return parseBlocks(
          scheme, DataType.parse(key.substring(0, slash)), key.substring(slash + 1).strip());
    }
    Quantization named = NAMED.get(key.replace('_', '-').replace(' ', '-'));
    if (named != null) {
      return named;
    }
    if (key.startsWith("mx") || key.startsWith("nv")) {
      throw refusal(scheme, "it is neither nvfp4 nor one of the MX formats");
    }
    return unscaled(DataType.parse(scheme));
  }

  static Quantization unscaled(DataType type) {
    if (type.kind() != DataType.Kind.REAL || type.bits() > 64 || type == DataType.FLOAT8_E8M0FNU) {
      throw refusal(type.toString(), "without scales the type must be a float of at most 64 bits");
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
    return toString().hashCode();
  }

  /** Returns the name that {@link #parse} reads. */
  @Override
  public String toString() {
    for (Map.Entry<String, Quantization> named : NAMED.entrySet()) {
      if (equals(named.getValue())) {
        return named.getKey();
      }
    }
    if (!isScaled()) {
      return codeType.toString();
    }
    if (blockColumns == 0) {
      return codeType + (blockRows == 0 ? "/tensor" : "/row");
    }
    return codeType + "/" + (blockRows == 1 ? "" : blockRows + "x") + blockColumns;
  }

  private static Quantization mx(DataType codeType, ScaleRule rule) {
    return new Quantization(codeType, rule, 1, MX_BLOCK);
  }

  private static Quantization parseBlocks(String scheme, DataType type, String block) {
    if (type != DataType.INT8 && !TypeNames.isFloat8(type)) {
      throw refusal(scheme, type + " takes no float32 scales");
    }
    if (block.equals("tensor") || block.equals("row")) {
      return new Quantization(type, ScaleRule.FLOAT32, block.equals("row") ? 1 : 0, 0);
    }
    Matcher sides = BLOCK.matcher(block);
    if (!sides.matches()) {
      throw refusal(scheme, "\"" + block + "\" is not a block");
    }
    long rows = sides.group(1) == null ? 1 : Long.parseLong(sides.group(1));
    long columns = Long.parseLong(sides.group(2));
    if (rows == 0 || columns == 0) {
      throw refusal(scheme, "a block cannot be empty");
    }
    return new Quantization(type, ScaleRule.FLOAT32, rows, columns);
  }

  private static IllegalArgumentException refusal(String scheme, String why) {
    return new IllegalArgumentException(
        "\"" + scheme + "\" is not a scheme: " + why + ". Use " + FORMS);
  }

  private static long blocksIn(long length, long block) {
    return (length + block - 1) / block;
  }
}
