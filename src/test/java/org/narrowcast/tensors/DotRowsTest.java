package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.FLOAT8_E8M0FNU;

import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.QuantizationOracle;
import org.narrowcast.testing.Types;

/** The CPU is held to the bits of the documented order, and a GPU to that order's error. */
class DotRowsTest {
  private static final int POOL = 61;

  @OnEveryDevice
  void everyPlainTypeGivesTheDocumentedSums(Device device) {
    Random random = new Random(1);
    for (DataType type : Types.where(type -> Drawn.TYPES.contains(type) || type.bits() < 8)) {
      for (int[] shape : shapes(type, random)) {
        Drawn drawn = draw(type, shape[0] * shape[1], random);
        try (Arena arena = new Arena(device)) {
          Tensor matrix = hold(arena, drawn, shape, random);
          float[] query = query(shape[1], random);
          Tensor scores = arena.junk(FLOAT64, shape[0], 1);

          Tensors.dotRows(matrix, hold(arena, query, random), scores);

          assertSums(scores, floatsOf(drawn), ones(shape[0]), query, matrix);
        }
      }
    }
  }

  @OnEveryDevice
  void everySchemeGivesTheDocumentedSums(Device device) {
    Random random = new Random(2);
    String names =
        "int8/row e4m3/row e5m2/tensor int8/128 e4m3/32 e4m3b15/64 e5m2/8192 e4m3/2x128 int8/5"
            + " e4m3/96 e4m3/16 mxfp8 mxfp6-e2m3 mxfp4 nvfp4";
    for (String name : names.split(" ", -1)) {
      Quantization scheme = Quantization.parse(name);
      for (int[] shape : shapes(scheme.codeType(), random)) {
        try (Arena arena = new Arena(device)) {
          checkScheme(arena, scheme, shape, random);
        }
      }
    }
  }

  private static void checkScheme(Arena arena, Quantization scheme, int[] shape, Random random) {
    int rows = shape[0];
    int columns = shape[1];
    long[] grid = scheme.scaleShape(rows, columns);
    int blocks = (int) Arrays.stream(grid).reduce(1, (a, b) -> a * b);
    int across = grid.length == 0 ? 1 : (int) grid[1];
    Drawn codes = draw(scheme.codeType(), rows * columns, random);
    Codes stored = Codes.generate(scheme.scaleType(), blocks, i -> scaleCode(scheme, random));
    float outer = scheme.hasOuterScale() ? 0.3f : 1;
    float[] scales = new float[blocks];
    for (int i = 0; i < blocks; i++) {
      scales[i] = QuantizationOracle.floatOf(stored.valueAt(i)) * outer;
    }
    float[] values = floatsOf(codes);
    float[] rowScales = ones(rows);
    for (int row = 0; row < rows; row++) {
      int first = scheme.blockRows() == 0 ? 0 : (int) (row / scheme.blockRows()) * across;
      if (across == 1) {
        rowScales[row] = scales[first];
        continue;
      }
      for (int column = 0; column < columns; column++) {
        values[row * columns + column] *= scales[first + (int) (column / scheme.blockColumns())];
      }
    }
    QuantizedTensor matrix =
        QuantizedTensor.wrap(
            scheme,
            hold(arena, codes, shape, random),
            arena.holding(stored, 1),
            scheme.hasOuterScale() ? arena.holding(Codes.of(FLOAT32, outer), 0) : null);
    float[] query = query(columns, random);
    Tensor scores = arena.junk(FLOAT64, rows, 0);

    Tensors.dotRows(matrix, hold(arena, query, random), scores);

    assertSums(scores, values, rowScales, query, matrix);
  }

