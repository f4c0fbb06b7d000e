package org.narrowcast.cli.pieces;

import java.math.BigInteger;
import java.util.Arrays;
import org.narrowcast.Quantization;
import org.narrowcast.io.ScaledEntry;

/** How a tensor of some format is cut into pieces that each hold whole blocks. */
public final class Blocks {
  private final Format format;
  private final long count;
  private final long columns;
  private final long scaleCount;
  private final long slices;

  /** The counts are those of one slice, where a stack's matrices are quantized apart. */
  Blocks(Format format, long[] shape) {
    this.format = format;
    ScaledEntry stored =
        format.isScaled() ? ScaledEntry.ofStack("", format.scaling(), shape) : null;
    this.slices = stored == null ? 1 : stored.slices();
    this.count = product(shape) / slices;
    this.columns = shape.length == 0 ? 1 : shape[shape.length - 1];
    this.scaleCount = stored == null ? 0 : stored.scales().count() / slices;
  }

  static long product(long[] shape) {
    return Arrays.stream(shape).reduce(1, Math::multiplyExact);
  }

  /** The smallest grain that suits both. */
  public static long commonGrain(long one, long other) {
    return one / BigInteger.valueOf(one).gcd(BigInteger.valueOf(other)).longValue() * other;
  }

  /** Whether one scale covers more than a piece, so that every piece shares it. */
  boolean sharesOneScale() {
    return slices == 1 && scaleCount == 1 && count > Workers.PIECE_VALUES;
  }

  /** No piece crosses a multiple of this, and the {@link #grain} counts from the last one. */
  public long period() {
    return count;
  }

  /** Pieces start at multiples of this. Packed codes then start at whole bytes. */
  public long grain() {
    return commonGrain(
        format.codeType().packingUnit(),
        scaleCount == 0 || count == 0 || sharesOneScale() ? 1 : band());
  }

  /** The elements of one row of blocks or, in a vector, of one block. */
  private long band() {
    if (scaleCount == 1) {
      return count;
    }
    return count == columns
        ? format.scaling().blockColumns()
        : Math.min(format.scaling().blockRows(), count / columns) * columns;
  }

  /** The scheme in which a piece can be treated as a tensor of its own. */
  Quantization schemeOfPiece() {
    return sharesOneScale() ? Quantization.parse(format.codeType() + "/tensor") : format.scaling();
  }

  long[] shapeOf(Piece piece) {
    return count == columns || sharesOneScale()
        ? new long[] {1, piece.count()}
        : new long[] {piece.count() / columns, columns};
  }

  /** Returns the index of a piece's first scale among the tensor's. */
  public long firstScaleOf(Piece piece) {
    if (sharesOneScale()) {
      return 0;
    }
    long before = piece.first() % count;
    return piece.first() / count * scaleCount
        + (before == 0 ? 0 : product(format.scaling().scaleShape(shapeOf(new Piece(0, before)))));
  }
}
