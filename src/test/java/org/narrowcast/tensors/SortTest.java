package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.BOOL;
import static org.narrowcast.DataType.COMPLEX256;
import static org.narrowcast.DataType.COMPLEX32;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.DataType.UINT16;
import static org.narrowcast.DataType.UINT8;

import java.math.BigInteger;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Order;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Types;

class SortTest {
  @OnEveryDevice
  void negativeNansSortLast(Device device) {
    for (int count : new int[] {128, 129}) {
      Codes codes =
          Codes.generate(
              BFLOAT16, count, i -> BigInteger.valueOf(i % 4 == 0 ? 0xFFC1 : 0x3F80 - i));
      int numbers = count - (count + 3) / 4;
      try (Tensor keys = codes.on(device)) {
        Tensors.sort(keys);

        assertThat(keys.slice(0, numbers).toFloatArray()).isSorted().doesNotContain(Float.NaN);
        assertThat(keys.slice(numbers, count).view(UINT16).toLongArray()).containsOnly(0xFFC1);
      }
    }
  }

  @OnEveryDevice
  void everyNarrowCodeFindsItsPlace(Device device) {
    for (DataType type : Types.where(t -> Drawn.TYPES.contains(t) && t.bits() <= 16 && t != BOOL)) {
      int count = 1 << type.bits();
      int[] expected =
          IntStream.range(0, count)
              .boxed()
              .sorted(Comparator.comparingDouble(type::decode))
              .mapToInt(code -> code)
              .toArray();
      try (Tensor keys =
          Codes.generate(type, count, i -> BigInteger.valueOf(i * 77L % count)).on(device)) {
        Tensors.sort(keys);

        Codes.generate(type, count, i -> BigInteger.valueOf(expected[i]))
            .assertHeldBy(keys, i -> "all codes");
      }
    }
  }

  @OnEveryDevice
  void keysAloneOrderTheirNansByCode(Device device) {
    Random random = new Random(1);
    for (DataType type : Drawn.TYPES) {
      for (int count : Drawn.lengths(random)) {
        Drawn drawn = Drawn.wild(type, count, random);
        int[] ranks = drawn.ranks(Drawn.ORDER);
        List<BigInteger> codes =
            IntStream.range(0, ranks.length).mapToObj(drawn.pool::codeAt).toList();
        Comparator<Integer> ascending =
            Comparator.<Integer>comparingInt(k -> ranks[k]).thenComparing(codes::get);
        Order order = Types.pick(List.of(Order.values()), random);
        try (Arena arena = new Arena(device)) {
          Tensor keys = arena.holding(drawn.codes(), random.nextInt(17));

          Tensors.sort(keys, order);

          drawn
              .codesAt(stableOrder(drawn, ascending, order))
              .assertHeldBy(keys, i -> order + " " + drawn);
        }
      }
    }
  }

  @OnEveryDevice
  void argsortTopKAndSortByKeyAreStable(Device device) {
    Random random = new Random(2);
    for (DataType type : Drawn.TYPES) {
      for (int count : Drawn.lengths(random)) {
        Drawn drawn = Drawn.wild(type, count, random);
        int[] ranks = drawn.ranks(Drawn.ORDER);
        Order order = Types.pick(List.of(Order.values()), random);
        int[] expected = stableOrder(drawn, Comparator.comparingInt(k -> ranks[k]), order);
        try (Arena arena = new Arena(device)) {
          Tensor keys = arena.holding(drawn.codes(), random.nextInt(2));
          Tensor indices = arena.junk(INT64, count, 1);

          Tensors.argsort(keys, indices, order);
          assertIndices(indices, expected, order + " " + drawn);
          for (int k : new int[] {0, 1, count / 17, random.nextInt(count + 1)}) {
            checkTopK(arena, drawn, keys, order, Arrays.copyOf(expected, k));
          }
          checkSortByKey(arena, drawn, keys, order, expected, random);
        }
      }
    }
  }

  @OnEveryDevice
  void longInputsOfDistinctKeysSortAsJavaSortsThem(Device device) {
    double[] values = new Random(3).doubles(300_007, -1, 1).toArray();
    double[] sorted = DoubleStream.of(values).sorted().toArray();
    for (DataType type : List.of(FLOAT32, FLOAT64)) {
      try (Arena arena = new Arena(device)) {
        Tensor keys = arena.holding(Drawn.nearest(type, values), 0);
        Tensor least = arena.junk(type, 1000, 0);

        Tensors.topK(keys, least, arena.junk(INT64, 1000, 0), Order.ASCENDING);
        Tensors.sort(keys);

        Drawn.nearest(type, Arrays.copyOf(sorted, 1000)).assertHeldBy(least, i -> "the least");
        Drawn.nearest(type, sorted).assertHeldBy(keys, i -> "all");
      }
    }
  }

  private static void checkTopK(
      Arena arena, Drawn drawn, Tensor keys, Order order, int[] expected) {
    Tensor values = arena.junk(keys.type(), expected.length, 1);
    Tensor indices = arena.junk(INT64, expected.length, 1);

    Tensors.topK(keys, values, indices, order);

    String what = "the first " + expected.length + " of " + order + " " + drawn;
    assertIndices(indices, expected, what);
    drawn.codesAt(expected).assertHeldBy(values, i -> what);
  }

  private static void checkSortByKey(
      Arena arena, Drawn drawn, Tensor keys, Order order, int[] expected, Random random) {
    DataType type = Types.pick(List.of(UINT8, FLOAT16, COMPLEX32, INT64, COMPLEX256), random);
    int width = type.bits() / 8;
    byte[] bytes = new byte[expected.length * width];
    random.nextBytes(bytes);
    byte[] moved = new byte[bytes.length];
    for (int i = 0; i < expected.length; i++) {
      System.arraycopy(bytes, expected[i] * width, moved, i * width, width);
    }
    Tensor values = arena.holding(new Codes(type, expected.length, bytes), 1);

    Tensors.sortByKey(keys, values, order);

    drawn.codesAt(expected).assertHeldBy(keys, i -> order + " " + drawn);
    new Codes(type, expected.length, moved).assertHeldBy(values, i -> order + " " + drawn);
  }

  /** Java's sort of objects is stable. The comparator takes positions in the pool. */
  private static int[] stableOrder(Drawn drawn, Comparator<Integer> ascending, Order order) {
    Comparator<Integer> wanted = order == Order.ASCENDING ? ascending : ascending.reversed();
    return IntStream.range(0, drawn.count())
        .boxed()
        .sorted(Comparator.comparing(i -> drawn.picks[i], wanted))
        .mapToInt(i -> i)
        .toArray();
  }

  private static void assertIndices(Tensor indices, int[] expected, String what) {
    long[] wide = IntStream.of(expected).asLongStream().toArray();
    assertThat(Arrays.mismatch(indices.toLongArray(), wide))
        .as("the first wrong index for %s", what)
        .isEqualTo(-1);
  }
}