  @OnEveryDevice
  void everyCodeCountsAsItsValueAndOnlyInItsOwnRow(Device device) {
    for (DataType type : Types.where(t -> Types.FLOAT8.contains(t) || t == DataType.INT8)) {
      for (int columns : new int[] {3, 64}) {
        // Each code is first in its row, and so lies right behind the tail of the row before.
        Codes all = Codes.generate(type, 256, BigInteger::valueOf);
        byte[] bytes = new byte[256 * columns];
        IntStream.range(0, 256).forEach(row -> bytes[row * columns] = (byte) row);
        try (Arena arena = new Arena(device)) {
          Tensor matrix = arena.holding(new Codes(type, bytes.length, bytes), 0);
          Tensor query = arena.junk(FLOAT32, columns, 0);
          query.copyFrom(ones(columns));
          Tensor scores = arena.junk(FLOAT32, 256, 0);

          Tensors.dotRows(matrix.reshape(256, columns), query, scores);

          float[] expected = new float[256];
          IntStream.range(0, 256)
              .forEach(i -> expected[i] = QuantizationOracle.floatOf(all.valueAt(i)) + 0f);
          assertThat(scores.toFloatArray()).as("%s", type).isEqualTo(expected);
        }
      }
    }
  }

  @OnEveryDevice
  void theQueryAndTheScoresMayHaveOtherTypesAndRowsMayBeMany(Device device) {
    int rows = 70_001;
    try (Tensor matrix = Tensor.zeros(DataType.INT8, device, rows, 32);
        Tensor query = Tensor.zeros(BFLOAT16, device, 32);
        Tensor scores = Tensor.zeros(DataType.INT32, device, rows)) {
      matrix.copyFrom(IntStream.range(0, rows * 32).map(i -> i / 32 % 251 - 125).toArray());
      query.copyFrom(IntStream.range(0, 32).toArray());

      Tensors.dotRows(matrix, query, scores);

      assertThat(scores.toIntArray())
          .isEqualTo(IntStream.range(0, rows).map(row -> 496 * (row % 251 - 125)).toArray());
    }
  }

  @OnEveryDevice
  void aLongRowDoesNotStallInFloat32(Device device) {
    int columns = 1 << 18;
    float[] query = ones(columns);
    Arrays.fill(query, 0, 4096, 0x1p24f);
    try (Arena arena = new Arena(device)) {
      Tensor row = arena.junk(FLOAT8_E4M3FN, columns, 0);
      row.copyFrom(ones(columns));
      Tensor score = arena.junk(FLOAT64, 1, 0);

      Tensors.dotRows(row, hold(arena, query, new Random(3)), score);

      assertThat(score.toDoubleArray()).containsExactly(0x1p36 + columns - 4096);
    }
  }

  @OnEveryDevice
  void aStoredProductOfTwoToThe128StaysFiniteAndANanScaleShows(Device device) {
    double[] codes = new double[128];
    codes[0] = 256;
    float[] query = new float[64];
    query[0] = 0.25f;
    try (Arena arena = new Arena(device)) {
      QuantizedTensor matrix =
          QuantizedTensor.wrap(
              Quantization.parse("mxfp8"),
              arena.holding(Codes.of(FLOAT8_E4M3FN, codes), 0).reshape(2, 64),
              arena.holding(new Codes(FLOAT8_E8M0FNU, 4, new byte[] {(byte) 247, 1, 1, -1}), 0));
      Tensor scores = arena.junk(FLOAT32, 2, 0);

      Tensors.dotRows(matrix, hold(arena, query, new Random(4)), scores);

      assertThat(scores.toFloatArray()[0]).isBetween(Float.MAX_VALUE / 4, 0x1p126f);
      assertThat(scores.toFloatArray()[1]).isNaN();
    }
  }

