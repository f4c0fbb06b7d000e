package org.narrowcast.testing;

import java.math.BigDecimal;
import java.math.MathContext;

/**
 * An exact real number, a signed zero, an infinity or NaN.
 *
 * @param value the number, or null if it is not finite
 * @param shadow carries what BigDecimal cannot: +-0, +-infinity or NaN, and otherwise the sign
 */
public record Real(BigDecimal value, double shadow) {
  public static final Real NAN = of(Double.NaN);

  public static Real of(double value) {
    return Double.isFinite(value)
        ? new Real(new BigDecimal(value), Math.signum(value))
        : new Real(null, value);
  }

  public static Real of(BigDecimal value) {
    return new Real(value, value.signum());
  }

  public boolean isFinite() {
    return value != null;
  }

  public boolean isNan() {
    return Double.isNaN(shadow);
  }

  public boolean isNegative() {
    return Math.copySign(1, shadow) < 0;
  }

  public Real negate() {
    return new Real(isFinite() ? value.negate() : null, -shadow);
  }

  public Real plus(Real other) {
    boolean zeros = shadow == 0 && other.shadow == 0;
    return isFinite() && other.isFinite() && !zeros
        ? of(value.add(other.value))
        : of(shadow + other.shadow);
  }

  public Real times(Real other) {
    double signs = shadow * other.shadow;
    return Math.abs(signs) == 1 ? of(value.multiply(other.value)) : of(signs);
  }

  /** Divides with so many digits to spare that the quotient is on the right side of any tie. */
  public Real over(int divisor) {
    if (Math.abs(shadow) != 1) {
      return this;
    }
    return of(value.divide(BigDecimal.valueOf(divisor), new MathContext(value.precision() + 200)));
  }

  /** Whether this is less, with -0 below +0. Neither is NaN. */
  public boolean isBelow(Real other) {
    boolean byValue = isFinite() && other.isFinite() && value.compareTo(other.value) != 0;
    return byValue ? value.compareTo(other.value) < 0 : Double.compare(shadow, other.shadow) < 0;
  }

  @Override
  public String toString() {
    return Math.abs(shadow) == 1
        ? value.round(MathContext.DECIMAL128).toString()
        : Double.toString(shadow);
  }
}
