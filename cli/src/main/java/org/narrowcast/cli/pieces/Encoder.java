package org.narrowcast.cli.pieces;

import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Survey;

/** Casts or quantizes one tensor piece by piece, to the bits that one call on all of it gives. */
public final class Encoder {
  private final Format format;
  private final Blocks blocks;
  private final Cast cast;
  private double largestMagnitude;

  /** Prepares for a whole tensor of this shape. */
  public Encoder(Format format, long[] shape, Cast cast) {
    this.format = format;
    this.blocks = new Blocks(format, shape);
    this.cast = cast;
  }

  /** Says where pieces may start. */
  public Blocks blocks() {
    return blocks;
  }

  /** Whether {@link #survey} must see every piece before any is encoded. */
  public boolean needsSurvey() {
    return blocks.sharesOneScale();
  }

  /** Notes the largest magnitude of one piece. */
  public void survey(Tensor values, Scratch scratch) {
    double largest = Survey.of(asFloats(values, scratch)).largestMagnitude();
    synchronized (this) {
      largestMagnitude = Math.max(largestMagnitude, largest);
    }
  }

  /** Whether encoding leaves values as they are. */
  public static boolean isCopy(Format from, Format to, Cast cast) {
    return from.equals(to) && (to.isScaled() || cast.overflow() != Overflow.SATURATE);
  }

  /** Returns the codes of one piece, which live in the scratch. */
  public Encoded encode(Tensor values, Piece piece, Scratch scratch) {
    if (needsSurvey()) {
      return quantizeWithSharedScale(values, scratch);
    }
    if (format.isScaled()) {
      return quantize(asFloats(values, scratch).reshape(blocks.shapeOf(piece)), scratch);
    }
    if (isCopy(Format.of(values.type()), format, cast)) {
      return new Encoded(format, values, null);
    }
    Tensor codes = scratch.takeOnDevice(format.codeType(), values.count());
    codes.copyFrom(scratch.toDevice(values), cast.firstIndex(piece.first()));
    return new Encoded(format, scratch.toHost(codes), null);
  }

  /** Quantizing reads values as float32, but casts only the usual floats by itself. */
  private static Tensor asFloats(Tensor values, Scratch scratch) {
    if (Survey.takes(values.type()) && !Kinds.isWiderThanDouble(values.type())) {
      return values;
    }
    Tensor floats = scratch.take(DataType.FLOAT32, values.count());
    floats.copyFrom(values);
    return floats;
  }

  private Encoded quantize(Tensor matrix, Scratch scratch) {
    Quantization scheme = blocks.schemeOfPiece();
    Tensor codes = scratch.takeOnDevice(scheme.codeType(), matrix.shape());
    Tensor scales = scratch.takeOnDevice(scheme.scaleType(), scheme.scaleShape(matrix.shape()));
    QuantizedTensor.wrap(scheme, codes, scales).copyFrom(scratch.toDevice(matrix));
    return new Encoded(Format.of(scheme), scratch.toHost(codes), scratch.toHost(scales));
  }

  /** A piece that ends with the tensor's largest magnitude gets the tensor's scale. */
  private Encoded quantizeWithSharedScale(Tensor values, Scratch scratch) {
    long count = values.count();
    Tensor extended = scratch.take(DataType.FLOAT32, 1, count + 1);
    extended.slice(0, count).copyFrom(values);
    synchronized (this) {
      extended.slice(count, count + 1).copyFrom(new double[] {largestMagnitude});
    }
    Encoded encoded = quantize(extended, scratch);
    Tensor codes = encoded.codes().slice(0, count).reshape(1, count);
    return new Encoded(encoded.format(), codes, encoded.scales());
  }
}
