package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.UINT64;

import java.util.List;
import java.util.Random;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;
import org.narrowcast.testing.Types;

class ElementwiseTest {
  private interface Operation {
    void apply(Tensor left, Tensor right, Tensor output);
  }

  @OnEveryDevice
  void mixedTypesComputeWideAndCastOnce(Device device) {
    Random random = new Random(1);
    List<DataType> floats = Drawn.TYPES.stream().filter(Oracle::isFloat).toList();
    for (int round = 0; round < 80; round++) {
      int count = Drawn.lengths(random)[round == 0 ? 3 : random.nextInt(3)];
      List<DataType> others = round % 2 == 0 ? floats : Drawn.TYPES;
      Drawn left = Drawn.wild(Types.pick(others, random), count, random);
      Drawn right = Drawn.wild(Types.pick(floats, random), count, random);
      DataType target = Types.pick(others, random);
      boolean inFloat32 =
          Stream.of(left.pool.type(), right.pool.type(), target)
              .allMatch(type -> Oracle.isFloat(type) && type.bits() <= 32);
      // Rounding a float64 sum or product of two floats gives what float32 computes.
      DoubleUnaryOperator step = inFloat32 ? x -> (float) x : x -> x;
      double alpha = random.nextGaussian();
      DoubleUnaryOperator scaled = x -> step.applyAsDouble(step.applyAsDouble(alpha) * x);

      check(device, left, right, target, Tensors::add, (x, y) -> step.applyAsDouble(x + y));
      check(device, left, right, target, Tensors::multiply, (x, y) -> step.applyAsDouble(x * y));
      check(
          device,
          left,
          right,
          target,
          (x, y, out) -> Tensors.axpy(alpha, x, y, out),
          (x, y) -> step.applyAsDouble(scaled.applyAsDouble(x) + y));
      if (right.pool.type() != FLOAT64) {
        check(
            device,
            left,
            right,
            target,
            (x, y, out) -> Tensors.scale(alpha, x, out),
            (x, y) -> scaled.applyAsDouble(x));
      }
    }
  }

  @OnEveryDevice
  void integersAreExactUntilTheCast(Device device) {
    Random random = new Random(2);
    List<DataType> integers = Types.where(type -> type.kind() == DataType.Kind.INTEGER);
    for (DataType type : integers) {
      for (DataType target : List.of(type, INT64, UINT64)) {
        Drawn left = Drawn.wild(type, 150, random);
        Drawn right = Drawn.wild(target, 150, random);
        try (Arena arena = new Arena(device)) {
          Tensor x = arena.holding(left.codes(), 1);
          Tensor y = arena.holding(right.codes(), 0);
          Tensor product = arena.junk(target, 150, 0);

          Tensors.multiply(x, y, product);
          Tensors.axpy(-3, x, y, y);

          Codes.generate(
                  target,
                  150,
                  i ->
                      Oracle.encode(
                          target, left.valueAt(i).times(right.valueAt(i)), Cast.DEFAULT, 0))
              .assertHeldBy(product, i -> left.valueAt(i) + " * " + right.valueAt(i));
          Codes.generate(
                  target,
                  150,
                  i ->
                      Oracle.encode(
                          target,
                          Real.of(-3).times(left.valueAt(i)).plus(right.valueAt(i)),
                          Cast.DEFAULT,
                          0))
              .assertHeldBy(y, i -> "-3 * " + left.valueAt(i) + " + " + right.valueAt(i));
        }
      }
    }
  }

  @OnEveryDevice
  void aScaleOutsideFloat32StillApplies(Device device) {
    try (Tensor x = Codes.of(BFLOAT16, 0x1p120, 0).on(device)) {
      Tensors.scale(0x1p-200, x, x);

      assertThat(x.toDoubleArray()).containsExactly(0x1p-80, 0);
    }
  }

  private static void check(
      Device device,
      Drawn left,
      Drawn right,
      DataType target,
      Operation operation,
      DoubleBinaryOperator oracle) {
    double[] x = left.doubles();
    double[] y = right.doubles();
    double[] expected =
        IntStream.range(0, x.length).mapToDouble(i -> oracle.applyAsDouble(x[i], y[i])).toArray();
    try (Arena arena = new Arena(device)) {
      Tensor output = arena.junk(target, x.length, x.length % 3);

      operation.apply(
          arena.holding(left.codes(), x.length % 2), arena.holding(right.codes(), 0), output);

      Drawn.nearest(target, expected)
          .assertHeldBy(output, i -> x[i] + " in " + left + " and " + y[i] + " in " + right);
    }
  }
}
