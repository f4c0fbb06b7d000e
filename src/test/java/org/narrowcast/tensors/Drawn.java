package org.narrowcast.tensors;

import java.math.BigDecimal;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Rounding;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;
import org.narrowcast.testing.Types;

/** Elements drawn from a small pool, so that long inputs have many ties and cheap exact oracles. */
final class Drawn {
  /** The types that every operation takes. */
  static final List<DataType> TYPES =
      Types.where(
          type ->
              type.kind() != DataType.Kind.COMPLEX
                  && type != DataType.FLOAT8_E8M0FNU
                  && type.bits() >= 8
                  && type.bits() <= 64);

  /** The order of {@link Float#compare}. */
  static final Comparator<Real> ORDER =
      (a, b) -> {
        if (a.isNan() || b.isNan()) {
          return Boolean.compare(a.isNan(), b.isNan());
        }
        return Boolean.compare(b.isBelow(a), a.isBelow(b));
      };

  final Codes pool;
  final List<Real> values;
  final int[] picks;

  Drawn(Codes pool, int count, IntUnaryOperator pick) {
    this.pool = pool;
    this.values = IntStream.range(0, pool.count()).mapToObj(pool::valueAt).toList();
    this.picks = IntStream.range(0, count).map(pick).toArray();
  }

  /** Finite values of one magnitude. */
  static Drawn ordinary(DataType type, int count, Random random) {
    return new Drawn(pool(type, 90, random), count, i -> random.nextInt(60));
  }

  /** Any values: both zeros, infinities, NaNs of either sign and the ends of the range. */
  static Drawn wild(DataType type, int count, Random random) {
    return new Drawn(pool(type, 240, random), count, i -> random.nextInt(120, 240));
  }

  /** Small whole numbers or eighths, whose sums are exact in float32 in any order. */
  static Drawn small(DataType type, int count, Random random) {
    double unit = Oracle.isFloat(type) ? 0.125 : 1;
    Codes pool = Codes.of(type, IntStream.range(-5, 8).mapToDouble(i -> i * unit).toArray());
    return new Drawn(pool, count, i -> random.nextInt(pool.count()));
  }

  /** Returns lengths on both sides of the vectors, blocks, spans and pieces of both devices. */
  static int[] lengths(Random random) {
    return new int[] {
      1,
      random.nextInt(2, 70),
      (1 << random.nextInt(7, 16)) + random.nextInt(-1, 2),
      random.nextInt(65_600, 80_000)
    };
  }

  private static Codes pool(DataType type, int size, Random random) {
    Codes codes = Codes.random(type, size, random);
    return type == DataType.BOOL ? codes.castTo(type, Cast.DEFAULT) : codes;
  }

  int count() {
    return picks.length;
  }

  Real valueAt(int i) {
    return values.get(picks[i]);
  }

  Codes codes() {
    return codesAt(IntStream.range(0, count()).toArray());
  }

  Codes codesAt(int[] indices) {
    int width = pool.type().bits() / 8;
    byte[] bytes = new byte[indices.length * width];
    for (int i = 0; i < indices.length; i++) {
      System.arraycopy(pool.bytes(), picks[indices[i]] * width, bytes, i * width, width);
    }
    return new Codes(pool.type(), indices.length, bytes);
  }

  /** Returns how often each value of the pool occurs in a range. */
  int[] tally(int from, int to) {
    int[] times = new int[values.size()];
    for (int i = from; i < to; i++) {
      times[picks[i]]++;
    }
    return times;
  }

  Real sum(int from, int to) {
    int[] times = tally(from, to);
    return IntStream.range(0, times.length)
        .filter(k -> times[k] != 0)
        .mapToObj(k -> values.get(k).times(Real.of(BigDecimal.valueOf(times[k]))))
        .reduce(Real::plus)
        .orElse(Real.of(0));
  }

  /** Returns for each value of the pool how many others come before it in an order. */
  int[] ranks(Comparator<Real> order) {
    return values.stream()
        .mapToInt(value -> (int) values.stream().filter(v -> order.compare(v, value) < 0).count())
        .toArray();
  }

  /** Returns the nearest double to each element. */
  double[] doubles() {
    double[] ofPool = values.stream().mapToDouble(Drawn::doubleOf).toArray();
    return IntStream.of(picks).mapToDouble(pick -> ofPool[pick]).toArray();
  }

  /** Returns the nearest codes by the Java codec, which is much quicker than the oracle. */
  static Codes nearest(DataType type, double[] values) {
    Cast cast = Cast.of(Rounding.NEAREST_EVEN);
    int width = type.bits() / 8;
    byte[] bytes = new byte[values.length * width];
    for (int i = 0; i < values.length; i++) {
      long code = type.encode(values[i], cast);
      for (int b = 0; b < width; b++) {
        bytes[i * width + b] = (byte) (code >> (8 * b));
      }
    }
    return new Codes(type, values.length, bytes);
  }

  static double doubleOf(Real real) {
    return Math.abs(real.shadow()) == 1 ? real.value().doubleValue() : real.shadow();
  }

  @Override
  public String toString() {
    return count() + " of " + pool.type();
  }
}
