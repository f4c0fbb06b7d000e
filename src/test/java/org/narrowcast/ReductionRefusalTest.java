package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.Device.CPU;

import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.testing.Types;

class ReductionRefusalTest {
  @ParameterizedTest
  @CsvSource({
    "bool, cuda, logical-and logical-or logical-xor",
    "uint16, cuda, sum prod min max avg bitwise-and bitwise-or bitwise-xor logical-and logical-or logical-xor",
    "e3m4, cuda, sum prod min max avg",
    "float128, cpu, sum prod min max avg",
    "float128, cuda, ''",
    "complex32, cuda, sum prod avg",
    "complex256, cpu, sum prod avg",
    "complex160, cuda, ''",
    "e2m1fn, cpu, ''",
    "e8m0fnu, cpu, ''"
  })
  void eachFamilyHasItsOperators(String type, String device, String operators) {
    assertThat(
            Arrays.stream(Operator.values())
                .filter(op -> Reduction.of(op).supports(DataType.parse(type), Device.parse(device)))
                .map(Operator::toString)
                .collect(Collectors.joining(" ")))
        .isEqualTo(operators);
  }

  @ParameterizedTest
  @CsvSource({
    "SUM, e4m3fn, float16 float32 float64 e4m3fn",
    "AVG, e4m3fn, float32 float64",
    "SUM, bfloat16, bfloat16 float32 float64",
    "SUM, int8, int8 int64 float16 float32 float64",
    "SUM, uint32, uint32 int64 float64",
    "SUM, uint64, uint64",
    "BITWISE_OR, int8, int8 int64",
    "PROD, complex64, complex64 complex128"
  })
  void anAccumulatorHoldsEveryInputValue(Operator op, String type, String accumulators) {
    assertThat(
            Types.where(
                it ->
                    Reduction.of(op)
                        .accumulateIn(it)
                        .supports(DataType.parse(type), Device.cuda(0))))
        .map(DataType::toString)
        .containsExactly(accumulators.split(" ", -1));
  }

  @Test
  void aRefusalSaysWhatWouldBeAcceptedAndWritesNothing() {
    try (Tensor input = Tensor.zeros(DataType.BFLOAT16, CPU, 1);
        Tensor output = Tensor.of(7f)) {
      assertRefused(
          Reduction.sum().accumulateIn(DataType.FLOAT16),
          input,
          output,
          "accepts auto, wide, exact, bfloat16, float32, float64");
      assertRefused(Reduction.max().exact(), input, output, "accumulator exact");
      assertRefused(
          Reduction.of(Operator.BITWISE_OR), input, output, "are sum, prod, min, max, avg");
      assertRefused(Reduction.sum().wire(DataType.BFLOAT16), output, output, "collectives only");
      assertThat(output.toFloatArray()).containsExactly(7f);
    }
  }

  @Test
  void inputsThatDoNotMatchAreNamed() {
    try (Tensor floats = Tensor.of(1f, 2f, 3f, 4f);
        Tensor doubles = Tensor.of(1.0, 2.0, 3.0, 4.0)) {
      Reduction sum = Reduction.sum();
      assertThatIllegalArgumentException()
          .isThrownBy(() -> sum.apply(List.of(), floats))
          .withMessageContaining("at least one input");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> sum.apply(List.of(floats, doubles), floats))
          .withMessageContainingAll("float32", "input 1 is float64");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> sum.apply(List.of(floats.slice(0, 3)), doubles))
          .withMessageContainingAll("has 3 elements", "has 4");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> sum.apply(List.of(floats.slice(0, 3)), floats.slice(1, 4)))
          .withMessageContainingAll("overlaps", "offset of 4 bytes");
      assertThat(floats.toFloatArray()).containsExactly(1f, 2f, 3f, 4f);
    }
  }

  private static void assertRefused(Reduction reduction, Tensor input, Tensor output, String hint) {
    assertThatThrownBy(() -> reduction.apply(List.of(input), output))
        .isInstanceOf(UnsupportedOperationException.class)
        .hasMessageContaining(hint);
  }
}
