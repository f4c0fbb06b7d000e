package org.narrowcast;

/** What a cast to a float does with an infinity, or with a value that rounds past its largest. */
public enum Overflow {
  /** Gives the largest finite value of the same sign. */
  SATURATE,
  /** Gives infinity; in a type without one, NaN; in a type with neither, the largest value. */
  NON_FINITE
}
