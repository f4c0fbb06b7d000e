package org.narrowcast.cli.pieces;

import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;

/** Walks a CPU tensor as short runs of doubles. A complex value is two of them. */
public final class Doubles {
  private static final int RUN = 1 << 12;

  private final Tensor parts;
  private double[] run = new double[0];
  private long position;

  /** Starts at the first value. */
  public Doubles(Tensor values, Scratch scratch) {
    Tensor flat = values.reshape(values.count()).view(values.type().part());
    if (flat.type().bits() > Double.SIZE) {
      // Rounding this way keeps a finite value finite.
      parts = scratch.take(DataType.FLOAT64, flat.count());
      parts.copyFrom(flat, Cast.of(Rounding.TOWARD_ZERO));
    } else {
      parts = flat;
    }
  }

  /** Has no branch: which values are zero cannot be predicted. */
  public static long oneIfZero(double value) {
    return ((Double.doubleToRawLongBits(value) & Long.MAX_VALUE) - 1) >>> 63;
  }

  /** Whether a run is left. */
  public boolean hasNext() {
    return position < parts.count();
  }

  /** The array is reused by the next call. */
  public double[] next() {
    int length = (int) Math.min(RUN, parts.count() - position);
    if (run.length != length) {
      run = new double[length];
    }
    parts.slice(position, position + length).copyTo(run);
    position += length;
    return run;
  }
}
