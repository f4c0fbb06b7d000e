package org.narrowcast.testing;

import static java.math.BigInteger.ONE;
import static java.math.BigInteger.ZERO;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Rounding;

/**
 * What each code means and what each cast gives, in BigDecimal. It shares no code with the library.
 */
public final class Oracle {
  private static final Map<Integer, BigDecimal> POWERS = new ConcurrentHashMap<>();
  private static final Map<DataType, Layout> LAYOUTS = new ConcurrentHashMap<>();

  /**
   * A float format; {@code nan} is its canonical NaN, and {@code largest} its largest magnitude.
   */
  private record Layout(
      int fraction,
      int bias,
      BigInteger sign,
      BigInteger largest,
      BigInteger nan,
      boolean infinite) {
    static Layout ieee(int exponent, int fraction) {
      BigInteger infinity = ONE.shiftLeft(exponent).subtract(ONE).shiftLeft(fraction);
      return new Layout(
          fraction,
          (1 << (exponent - 1)) - 1,
          ONE.shiftLeft(exponent + fraction),
          infinity.subtract(ONE),
          infinity.setBit(fraction - 1),
          true);
    }

    static Layout finite(int fraction, int bias, int sign, int largest, int nan) {
      return new Layout(
          fraction,
          bias,
          BigInteger.valueOf(sign),
          BigInteger.valueOf(largest),
          BigInteger.valueOf(nan),
          false);
    }

    BigDecimal valueOf(BigInteger magnitude) {
      int exponent = magnitude.shiftRight(fraction).intValue();
      BigInteger digits = magnitude.mod(ONE.shiftLeft(fraction));
      return exponent == 0
          ? new BigDecimal(digits).multiply(powerOfTwo(1 - bias - fraction))
          : new BigDecimal(digits.setBit(fraction))
              .multiply(powerOfTwo(exponent - bias - fraction));
    }
  }

  private Oracle() {}

  private static Layout layoutOf(DataType type) {
    return LAYOUTS.computeIfAbsent(
        type,
        key ->
            switch (key) {
              case FLOAT16 -> Layout.ieee(5, 10);
              case BFLOAT16 -> Layout.ieee(8, 7);
              case FLOAT32 -> Layout.ieee(8, 23);
              case FLOAT64 -> Layout.ieee(11, 52);
              case FLOAT80 -> Layout.ieee(15, 63);
              case FLOAT128 -> Layout.ieee(15, 112);
              case FLOAT8_E5M2 -> Layout.ieee(5, 2);
              case FLOAT8_E4M3IEEE -> Layout.ieee(4, 3);
              case FLOAT8_E3M4 -> Layout.ieee(3, 4);
              case FLOAT8_E4M3B15 -> Layout.finite(3, 15, 0x80, 0x77, 0x80);
              case FLOAT8_E4M3B15FN -> Layout.finite(3, 15, 0x80, 0x7F, 0x7F);
              case FLOAT8_E4M3FN -> Layout.finite(3, 7, 0x80, 0x7E, 0x7F);
              case FLOAT8_E4M3FNUZ -> Layout.finite(3, 8, 0x80, 0x7F, 0x80);
              case FLOAT8_E5M2FNUZ -> Layout.finite(2, 16, 0x80, 0x7F, 0x80);
              case FLOAT8_E4M3B11FNUZ -> Layout.finite(3, 11, 0x80, 0x7F, 0x80);
              case FLOAT4_E2M1FN -> Layout.finite(1, 1, 8, 7, 7);
              case FLOAT6_E2M3FN -> Layout.finite(3, 1, 32, 31, 31);
              case FLOAT6_E3M2FN -> Layout.finite(2, 3, 32, 31, 31);
              default -> throw new IllegalArgumentException(key + " is not a float");
            });
  }

  public static BigDecimal powerOfTwo(int exponent) {
    return POWERS.computeIfAbsent(
        exponent, n -> n >= 0 ? BigDecimal.valueOf(2).pow(n) : new BigDecimal("0.5").pow(-n));
  }

  public static int largestCode(DataType narrow) {
    return layoutOf(narrow).largest.intValueExact();
  }

  public static boolean isFloat(DataType type) {
    return type.kind() == DataType.Kind.REAL && type != DataType.FLOAT8_E8M0FNU;
  }

  public static Real decode(DataType type, long code) {
    return decode(type, BigInteger.valueOf(code).mod(ONE.shiftLeft(type.bits())));
  }

  public static Real decode(DataType type, BigInteger stored) {
    if (type == DataType.FLOAT8_E8M0FNU) {
      return stored.intValue() == 255 ? Real.NAN : Real.of(powerOfTwo(stored.intValue() - 127));
    }
    if (!isFloat(type)) {
      return Real.of(new BigDecimal(type == DataType.BOOL ? stored.min(ONE) : wrap(type, stored)));
    }
    Layout layout = layoutOf(type);
    BigInteger code = stored;
    if (type == DataType.FLOAT80) {
      code =
          stored
              .mod(ONE.shiftLeft(80))
              .shiftRight(64)
              .shiftLeft(63)
              .add(stored.mod(ONE.shiftLeft(63)));
    }
    BigInteger magnitude = code.mod(layout.sign);
    Real real;
    if (magnitude.compareTo(layout.largest) > 0) {
      boolean infinite = layout.infinite && magnitude.equals(layout.largest.add(ONE));
      real = infinite ? Real.of(Double.POSITIVE_INFINITY) : Real.NAN;
    } else if (code.equals(layout.sign) && code.equals(layout.nan)) {
      real = Real.NAN;
    } else {
      real = Real.of(magnitude.signum() == 0 ? BigDecimal.ZERO : layout.valueOf(magnitude));
    }
    return code.equals(magnitude) ? real : real.negate();
  }

