package org.narrowcast.testing;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;

/** Inputs whose true sum a running sum misses: each element draws one kind of trouble. */
public final class HardSums {
  private static final Cast FINITE = Cast.of(Overflow.SATURATE);

  private final DataType type;
  private final int terms;
  private final Random random;
  private final int lowest;
  private final int highest;

  private HardSums(DataType type, int terms, Random random) {
    this.type = type;
    this.terms = terms;
    this.random = random;
    double smallest = Oracle.decode(type, BigInteger.ONE).value().doubleValue();
    lowest = Math.getExponent(smallest * 0x1p60) - 60;
    highest = Math.getExponent(valueOf(Double.MAX_VALUE));
  }

  /**
   * Returns {@code terms} inputs of a float type of at most 64 bits a part. Only the last quarter
   * of the elements may have terms that are not finite, which send their neighbours down slow
   * paths.
   */
  public static List<Codes> draw(DataType type, int terms, int count, Random random) {
    HardSums sums = new HardSums(type.part(), terms, random);
    int parts = type == type.part() ? count : 2 * count;
    List<List<BigInteger>> elements =
        IntStream.range(0, parts).mapToObj(i -> sums.element(i >= parts * 3 / 4)).toList();
    return IntStream.range(0, terms)
        .mapToObj(k -> Codes.generate(type, count, i -> elements.get(i).get(k)))
        .toList();
  }

  private List<BigInteger> element(boolean mayBeSpecial) {
    List<Double> values = new ArrayList<>();
    switch (random.nextInt(mayBeSpecial ? 10 : 8)) {
      case 0 -> fill(values, () -> anyBetween(lowest, highest));
      case 1 -> fill(values, () -> anyBetween(lowest, lowest + 12));
      case 2 -> fill(values, () -> anyBetween(highest - 1, highest));
      case 3 -> {
        boolean allNegative = random.nextBoolean();
        fill(values, () -> allNegative || random.nextBoolean() ? -0.0 : 0.0);
      }
      case 4 -> {
        values.add(random.nextBoolean() ? anyBetween(lowest, random.nextInt(lowest, highest)) : 0);
        cancel(values);
      }
      case 5, 6 -> nearTie(values);
      case 7 -> {
        int top = random.nextInt(lowest, highest);
        fill(values, () -> anyBetween(Math.max(lowest, top - 30), top));
      }
      default -> {
        double[] specials = {Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        values.add(specials[random.nextInt(3)]);
        values.add(random.nextBoolean() ? specials[random.nextInt(3)] : 1);
        fill(values, () -> anyBetween(highest - 1, highest));
      }
    }
    List<BigInteger> codes = new ArrayList<>();
    for (double value : values.subList(0, terms)) {
      Cast cast = Double.isFinite(value) ? FINITE : Cast.of(Overflow.NON_FINITE);
      codes.add(Oracle.encode(type, Real.of(value), cast, 0));
    }
    Collections.shuffle(codes, random);
    return codes;
  }

  /** A tie of the sum or of the average, in some format, and perhaps a crumb that breaks it. */
  private void nearTie(List<Double> values) {
    int digits = Types.pick(List.of(3, 4, 8, 11, 24, 53), random);
    int top = random.nextInt(Math.min(lowest + digits, highest - 1), highest);
    double factor = random.nextBoolean() ? 1 : terms;
    double sign = random.nextBoolean() ? 1 : -1;
    values.add(sign * factor * Math.scalb(1.0, top));
    values.add(sign * factor * Math.scalb(random.nextBoolean() ? 1.0 : 3.0, top - digits));
    if (random.nextInt(4) != 0) {
      values.add(anyBetween(lowest, Math.max(lowest, top - digits - random.nextInt(1, 70))));
    }
    cancel(values);
  }

  /** Fills up with pairs that sum to nothing. */
  private void cancel(List<Double> values) {
    while (values.size() + 2 <= terms) {
      double value = random.nextInt(3) == 0 ? valueOf(anyBetween(lowest, highest)) : 0;
      values.addAll(List.of(value, -value));
    }
    fill(values, () -> 0);
  }

  private void fill(List<Double> values, DoubleSupplier next) {
    while (values.size() < terms) {
      values.add(next.getAsDouble());
    }
  }

  private double anyBetween(int lowExponent, int highExponent) {
    double size =
        Math.scalb(random.nextDouble(1, 2), random.nextInt(lowExponent, highExponent + 1));
    return random.nextBoolean() ? size : -size;
  }

  private double valueOf(double value) {
    return Oracle.round(type, Real.of(value), FINITE, 0).value().doubleValue();
  }
}
