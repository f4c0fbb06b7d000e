package org.narrowcast;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Memory;

/**
 * A tensor stored as the codes and scales of a {@link Quantization}. Quantizing, dequantizing and
 * {@link Reduction#applyQuantized} each take one pass over the memory; a scale for the whole tensor
 * takes two.
 */
public final class QuantizedTensor implements AutoCloseable {
  private final Quantization scheme;
  private final Tensor codes;
  private final Tensor scales;
  private final @Nullable Tensor outerScale;
  private final boolean owner;
  final long columns;

  private QuantizedTensor(
      Quantization scheme,
      Tensor codes,
      Tensor scales,
      @Nullable Tensor outerScale,
      boolean owner) {
    this.scheme = scheme;
    this.codes = codes;
    this.scales = scales;
    this.outerScale = outerScale;
    this.owner = owner;
    this.columns = Shapes.columns(codes.shape());
  }

  /** Allocates a quantized tensor whose values are zero. The caller closes it. */
  public static QuantizedTensor zeros(Quantization scheme, Device device, long... shape) {
    Tensor codes = Tensor.zeros(scheme.codeType(), device, shape);
    Tensor scales = null;
    try {
      scales = Tensor.zeros(scheme.scaleType(), device, scheme.scaleShape(shape));
      Tensor outerScale = scheme.hasOuterScale() ? Tensor.zeros(DataType.FLOAT32, device) : null;
      return new QuantizedTensor(scheme, codes, scales, outerScale, true);
    } catch (RuntimeException | Error e) {
      codes.close();
      if (scales != null) {
        scales.close();
      }
      throw e;
    }
  }

  /**
   * Pairs codes with their scales, sharing their memory. They stay the caller's to close.
   *
   * @param codes in the shape of the values
   * @param scales as many as {@link Quantization#scaleShape} says, in row-major order
   */
  public static QuantizedTensor wrap(Quantization scheme, Tensor codes, Tensor scales) {
    return wrap(scheme, codes, scales, null);
  }

  /**
   * Does {@link #wrap(Quantization, Tensor, Tensor)} for any scheme, nvfp4 included.
   *
   * @param outerScale one float32 if the scheme {@linkplain Quantization#hasOuterScale has an outer
   *     scale}, and otherwise null
   */
  public static QuantizedTensor wrap(
      Quantization scheme, Tensor codes, Tensor scales, @Nullable Tensor outerScale) {
    long[] scaleShape = scheme.scaleShape(codes.shape());
    if (codes.type() != scheme.codeType()
        || scales.type() != scheme.scaleType()
        || scales.count() != Shapes.count(scaleShape)
        || !scales.device().equals(codes.device())) {
      throw new IllegalArgumentException(
          "%s needs %s codes and, on the same device, %s scales of shape %s, but has %s and %s"
              .formatted(
                  scheme,
                  scheme.codeType(),
                  scheme.scaleType(),
                  Arrays.toString(scaleShape),
                  codes,
                  scales));
    }
    boolean outerFits =
        outerScale == null
            ? !scheme.hasOuterScale()
            : scheme.hasOuterScale()
                && outerScale.type() == DataType.FLOAT32
                && outerScale.count() == 1
                && outerScale.device().equals(codes.device());
    if (!outerFits) {
      throw new IllegalArgumentException(
          "%s needs %s, but has %s"
              .formatted(
                  scheme,
                  scheme.hasOuterScale()
                      ? "an outer scale, one float32 on " + codes.device()
                      : "no outer scale",
                  outerScale == null ? "none" : outerScale));
    }
    return new QuantizedTensor(scheme, codes, scales, outerScale, false);
  }

  /** Returns the scheme. */
  public Quantization scheme() {
    return scheme;
  }

  /** Returns the codes, in the shape of the values. They end when this is closed. */
  public Tensor codes() {
    return codes;
  }

  /** Returns the scales. They end when this is closed. */
  public Tensor scales() {
    return scales;
  }

  /**
   * Returns the one float32 that multiplies every block's scale, or null if the scheme has no outer
   * scale. It ends when this is closed.
   */
  public @Nullable Tensor outerScale() {
    return outerScale;
  }

  /** Quantizes floats, read as float32, into this tensor. They must not overlap it. */
  public void copyFrom(Tensor values) {
    quantize(values, 0);
  }

  /**
   * Quantizes whole blocks of a larger tensor, to the bits that quantizing all of it gives. This
   * takes one pass, since the outer scale follows from {@code largestMagnitude}.
   *
   * @param largestMagnitude that of the larger tensor. Values beyond it saturate; with 0, the
   *     values' own is used.
   * @throws UnsupportedOperationException if the scheme has no outer scale
   */
  public void copyFrom(Tensor values, double largestMagnitude) {
    if (!scheme.hasOuterScale()) {
      throw new UnsupportedOperationException(
          scheme + " has no outer scale, so it takes no largest magnitude");
    }
    quantize(values, largestMagnitude);
  }

  private void quantize(Tensor values, double wholeAmax) {
    try (Call call = Call.begin()) {
      var input = call.unscaled(call.input(values));
      Call.check(
          Abi.ncast_reduce_scaled(
              input,
              1,
              call.scaledOutput(this, wholeAmax),
              columns,
              null,
              Call.stream(codes.device())));
    }
  }

  /** Dequantizes into floats: each is float32(code times scale), rounded to nearest-even. */
  public void copyTo(Tensor values) {
    Reduction.sum().applyQuantized(List.of(this), values);
  }

  /** Returns a new tensor of the dequantized values, which the caller closes. */
  public Tensor to(DataType type) {
    Memory.of(codes).handle().requireOpen();
    return Tensor.zeros(type, codes.device(), codes.shape()).filled(this::copyTo);
  }

  /** Frees the codes and the scales, unless they were {@link #wrap wrapped}. */
  @Override
  public void close() {
    if (owner) {
      codes.close();
      scales.close();
      if (outerScale != null) {
        outerScale.close();
      }
    }
  }

  @Override
  public String toString() {
    return "QuantizedTensor("
        + scheme
        + " "
        + Arrays.toString(codes.shape())
        + " on "
        + codes.device()
        + ")";
  }
}
