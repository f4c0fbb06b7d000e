package org.narrowcast.cli;

import org.narrowcast.DataType;

/** Questions that several commands ask about types. */
final class Kinds {
  private Kinds() {}

  static boolean isFloating(DataType type) {
    return isReal(type) || isComplex(type);
  }

  static boolean isReal(DataType type) {
    return type.kind() == DataType.Kind.REAL;
  }

  static boolean isComplex(DataType type) {
    return type.kind() == DataType.Kind.COMPLEX;
  }

  static boolean isWiderThanDouble(DataType type) {
    return type.part().bits() > Double.SIZE;
  }

  /** The 64-bit float of the type's kind, unless the type is wider still. */
  static DataType atLeastDouble(DataType type) {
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
