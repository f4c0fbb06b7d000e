package org.narrowcast.cli.pieces;

import org.narrowcast.DataType;

/** Questions that several commands ask about types. */
public final class Kinds {
  private Kinds() {}

  /** Whether it is a real or a complex float. */
  public static boolean isFloating(DataType type) {
    return isReal(type) || isComplex(type);
  }

  /** Whether it is a real float, which an integer is not. */
  public static boolean isReal(DataType type) {
    return type.kind() == DataType.Kind.REAL;
  }

  /** Whether it is a pair of floats. */
  public static boolean isComplex(DataType type) {
    return type.kind() == DataType.Kind.COMPLEX;
  }

  /** Whether a double cannot hold its parts. */
  public static boolean isWiderThanDouble(DataType type) {
    return type.part().bits() > Double.SIZE;
  }

  /** The 64-bit float of the type's kind, unless the type is wider still. */
  public static DataType atLeastDouble(DataType type) {
    if (isWiderThanDouble(type)) {
      return type;
    }
    return isComplex(type) ? DataType.COMPLEX128 : DataType.FLOAT64;
  }

  /** The largest finite value of each part, as far as a double reaches. */
  static double largest(DataType type) {
    return isWiderThanDouble(type) ? Double.MAX_VALUE : type.part().largest();
  }
}
