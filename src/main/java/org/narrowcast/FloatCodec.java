package org.narrowcast;

/** Encodes and decodes single values of a float format of at most 64 bits, in plain Java. */
record FloatCodec(int exponentBits, int fractionBits, int bias, Specials specials) {
  private static final FloatCodec FLOAT16 = new FloatCodec(5, 10, 15, Specials.IEEE);

  /** Which codes are not finite. */
  enum Specials {
    NONE,
    /** The top exponent holds the infinities and the NaNs. */
    IEEE,
    /** The largest magnitude is NaN. */
    ALL_ONES,
    /** The code of -0 is NaN. */
    MINUS_ZERO,
    /** The top exponent and the code of -0 are NaN. */
    TOP_AND_MINUS_ZERO
  }

  long largestCode() {
    return switch (specials) {
      case IEEE, TOP_AND_MINUS_ZERO -> signBit() - (1L << fractionBits) - 1;
      case ALL_ONES -> signBit() - 2;
      case NONE, MINUS_ZERO -> signBit() - 1;
    };
  }

  double decode(long code) {
    long magnitude = code & (signBit() - 1);
    double sign = code == magnitude ? 1 : -1;
    if (specials == Specials.IEEE && magnitude == largestCode() + 1) {
      return sign * Double.POSITIVE_INFINITY;
    }
    if (magnitude > largestCode() || (code == signBit() && !hasMinusZero())) {
      return Double.NaN;
    }
    int binade = Math.max((int) (magnitude >> fractionBits) - 1, 0);
    double significand = (double) (magnitude - ((long) binade << fractionBits));
    return sign * Math.scalb(significand, minExponent() + binade);
  }

  long encode(double value, Rounding rounding, Cast cast) {
    if (Double.isNaN(value)) {
      return nanCode();
    }
    if (rounding == Rounding.VIA_FLOAT16) {
      double half = FLOAT16.decode(FLOAT16.encode(value, Rounding.NEAREST_EVEN, Cast.DEFAULT));
      return encode(half, Rounding.NEAREST_AWAY, cast);
    }
    long sign = Double.doubleToRawLongBits(value) < 0 ? signBit() : 0;
    if (Double.isFinite(value)) {
      long magnitude = round(Math.abs(value), rounding, cast);
      if (magnitude <= largestCode()) {
        return magnitude == 0 && !hasMinusZero() ? 0 : sign | magnitude;
      }
      if (rounding == Rounding.TOWARD_ZERO) {
        return sign | largestCode();
      }
    }
    Overflow fallback = specials == Specials.IEEE ? Overflow.NON_FINITE : Overflow.SATURATE;
    Overflow overflow = cast.overflow() == null ? fallback : cast.overflow();
    if (overflow == Overflow.SATURATE || specials == Specials.NONE) {
      return sign | largestCode();
    }
    return specials == Specials.IEEE ? sign | (largestCode() + 1) : nanCode();
  }

  /** Returns the code of a finite magnitude; above the largest code if it is too large. */
  private long round(double magnitude, Rounding rounding, Cast cast) {
    int quantum = Math.max(Math.getExponent(magnitude) - fractionBits, minExponent());
    // Scaling by a power of two and splitting off the whole part are both exact.
    double steps = Math.scalb(magnitude, -quantum);
    long kept = (long) steps;
    double dropped = steps - (double) kept;
    boolean up =
        switch (rounding) {
          case TOWARD_ZERO -> false;
          case NEAREST_EVEN -> dropped > 0.5 || (dropped == 0.5 && kept % 2 != 0);
          case NEAREST_AWAY, VIA_FLOAT16 -> dropped >= 0.5;
          case STOCHASTIC ->
              (long) (dropped * 0x1p32) + noise(cast.seed(), cast.firstIndex()) >= 1L << 32;
        };
    return ((long) (quantum - minExponent()) << fractionBits) + kept + (up ? 1 : 0);
  }

  /** The generator that docs/arithmetic.md defines. */
  private static long noise(long seed, long index) {
    long key = seed + ((index >>> 32) + 1) * 0x9E3779B97F4A7C15L;
    key = (key ^ (key >>> 30)) * 0xBF58476D1CE4E5B9L;
    key = (key ^ (key >>> 27)) * 0x94D049BB133111EBL;
    key ^= key >>> 31;
    return Integer.toUnsignedLong(mix(mix((int) index ^ (int) key) + (int) (key >>> 32)));
  }

  private static int mix(int bits) {
    int mixed = (bits ^ (bits >>> 16)) * 0x85EBCA6B;
    mixed = (mixed ^ (mixed >>> 13)) * 0xC2B2AE35;
    return mixed ^ (mixed >>> 16);
  }

  private long nanCode() {
    if (!hasMinusZero()) {
      return signBit();
    }
    return specials == Specials.IEEE
        ? largestCode() + 1 + (1L << (fractionBits - 1))
        : signBit() - 1;
  }

  private long signBit() {
    return 1L << (exponentBits + fractionBits);
  }

  private int minExponent() {
    return 1 - bias - fractionBits;
  }

  private boolean hasMinusZero() {
    return specials != Specials.MINUS_ZERO && specials != Specials.TOP_AND_MINUS_ZERO;
  }
}
