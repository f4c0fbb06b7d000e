package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.narrowcast.DataType.INT64;

import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

class UnevenAllToAllTest {
  @ParameterizedTest
  @ValueSource(strings = {"a", "aa", "abcab"})
  void eachRankGetsWhatTheOthersAddressToIt(String hosts) {
    World.onHosts(hosts, world -> check(world, Device.CPU));
  }

  @Test
  void countsThatDoNotFitTheTensorsAreRefused() {
    try (Communicator alone = Communicator.fromEnvironment();
        Tensor input = Samples.zeros(INT64, 4);
        Tensor output = Samples.zeros(INT64, 4)) {
      long[] four = {4};
      assertThatThrownBy(() -> alone.allToAll(input, output, new long[] {3}, four))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("add up to 3 elements sent");
      assertThatThrownBy(() -> alone.allToAll(input, output, four, new long[] {-1}))
          .hasMessageContaining("the count of rank 0 is -1");
      assertThatThrownBy(() -> alone.allToAll(input, output, four, new long[2]))
          .hasMessageContaining("2 counts for 1 ranks");
      assertThatThrownBy(() -> alone.allToAll(input, input, four, four))
          .hasMessageContaining("overlaps");
    }
  }

  @Test
  void twoRanksThatDifferOnAShareFailAll() {
    World.onHosts(
        "aabb",
        world -> {
          long[] sent = {1, 1, 1, 1};
          long[] received = {1, 1, 1, world.rank() == 1 ? 2 : 1};
          try (Tensor input = Samples.zeros(INT64, 4);
              Tensor output = Samples.zeros(INT64, LongStream.of(received).sum())) {
            assertThatThrownBy(() -> world.allToAll(input, output, sent, received))
                .isInstanceOf(CollectiveException.class)
                .hasMessageContainingAll("disagree", "rank 1", "rank 3");
          }
        });
  }

  /** Some shares are empty, and some take many frames. */
  static void check(Communicator world, Device device) {
    int rank = world.rank();
    long[] sent = IntStream.range(0, world.size()).mapToLong(to -> count(rank, to)).toArray();
    long[] received = world.allToAll(sent);
    assertThat(received).containsExactly(joined(world, from -> LongStream.of(count(from, rank))));
    long[] expected = joined(world, from -> share(from, rank));
    try (Tensor input = Tensor.zeros(INT64, device, LongStream.of(sent).sum());
        Tensor output = Tensor.zeros(INT64, device, expected.length)) {
      input.copyFrom(joined(world, to -> share(rank, to)));
      world.allToAll(input, output, sent, received);
      assertArrayEquals(expected, output.toLongArray());
    }
  }

  private static long[] joined(Communicator world, IntFunction<LongStream> ofRank) {
    return IntStream.range(0, world.size()).mapToObj(ofRank).flatMapToLong(it -> it).toArray();
  }

  private static long count(int from, int to) {
    return new long[] {5, 200_003, 0, 1}[(3 * from + to) % 4];
  }

  private static LongStream share(int from, int to) {
    return LongStream.range(0, count(from, to)).map(i -> i * 100 + from * 10L + to);
  }
}