  /** Returns an integer reduced to the range of a type, as overflow wraps it. */
  public static BigInteger wrap(DataType type, BigInteger value) {
    BigInteger bits = value.mod(ONE.shiftLeft(type.bits()));
    return isSigned(type) && bits.testBit(type.bits() - 1)
        ? bits.subtract(ONE.shiftLeft(type.bits()))
        : bits;
  }

  /** Returns the bits that a tensor's cast writes for element {@code index}. */
  public static BigInteger cast(DataType type, Real real, Cast cast, long index) {
    boolean viaByDefault = cast.rounding() == null && type.name().contains("B15");
    return encode(type, real, viaByDefault ? cast.rounding(Rounding.VIA_FLOAT16) : cast, index);
  }

  /** The same, with nearest-even as every type's default. */
  public static BigInteger encode(DataType type, Real real, Cast cast, long index) {
    if (type == DataType.BOOL) {
      return real.shadow() == 0 ? ZERO : ONE;
    }
    if (!isFloat(type)) {
      return encodeInteger(type, real).mod(ONE.shiftLeft(type.bits()));
    }
    BigInteger code;
    if (cast.rounding() == Rounding.VIA_FLOAT16 && type.bits() == 8) {
      Real half = round(DataType.FLOAT16, real, Cast.DEFAULT, 0);
      code = encodeFloat(layoutOf(type), half, cast.rounding(Rounding.NEAREST_AWAY), index);
    } else {
      code = encodeFloat(layoutOf(type), real, cast, index);
    }
    if (type != DataType.FLOAT80) {
      return code;
    }
    BigInteger stored = code.shiftRight(63).shiftLeft(64).add(code.mod(ONE.shiftLeft(63)));
    return code.shiftRight(63).intValue() % 0x8000 == 0 ? stored : stored.setBit(63);
  }

  public static Real round(DataType type, Real real, Cast cast, long index) {
    return decode(type, encode(type, real, cast, index));
  }

  private static boolean isSigned(DataType type) {
    return type.name().startsWith("INT");
  }

  private static BigInteger encodeInteger(DataType type, Real real) {
    BigInteger limit = ONE.shiftLeft(isSigned(type) ? type.bits() - 1 : type.bits());
    BigInteger whole =
        real.isFinite()
            ? real.value().toBigInteger()
            : limit.multiply(BigInteger.valueOf((long) Math.signum(real.shadow())));
    return whole.min(limit.subtract(ONE)).max(isSigned(type) ? limit.negate() : ZERO);
  }

  private static BigInteger encodeFloat(Layout layout, Real real, Cast cast, long index) {
    if (real.isNan()) {
      return layout.nan;
    }
    BigInteger sign = real.isNegative() ? layout.sign : ZERO;
    if (real.isFinite()) {
      BigInteger magnitude =
          real.shadow() == 0 ? ZERO : roundMagnitude(layout, real.value().abs(), cast, index);
      if (cast.rounding() == Rounding.TOWARD_ZERO) {
        magnitude = magnitude.min(layout.largest);
      }
      if (magnitude.compareTo(layout.largest) <= 0) {
        return magnitude.signum() == 0 && layout.nan.equals(layout.sign)
            ? ZERO
            : sign.add(magnitude);
      }
    }
    boolean saturates =
        cast.overflow() == null ? !layout.infinite : cast.overflow() == Overflow.SATURATE;
    if (saturates || layout.nan.equals(layout.largest)) {
      return sign.add(layout.largest);
    }
    return layout.infinite ? sign.add(layout.largest).add(ONE) : layout.nan;
  }

  private static BigInteger roundMagnitude(
      Layout layout, BigDecimal magnitude, Cast cast, long index) {
    int exponent =
        (int) (magnitude.unscaledValue().bitLength() - magnitude.scale() * 3.321928094887362) + 1;
    while (magnitude.compareTo(powerOfTwo(exponent)) < 0) {
      exponent--;
    }
    exponent = Math.max(exponent, 1 - layout.bias);
    BigDecimal steps = magnitude.multiply(powerOfTwo(layout.fraction - exponent));
    RoundingMode mode =
        switch (cast.rounding() == null ? Rounding.NEAREST_EVEN : cast.rounding()) {
          case NEAREST_EVEN, VIA_FLOAT16 -> RoundingMode.HALF_EVEN;
          case NEAREST_AWAY -> RoundingMode.HALF_UP;
          case TOWARD_ZERO, STOCHASTIC -> RoundingMode.DOWN;
        };
    if (cast.rounding() == Rounding.STOCHASTIC) {
      steps =
          steps.add(
              BigDecimal.valueOf(noise(cast.seed(), cast.firstIndex() + index))
                  .multiply(powerOfTwo(-32)));
    }
    BigInteger binade = BigInteger.valueOf(exponent + layout.bias - 1L).shiftLeft(layout.fraction);
    return binade.add(steps.setScale(0, mode).toBigInteger());
  }

  /** The documented generator. The JDK's SplittableRandom is SplitMix64. */
  private static long noise(long seed, long index) {
    long key = new SplittableRandom(seed + (index >>> 32) * 0x9E3779B97F4A7C15L).nextLong();
    return murmur(murmur(index ^ key) + (key >>> 32));
  }

  private static long murmur(long value) {
    long h = value & 0xFFFFFFFFL;
    h = ((h ^ (h >> 16)) * 0x85EBCA6BL) & 0xFFFFFFFFL;
    h = ((h ^ (h >> 13)) * 0xC2B2AE35L) & 0xFFFFFFFFL;
    return h ^ (h >> 16);
  }
}
