package org.narrowcast.cli.pieces;

import java.io.IOException;
import org.narrowcast.Tensor;

/** The values of one output tensor, read or computed piece by piece, on any thread. */
public interface Values {
  /** Pieces must start at multiples of this. */
  long grain();

  /** May be called twice for a piece. The tensors are flat, and live in the scratch. */
  Sample read(Piece piece, Scratch scratch) throws IOException;

  /**
   * One piece of the values.
   *
   * @param reference what the values would be, had they not been narrowed already
   * @param inputLoss what was lost in casting the inputs that they were computed from
   */
  record Sample(Tensor values, Tensor reference, Loss inputLoss) {
    /** Values that have lost nothing yet. */
    public static Sample of(Tensor values) {
      return new Sample(values, values, Loss.NONE);
    }

    /** Whether the values have lost nothing yet. */
    @SuppressWarnings("ReferenceEquality")
    public boolean isItsOwnReference() {
      return values == reference;
    }
  }
}
