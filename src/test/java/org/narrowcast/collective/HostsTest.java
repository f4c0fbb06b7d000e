package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.UINT8;

import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.HardSums;
import org.narrowcast.testing.ReductionOracle;

/** Ranks on several hosts. Each letter of a layout is a rank, and names its host. */
class HostsTest {
  private static final int RANKS = 18;

  private record Sum(Reduction reduction, List<Codes> inputs, Codes expected) {}

  private static final List<Sum> sums = new ArrayList<>();

  @BeforeAll
  static void drawSums() {
    Random random = new Random(17);
    for (String name : List.of("e4m3fn", "float16", "bfloat16", "float32", "float64")) {
      DataType type = DataType.parse(name);
      List<Codes> tiles = HardSums.draw(type, RANKS, 211, random);
      for (Reduction reduction : List.of(Reduction.sum(), Reduction.avg())) {
        int count = reduction.equals(Reduction.sum()) ? 20_011 : 211;
        List<Codes> inputs = tiles.stream().map(it -> it.repeatedTo(count)).toList();
        Codes expected = ReductionOracle.reduce(reduction, tiles, type).repeatedTo(count);
        sums.add(new Sum(reduction, inputs, expected));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "aaaaaaaaaaaaaaaaaa, AUTO, auto",
    "aaaaaaaaaaaaaaaaaa, TCP, auto",
    "aaaaaaaaabbbbbbbbb, AUTO, auto",
    "aaaaaaaaabbbbbbbbb, AUTO, rsag",
    "abcabcabcabcabcabc, AUTO, doubling",
    "abcabcabcabcabcabc, TCP, tree",
    "baaaaaaaaaaaaaaaaa, AUTO, tree",
    "abbcccddddeeeeeaaf, AUTO, auto",
    "abcdefghijklmnopqr, AUTO, auto"
  })
  void theDefaultSumHasTheSameBitsInAnyLayoutAndOrder(
      String hosts, Transport transport, String algorithm) {
    List<Integer> order = new ArrayList<>(IntStream.range(0, RANKS).boxed().toList());
    Collections.shuffle(order, new Random((hosts + transport + algorithm).hashCode()));
    World.onHosts(
        hosts,
        transport,
        algorithm,
        world -> {
          for (Sum sum : sums) {
            try (Tensor data = sum.inputs().get(order.get(world.rank())).on(Device.CPU)) {
              world.allReduce(data, sum.reduction());
              assertArrayEquals(
                  sum.expected().bytes(), data.toByteArray(), sum.reduction() + " of " + data);
            }
          }
        });
  }

  @Test
  void aNamedAccumulatorKeepsItsBits() {
    float[] expected = Samples.wideSum(6, 100_003);
    World.onHosts(
        "abcabc",
        world -> {
          float[] values = Samples.floats(world.rank(), expected.length);
          world.allReduce(values, Reduction.sum().wide());
          assertArrayEquals(expected, values);
        });
  }

  @ParameterizedTest
  @ValueSource(strings = {"aabb", "abcabcaab", "aaaaaaaaaaaaaaaaaab"})
  void everyCollectiveGivesEachRankItsPart(String hosts) {
    int size = hosts.length();
    for (int share : new int[] {3, 30_001}) {
      byte[] all = Samples.bytes(0, share * size);
      float[] sum = Samples.sum(size, share * size);
      World.onHosts(
          hosts,
          world -> {
            int start = world.rank() * share;
            byte[] mine = Arrays.copyOfRange(all, start, start + share);
            boolean isRoot = world.rank() == 2;
            try (Tensor whole = Samples.zeros(UINT8, all.length);
                Tensor part = Samples.tensor(UINT8, mine);
                Tensor floats = Tensor.of(Samples.floats(world.rank(), sum.length));
                Tensor reduced = Samples.zeros(FLOAT32, share)) {
              world.gather(part, whole, 2);
              assertArrayEquals(isRoot ? all : new byte[all.length], whole.toByteArray());
              part.copyFrom(new byte[share]);
              world.scatter(whole, part, 2);
              assertArrayEquals(mine, part.toByteArray());
              world.broadcast(whole, 2);
              assertArrayEquals(all, whole.toByteArray());
              whole.copyFrom(new byte[all.length]);
              world.allGather(part, whole);
              assertArrayEquals(all, whole.toByteArray());

              world.reduceScatter(floats, reduced, Reduction.sum());
              assertArrayEquals(
                  Arrays.copyOfRange(sum, start, start + share), reduced.toFloatArray());
              world.reduce(floats, Reduction.sum(), 2);
              assertArrayEquals(
                  isRoot ? sum : Samples.floats(world.rank(), sum.length), floats.toFloatArray());
              world.barrier();
            }
          });
    }
  }

  @Test
  void onlyRanksWithOneIdShareMemoryAlsoAfterASplit() {
    World.onHosts(
        "aabab",
        world -> {
          assertThat(world.sharedMemoryPeers())
              .isEqualTo(world.rank() == 2 || world.rank() == 4 ? 1 : 2);
          try (Communicator part = world.split(world.rank() < 3 ? 0 : 1, 0)) {
            assertThat(part.sharedMemoryPeers()).isEqualTo(world.rank() < 2 ? 1 : 0);
          }
        });
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs /dev/fd")
  void aHundredRanksOverTcpHoldFewDescriptors() {
    int size = 100;
    int before = openDescriptors();
    World.onHosts(
        "a".repeat(size),
        Transport.TCP,
        "auto",
        world -> {
          for (int count : new int[] {1, 1 << 18}) {
            try (Tensor data = Samples.zeros(BFLOAT16, count)) {
              world.allReduce(data, Reduction.sum());
            }
          }
          int open = world.rank() == 0 ? openDescriptors() : before;
          world.barrier();
          assertThat(open - before).isLessThan(48 * size);
        });
  }

  private static int openDescriptors() {
    return new File("/dev/fd").list().length;
  }
}