  @OnEveryDevice
  void nothingScoresZeroAndWhatDoesNotFitIsRefused(Device device) {
    try (Tensor data = Tensor.zeros(FLOAT32, device, 12);
        Tensor scores = Tensor.zeros(FLOAT32, device, 3);
        Tensor complex = Tensor.zeros(DataType.COMPLEX64, device, 3, 4);
        QuantizedTensor empty =
            QuantizedTensor.zeros(Quantization.parse("int8/32"), device, 3, 0)) {
      scores.copyFrom(ones(3));
      Tensors.dotRows(empty, data.slice(0, 0), scores);
      assertThat(scores.toFloatArray()).containsOnly(0);
      Tensors.dotRows(data.slice(0, 0).reshape(0, 4), data.slice(0, 4), scores.slice(0, 0));

      assertThatIllegalArgumentException()
          .isThrownBy(() -> Tensors.dotRows(data.reshape(4, 3), data.slice(0, 4), scores))
          .withMessageContaining("not as long as a row");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> Tensors.dotRows(data.reshape(4, 3), data.slice(0, 3), scores))
          .withMessageContaining("an output of size 4");
      assertThatIllegalArgumentException()
          .isThrownBy(
              () -> Tensors.dotRows(data.reshape(3, 4), data.slice(0, 4), data.slice(9, 12)))
          .withMessageContaining("overlaps");
      assertThatThrownBy(() -> Tensors.dotRows(complex, data.slice(0, 4), scores))
          .isInstanceOf(UnsupportedOperationException.class)
          .hasMessageContaining("complex64");
    }
  }

  /** Rows and columns on both sides of the lanes, the teams and the pieces. */
  private static List<int[]> shapes(DataType type, Random random) {
    int unit = type.packingUnit();
    return List.of(
        new int[] {1, random.nextInt(1, 70)},
        new int[] {random.nextInt(9, 40), unit * random.nextInt(1, 50)},
        new int[] {11, 8 * random.nextInt(60, 140)},
        new int[] {3, 8192 + unit * random.nextInt(0, 70)});
  }

  /** Finite values, of up to about 100. */
  private static Drawn draw(DataType type, int count, Random random) {
    double size = Oracle.isFloat(type) ? Math.min(type.largest() / 3, 30) : 30;
    double[] pool =
        IntStream.range(0, POOL).mapToDouble(i -> size * random.nextDouble(-3, 3)).toArray();
    return new Drawn(Codes.of(type, pool), count, i -> random.nextInt(POOL));
  }

  private static BigInteger scaleCode(Quantization scheme, Random random) {
    return BigInteger.valueOf(
        switch (scheme.scaleType()) {
          case FLOAT32 -> Float.floatToIntBits(random.nextFloat(0.01f, 2));
          case FLOAT8_E8M0FNU -> random.nextInt(120, 130);
          default -> random.nextInt(1, 0x7F);
        });
  }

  private static Tensor hold(Arena arena, Drawn drawn, int[] shape, Random random) {
    DataType type = drawn.pool.type();
    Codes codes =
        type.bits() < 8
            ? Codes.generate(type, drawn.count(), i -> drawn.pool.codeAt(drawn.picks[i]))
            : drawn.codes();
    int offset = random.nextBoolean() ? 0 : type.packingUnit();
    return arena.holding(codes, offset).reshape(shape[0], shape[1]);
  }

  private static Tensor hold(Arena arena, float[] query, Random random) {
    Tensor held = arena.junk(FLOAT32, query.length, random.nextInt(2));
    held.copyFrom(query);
    return held;
  }

  private static float[] floatsOf(Drawn drawn) {
    double[] doubles = drawn.doubles();
    float[] floats = new float[doubles.length];
    IntStream.range(0, floats.length).forEach(i -> floats[i] = (float) doubles[i]);
    return floats;
  }

  private static float[] query(int columns, Random random) {
    float[] query = new float[columns];
    IntStream.range(0, columns).forEach(i -> query[i] = (float) random.nextGaussian());
    return query;
  }

  private static float[] ones(int count) {
    float[] ones = new float[count];
    Arrays.fill(ones, 1);
    return ones;
  }

  private static void assertSums(
      Tensor scores, float[] values, float[] rowScales, float[] query, Object matrix) {
    double[] actual = scores.toDoubleArray();
    for (int row = 0; row < rowScales.length; row++) {
      float[] mine = Arrays.copyOfRange(values, row * query.length, (row + 1) * query.length);
      double size =
          IntStream.range(0, mine.length).mapToDouble(i -> Math.abs(mine[i] * query[i])).sum();
      double error = scores.device().isCuda() ? 0x1p-21 * size * rowScales[row] : 0;
      assertThat(actual[row])
          .as("row %d of %s", row, matrix)
          .isCloseTo(documentedSum(mine, query) * rowScales[row], within(error));
    }
  }

  private static double documentedSum(float[] row, float[] query) {
    double sum = 0;
    for (int first = 0; first < row.length; first += 4096) {
      float[] lanes = new float[64];
      for (int i = first; i < Math.min(first + 4096, row.length); i++) {
        lanes[i % 64] = Math.fma(row[i], query[i], lanes[i % 64]);
      }
      for (int half = 32; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) {
          lanes[i] += lanes[i + half];
        }
      }
      sum += lanes[0];
    }
    return sum;
  }
}
