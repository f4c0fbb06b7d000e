package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.testing.Devices.GPU;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.NeedsGpu;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Types;

/**
 * Holds the GPU's shortcuts to the CPU's bytes, on more data than the oracle can afford. The data
 * keeps rare values together, since one sends all its neighbours down the slow path.
 */
@NeedsGpu
class GpuKernelsTest {
  private static final int PACK = 16;

  @Test
  void everyPairOfCodesSumsRightInEachNarrowAccumulator() {
    int count = PACK << 16;
    byte[] first = bytes(count, i -> i / PACK);
    byte[] second = bytes(count, i -> (i / PACK) >> 8);
    byte[] zero = new byte[count];
    Random random = new Random(1);
    byte[] third = bytes(count, i -> random.nextInt(1, 0x70) | random.nextInt(2) << 7);
    for (DataType type : Types.FLOAT8) {
      for (Reduction sum : List.of(Reduction.sum(), Reduction.sum().accumulateIn(FLOAT16))) {
        for (Cast cast :
            List.of(
                Cast.DEFAULT,
                Cast.of(Rounding.NEAREST_AWAY),
                Cast.of(Rounding.VIA_FLOAT16).overflow(Overflow.NON_FINITE))) {
          assertSameSum(sum.cast(cast), type, FLOAT32, List.of(first, second, zero));
          assertSameSum(sum.cast(cast), type, type, List.of(first, second, third, first, third));
        }
      }
    }
  }

  @Test
  void sixteenBitFloatsSumRightInTheirOwnType() {
    Random random = new Random(2);
    for (DataType type : List.of(FLOAT16, BFLOAT16)) {
      List<byte[]> inputs = new ArrayList<>();
      for (int k = 0; k < 7; k++) {
        // Each element's terms are close in size, and the sizes cover the type.
        inputs.add(
            bytes(
                1 << 18,
                i -> i % 2 == 0 ? random.nextInt() : (i >> 11) ^ (random.nextInt() & 0x83)));
      }
      assertSameSum(Reduction.sum(), type, type, inputs);
      assertSameSum(Reduction.sum(), type, FLOAT32, inputs.subList(0, 2));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "int8/128",
        "e4m3fn/128",
        "e5m2/4",
        "e3m4/row",
        "int8/128x128",
        "e4m3b15/100x333",
        "mxfp8",
        "mxfp6-e2m3",
        "mxfp6-e3m2",
        "mxfp4",
        "nvfp4"
      })
  void valuesAtAndBesideTiesQuantizeRight(String name) {
    Quantization scheme = Quantization.parse(name);
    int rows = 200;
    int columns = 20_000;
    float[] values = nearTies(scheme, rows, columns);
    assertSameBytes(
        name,
        device -> {
          try (Tensor host = Tensor.of(values);
              Tensor input = host.to(device);
              QuantizedTensor quantized = scheme.quantize(input.reshape(rows, columns));
              Tensor back = quantized.to(FLOAT32)) {
            return List.of(
                quantized.scales().toByteArray(),
                quantized.codes().toByteArray(),
                back.toByteArray());
          }
        });
  }

  /** A third of the values set their blocks' scale, and the rest lie within two steps of a tie. */
  private static float[] nearTies(Quantization scheme, int rows, int columns) {
    DataType code = scheme.codeType();
    boolean isInteger = code == DataType.INT8;
    boolean isMx = scheme.toString().startsWith("mx");
    int largest = isInteger ? 127 : Oracle.largestCode(code);
    double[] steps = new double[largest + 1];
    Arrays.setAll(steps, i -> isInteger ? i : code.decode(i));
    Random random = new Random(3);
    float[] values = new float[rows * columns];
    double scale = 1;
    for (int i = 0; i < values.length; i++) {
      if (i % 1280 == 0) {
        scale =
            Math.scalb(
                isMx ? 1 : random.nextDouble(1, 2),
                i < values.length / 2 || scheme.hasOuterScale() ? 0 : random.nextInt(-70, 70));
      }
      int below = random.nextInt(largest);
      double tie = (steps[below] + steps[below + 1]) / 2;
      float value = (float) (scale * (i % 3 == 0 ? steps[largest] : tie));
      value += i % 3 == 0 ? 0 : random.nextInt(-2, 3) * Math.ulp(value);
      values[i] = (random.nextBoolean() ? 1 : -1) * (i % 101 == 1 ? 0 : value);
    }
    return values;
  }

  private static void assertSameSum(Reduction sum, DataType from, DataType to, List<byte[]> codes) {
    long count = codes.get(0).length / from.byteSize(1);
    assertSameBytes(
        sum + " of " + codes.size() + " " + from + " to " + to,
        device -> {
          try (Arena arena = new Arena(device)) {
            List<Tensor> inputs = new ArrayList<>();
            for (byte[] bytes : codes) {
              inputs.add(arena.junk(from, (int) count, 0));
              inputs.get(inputs.size() - 1).copyFrom(bytes);
            }
            Tensor output = arena.junk(to, (int) count, 0);
            sum.apply(inputs, output);
            return List.of(output.toByteArray());
          }
        });
  }

  private static void assertSameBytes(String what, Function<Device, List<byte[]>> work) {
    List<byte[]> expected = work.apply(Device.CPU);
    List<byte[]> actual = work.apply(GPU);
    for (int i = 0; i < expected.size(); i++) {
      assertThat(Arrays.mismatch(actual.get(i), expected.get(i)))
          .as("the first wrong byte in result %d of %s", i, what)
          .isEqualTo(-1);
    }
  }

  private static byte[] bytes(int count, IntUnaryOperator byteAt) {
    byte[] bytes = new byte[count];
    for (int i = 0; i < count; i++) {
      bytes[i] = (byte) byteAt.applyAsInt(i);
    }
    return bytes;
  }
}
