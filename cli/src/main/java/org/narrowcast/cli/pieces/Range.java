package org.narrowcast.cli.pieces;

import org.narrowcast.DataType;

/** The values that a cast to some type rounds rather than clips, as near as doubles give them. */
public record Range(double lowest, double highest) {
  /** Returns that of each part of a type. */
  public static Range of(DataType type) {
    double largest = Kinds.largest(type);
    return switch (type) {
      case BOOL -> new Range(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY);
      case INT8, INT16, INT32, INT64 -> new Range(-largest - 1, largest);
      case UINT8, UINT16, UINT32, UINT64 -> new Range(0, largest);
      default -> new Range(-largest, largest);
    };
  }

  /** Whether the value is a number beyond it. */
  public boolean excludes(double value) {
    return value < lowest || value > highest;
  }
}
