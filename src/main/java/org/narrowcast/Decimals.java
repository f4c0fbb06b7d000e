package org.narrowcast;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Converts between {@link BigDecimal} and float128, which holds every other real type's values. */
final class Decimals {
  static final int BYTES = 16;

  private static final int FRACTION_BITS = 112;
  private static final int MIN_EXPONENT = -16494;
  private static final int TOP_BINADE = 0x7FFF;
  private static final BigInteger INFINITY =
      BigInteger.valueOf(TOP_BINADE).shiftLeft(FRACTION_BITS);

  /** Every float128 but zero lies between ten to the minus and to the plus this. */
  private static final int DECIMAL_RANGE = 5000;

  private Decimals() {}

  /**
   * Returns the bytes of the nearest float128 values or, with {@code toOdd}, of values that a later
   * cast to a narrower type rounds as it would the decimals.
   */
  static byte[] encode(BigDecimal[] values, boolean toOdd) {
    byte[] codes = new byte[Math.multiplyExact(values.length, BYTES)];
    ByteBuffer bytes = littleEndian(codes);
    for (BigDecimal value : values) {
      BigInteger code = encodeMagnitude(value.abs(), toOdd);
      bytes.putLong(code.longValue());
      bytes.putLong(
          code.shiftRight(Long.SIZE).longValue() | (value.signum() < 0 ? Long.MIN_VALUE : 0));
    }
    return codes;
  }

  static BigDecimal[] decode(byte[] codes) {
    ByteBuffer bytes = littleEndian(codes);
    BigDecimal[] values = new BigDecimal[codes.length / BYTES];
    for (int i = 0; i < values.length; i++) {
      long low = bytes.getLong();
      long high = bytes.getLong();
      BigInteger code =
          new BigInteger(
              ByteBuffer.allocate(BYTES).putLong(high & Long.MAX_VALUE).putLong(low).array());
      if (code.compareTo(INFINITY) >= 0) {
        throw new ArithmeticException(
            "value "
                + i
                + " is infinite or NaN, which a BigDecimal cannot be; read the tensor's bytes");
      }
      int binade = Math.max(code.shiftRight(FRACTION_BITS).intValue() - 1, 0);
      BigInteger significand = code.subtract(BigInteger.valueOf(binade).shiftLeft(FRACTION_BITS));
      int zeros = significand.getLowestSetBit();
      values[i] =
          zeros < 0
              ? BigDecimal.ZERO
              : timesPowerOfTwo(
                  new BigDecimal(significand.shiftRight(zeros)), MIN_EXPONENT + binade + zeros);
      values[i] = high < 0 ? values[i].negate() : values[i];
    }
    return values;
  }

  private static BigInteger encodeMagnitude(BigDecimal magnitude, boolean toOdd) {
    long digits = (long) magnitude.precision() - magnitude.scale();
    if (magnitude.signum() == 0 || Math.abs(digits) > DECIMAL_RANGE) {
      return magnitude.signum() != 0 && digits > 0 ? INFINITY : BigInteger.ZERO;
    }
    // The decimal's length puts the binary exponent within a few of this, and never below it.
    int quantum =
        Math.max((int) Math.floor((digits - 1) / Math.log10(2)) - 1 - FRACTION_BITS, MIN_EXPONENT);
    int excess =
        timesPowerOfTwo(magnitude, -quantum).toBigInteger().bitLength() - FRACTION_BITS - 1;
    quantum += Math.max(excess, 0);
    BigDecimal steps = timesPowerOfTwo(magnitude, -quantum);
    BigDecimal rounded = steps.setScale(0, toOdd ? RoundingMode.DOWN : RoundingMode.HALF_EVEN);
    BigInteger kept = rounded.toBigInteger();
    if (toOdd && rounded.compareTo(steps) != 0) {
      kept = kept.setBit(0);
    }
    return BigInteger.valueOf(quantum - MIN_EXPONENT)
        .shiftLeft(FRACTION_BITS)
        .add(kept)
        .min(INFINITY);
  }

  private static BigDecimal timesPowerOfTwo(BigDecimal value, int exponent) {
    return value.multiply(
        exponent >= 0
            ? new BigDecimal(BigInteger.ONE.shiftLeft(exponent))
            : new BigDecimal(BigInteger.valueOf(5).pow(-exponent), -exponent));
  }

  private static ByteBuffer littleEndian(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }
}
