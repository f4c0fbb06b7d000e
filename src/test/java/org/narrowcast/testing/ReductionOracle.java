package org.narrowcast.testing;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Accumulation;
import org.narrowcast.Reduction.Operator;

/** What a reduction gives, step by step in exact arithmetic. */
public final class ReductionOracle {
  private final Operator operator;
  private final DataType accumulator;
  private final boolean exact;
  private final boolean truncates;

  private ReductionOracle(Reduction reduction, DataType input, DataType output) {
    operator = reduction.operator();
    Accumulation asked = reduction.accumulation();
    boolean wide = asked != Accumulation.AUTO || operator == Operator.AVG;
    if (reduction.accumulatorType() != null) {
      accumulator = reduction.accumulatorType().part();
    } else {
      accumulator = wide && isNarrow(input.part()) ? DataType.FLOAT32 : input.part();
    }
    boolean wraps = !Oracle.isFloat(input.part()) && output == input;
    boolean trueByDefault =
        input.part().bits() <= 64
            && (operator == Operator.AVG || (operator == Operator.SUM && !wraps));
    boolean isTrue =
        asked == Accumulation.EXACT || (asked == Accumulation.DEFAULT && trueByDefault);
    truncates = !isTrue && operator == Operator.AVG && !Oracle.isFloat(accumulator);
    exact = isTrue || truncates;
  }

  public static Codes reduce(Reduction reduction, List<Codes> inputs, DataType output) {
    DataType input = inputs.get(0).type();
    ReductionOracle oracle = new ReductionOracle(reduction, input, output);
    boolean complexProduct = input != input.part() && oracle.operator == Operator.PROD;
    long firstIndex = reduction.cast().firstIndex() * (input == input.part() ? 1 : 2);
    Cast cast = reduction.cast().firstIndex(firstIndex);
    return Codes.generate(
        output,
        inputs.get(0).count(),
        i -> {
          Real result =
              complexProduct
                  ? oracle.multiply(inputs, i - i % 2, cast)[i % 2]
                  : oracle.fold(inputs, i, cast);
          return Oracle.encode(output.part(), result, cast, i);
        });
  }

  private Real fold(List<Codes> inputs, int i, Cast cast) {
    Real result = inputs.get(0).valueAt(i);
    for (int k = 1; k < inputs.size(); k++) {
      result = round(combine(result, inputs.get(k).valueAt(i)), cast, i, k);
    }
    if (operator != Operator.AVG) {
      return result;
    }
    Real average = result.over(inputs.size());
    return truncates ? whole(average.value().toBigInteger()) : round(average, cast, i, 0);
  }

  private Real[] multiply(List<Codes> inputs, int i, Cast cast) {
    Real a = inputs.get(0).valueAt(i);
    Real b = inputs.get(0).valueAt(i + 1);
    for (int k = 1; k < inputs.size(); k++) {
      Real c = inputs.get(k).valueAt(i);
      Real d = inputs.get(k).valueAt(i + 1);
      Real ac = round(a.times(c), cast, i, 3L * k - 2);
      Real bd = round(b.times(d), cast, i, 3L * k - 1);
      Real ad = round(a.times(d), cast, i + 1, 3L * k - 2);
      Real bc = round(b.times(c), cast, i + 1, 3L * k - 1);
      a = round(ac.plus(bd.negate()), cast, i, 3L * k);
      b = round(ad.plus(bc), cast, i + 1, 3L * k);
    }
    return new Real[] {a, b};
  }

  private Real combine(Real a, Real b) {
    if (a.isNan() || b.isNan()) {
      return Real.NAN;
    }
    return switch (operator) {
      case SUM, AVG -> a.plus(b);
      case PROD -> a.times(b);
      case MIN -> b.isBelow(a) ? b : a;
      case MAX -> a.isBelow(b) ? b : a;
      case BITWISE_AND -> whole(a.value().toBigInteger().and(b.value().toBigInteger()));
      case BITWISE_OR -> whole(a.value().toBigInteger().or(b.value().toBigInteger()));
      case BITWISE_XOR -> whole(a.value().toBigInteger().xor(b.value().toBigInteger()));
      case LOGICAL_AND -> Real.of(a.shadow() != 0 && b.shadow() != 0 ? 1 : 0);
      case LOGICAL_OR -> Real.of(a.shadow() != 0 || b.shadow() != 0 ? 1 : 0);
      case LOGICAL_XOR -> Real.of((a.shadow() != 0) != (b.shadow() != 0) ? 1 : 0);
    };
  }

  private Real round(Real value, Cast cast, int i, long step) {
    if (exact) {
      return value;
    }
    if (!Oracle.isFloat(accumulator)) {
      return whole(Oracle.wrap(accumulator, value.value().toBigInteger()));
    }
    return Oracle.round(
        accumulator, value, isNarrow(accumulator) ? cast : Cast.DEFAULT, i + (step << 48));
  }

  private static Real whole(BigInteger value) {
    return Real.of(new BigDecimal(value));
  }

  private static boolean isNarrow(DataType type) {
    return Oracle.isFloat(type) && type.bits() < 32;
  }
}
