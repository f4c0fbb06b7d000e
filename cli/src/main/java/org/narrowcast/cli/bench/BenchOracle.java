package org.narrowcast.cli.bench;

import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.Rounding;
import org.narrowcast.cli.pieces.Kinds;

/**
 * The inputs of {@code bench}, and their reduction in plain Java. The data repeats every {@link
 * #PERIOD} elements, and is so simple that doubles hold every step of a fold exactly.
 */
final class BenchOracle {
  /** A prime, so that a piece that lands in the wrong place shows. */
  static final int PERIOD = 251;

  /** Integers from this many ranks cannot overflow a byte. */
  private static final int MOST_TERMS = 32;

  private final DataType part;
  private final int parts;
  private final Reduction reduction;
  private final Operator operator;
  private final int ranks;

  BenchOracle(DataType type, Reduction reduction, int ranks) {
    this.part = type.part();
    this.parts = part == type ? 1 : 2;
    this.reduction = reduction;
    this.operator = reduction.operator();
    this.ranks = ranks;
  }

  /** One period of arbitrary bytes, for the collectives that only move data. */
  static double[] bytes(int rank) {
    return IntStream.range(0, PERIOD).mapToDouble(i -> 1 + draw(rank, i, 255)).toArray();
  }

  /** One period of a rank's input; a complex element is two values. */
  double[] input(int rank) {
    return IntStream.range(0, PERIOD * parts).mapToDouble(i -> value(rank, i)).toArray();
  }

  /** One period of the result. */
  double[] result() {
    double[] result = input(0);
    for (int rank = 1; rank < ranks; rank++) {
      double[] before = result.clone();
      double[] term = input(rank);
      for (int i = 0; i < result.length; i++) {
        result[i] = round(accumulator(), combine(before, term, i));
      }
    }
    for (int i = 0; i < result.length; i++) {
      double divided = operator == Operator.AVG ? result[i] / ranks : result[i];
      result[i] =
          Kinds.isFloating(part) ? round(part, round(accumulator(), divided)) : (int) divided;
    }
    return result;
  }

  /** How far a result may be from {@link #result}: 0, but for a wire, which rounds twice. */
  double tolerance() {
    Quantization wire = reduction.wire();
    if (wire == null) {
      return 0;
    }
    DataType code = wire.codeType();
    // The spacing of the largest codes, as a share of them, bounds each value's error.
    double step =
        Kinds.isFloating(code)
            ? 1 - code.decode(code.encode(code.largest()) - 1) / code.largest()
            : 1 / code.largest();
    double largestInput = operator == Operator.PROD ? 1 : 7.0 / 64;
    boolean grows = operator == Operator.SUM || operator == Operator.PROD;
    return 2 * step * largestInput * (grows ? ranks : 1);
  }

  private double value(int rank, int index) {
    int element = index / parts;
    if (!Kinds.isFloating(part)) {
      int turn = (rank + element) % ranks;
      if (part == DataType.BOOL) {
        return draw(rank, index, 2);
      }
      if (operator == Operator.PROD) {
        return turn < 3 ? 1 + draw(rank, index, 3) : 1;
      }
      return turn < MOST_TERMS ? draw(rank, index, 4) : 0;
    }
    int sign = 1 - 2 * draw(rank + ranks, index, 2);
    if (operator != Operator.PROD) {
      return round(part, sign * (1 + draw(rank, index, 7)) / 64.0);
    }
    boolean isOnOtherAxis = parts == 2 && index % 2 == draw(rank, element, 2);
    return isOnOtherAxis ? 0 : round(part, (rank + element) % ranks == 0 ? sign * 0.5 : sign);
  }

  private double combine(double[] left, double[] right, int i) {
    double a = left[i];
    double b = right[i];
    return switch (operator) {
      case SUM, AVG -> a + b;
      case PROD -> {
        if (parts == 1) {
          yield a * b;
        }
        yield i % 2 == 0 ? a * b - left[i + 1] * right[i + 1] : left[i - 1] * b + a * right[i - 1];
      }
      case MIN -> Math.min(a, b);
      case MAX -> Math.max(a, b);
      case BITWISE_AND -> (int) a & (int) b;
      case BITWISE_OR -> (int) a | (int) b;
      case BITWISE_XOR -> (int) a ^ (int) b;
      case LOGICAL_AND -> a != 0 && b != 0 ? 1 : 0;
      case LOGICAL_OR -> a != 0 || b != 0 ? 1 : 0;
      case LOGICAL_XOR -> (a != 0) != (b != 0) ? 1 : 0;
    };
  }

  private DataType accumulator() {
    DataType named = reduction.accumulatorType();
    DataType wide = Kinds.isFloating(part) && part.bits() < 32 ? DataType.FLOAT32 : part;
    boolean isTrueSum = operator == Operator.SUM || operator == Operator.AVG;
    return switch (reduction.accumulation()) {
      case AUTO -> operator == Operator.AVG ? wide : part;
      case WIDE -> wide;
      case DEFAULT -> isTrueSum ? DataType.FLOAT64 : wide;
      case EXACT -> DataType.FLOAT64;
      case NAMED -> named == null ? part : named.part();
    };
  }

  private static double round(DataType type, double value) {
    boolean isNarrower = Kinds.isFloating(type) && type.bits() < 64;
    return isNarrower ? type.decode(type.encode(value, Rounding.NEAREST_EVEN)) : value;
  }

  private static int draw(int rank, int index, int bound) {
    int mixed = (rank * 1021 + index + 1) * 0x9E3779B9;
    return (((mixed ^ (mixed >>> 15)) * 0x85EBCA6B) >>> 16) % bound;
  }
}
