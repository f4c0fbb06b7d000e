package org.narrowcast;

import java.util.Arrays;

/** Arithmetic on shapes. */
final class Shapes {
  /** The C ABI's limit, far past any memory. */
  private static final long MOST_ELEMENTS = 1L << 48;

  private Shapes() {}

  /** Returns the elements of a shape, or throws if it is not one. */
  static long count(long[] shape) {
    long count = 1;
    boolean empty = false;
    for (long side : shape) {
      if (side < 0 || side > MOST_ELEMENTS / count) {
        throw new IllegalArgumentException(
            "the shape "
                + Arrays.toString(shape)
                + (side < 0 ? " has a negative side" : " is past the limit of 2^48 elements"));
      }
      empty |= side == 0;
      count *= Math.max(side, 1);
    }
    return empty ? 0 : count;
  }

  /** Returns the length of a row, which is the last side; a scalar is a row of one. */
  static long columns(long[] shape) {
    return shape.length == 0 ? 1 : shape[shape.length - 1];
  }

  /** Returns how many rows all the sides but the last make. */
  static long rows(long[] shape) {
    return count(Arrays.copyOf(shape, Math.max(shape.length - 1, 0)));
  }
}
