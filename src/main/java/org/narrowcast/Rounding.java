package org.narrowcast;

/** What a cast does with a value that lies between two of its target's. */
public enum Rounding {
  /** Takes the nearer; on a tie, the one whose code is even. */
  NEAREST_EVEN,
  /** Takes the nearer; on a tie, the one farther from zero. */
  NEAREST_AWAY,
  /** Takes the one nearer to zero, so a finite value never overflows. */
  TOWARD_ZERO,
  /**
   * Takes either at random, so that the expected result is the value. The choice depends only on
   * {@link Cast#seed(long)} and the element's index.
   */
  STOCHASTIC,
  /**
   * Rounds to float16 with {@link #NEAREST_EVEN}, then to an 8-bit float with {@link
   * #NEAREST_AWAY}, as MSCCL++ does.
   */
  VIA_FLOAT16
}
