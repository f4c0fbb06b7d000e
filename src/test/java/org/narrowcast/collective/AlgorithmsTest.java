package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.collective.Collective.ALL_GATHER;
import static org.narrowcast.collective.Collective.ALL_REDUCE;
import static org.narrowcast.collective.World.Links.SHM;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.testing.OnEveryDevice;

class AlgorithmsTest {
  private final List<Reduction> seen = new CopyOnWriteArrayList<>();

  private void reduceThenBroadcast(Communicator world, Request request) {
    seen.add(request.reduction());
    world.reduce(request.input(), request.output(), request.reduction(), 0);
    world.broadcast(request.output(), 0);
  }

  private Communicator.Builder withStar(Communicator.Builder builder) {
    return builder.register(ALL_REDUCE, "Star", this::reduceThenBroadcast);
  }

  @Test
  void theListNeedsNoGpu() {
    World.run(
        1,
        SHM,
        this::withStar,
        world -> {
          assertThat(world.algorithms(ALL_REDUCE, Device.CPU)).contains("rsag").endsWith("star");
          assertThat(world.algorithms(ALL_REDUCE, Device.cuda(0)))
              .containsExactly(
                  "allpair_packet",
                  "packet",
                  "fullmesh",
                  "rsag",
                  "rsag_pipeline",
                  "rsag_zero_copy",
                  "nccl",
                  "star");
          assertThat(world.algorithms(ALL_GATHER, Device.cuda(0)))
              .containsExactly("allpairs", "zero_copy");
        });
  }

  @OnEveryDevice
  void aForcedAlgorithmOfTheUsersGetsTheWholeRequest(Device device) {
    Reduction wide = Reduction.sum().accumulateIn(FLOAT32);
    World.run(
        3,
        SHM,
        builder -> withStar(builder).algorithm("star"),
        world -> {
          try (Tensor data = Tensor.zeros(FLOAT32, device, 100)) {
            data.copyFrom(Samples.floats(world.rank(), 100));
            world.allReduce(data, wide);
            assertThat(data.toFloatArray()).isEqualTo(Samples.sum(3, 100));
          }
        });
    assertThat(seen).containsExactly(wide, wide, wide);
  }

  @Test
  void aSelectorChoosesEachCallsAlgorithmInSplitsAndForArraysToo() {
    World.run(
        2,
        SHM,
        builder -> withStar(builder).selector(request -> request.count() > 5 ? "star" : null),
        world -> {
          try (Communicator part = world.split(0, 0)) {
            for (int count : new int[] {5, 6}) {
              float[] data = Samples.floats(part.rank(), count);
              part.allReduce(data, Reduction.sum());
              assertThat(data).isEqualTo(Samples.sum(2, count));
            }
          }
        });
    assertThat(seen).hasSize(2);
  }

  @Test
  void ranksWhoseSelectorsDisagreeHearOfBothChoices() {
    ThreadLocal<String> choice = ThreadLocal.withInitial(() -> "rsag");
    World.run(
        2,
        SHM,
        builder -> builder.selector(request -> choice.get()),
        world -> {
          choice.set(world.rank() == 0 ? "rsag" : "allpairs");
          assertThatThrownBy(() -> world.allReduce(new float[4], Reduction.sum()))
              .isInstanceOf(CollectiveException.class)
              .hasMessageContainingAll("by rsag", "by allpairs");
        });
  }

  @Test
  void aNameThatDoesNotExistIsRefusedWithTheChoices() {
    World.run(
        1,
        SHM,
        builder -> builder.selector(request -> "ring"),
        world ->
            assertThatThrownBy(() -> world.allReduce(new float[4], Reduction.sum()))
                .isInstanceOf(UnsupportedOperationException.class)
                .hasMessageContainingAll("\"ring\"", "rsag"));
  }

  @Test
  void anAlgorithmThatThrowsFailsItsPeers() {
    Algorithm faulty =
        (world, request) -> {
          if (world.rank() == 0) {
            throw new ArithmeticException("a slip");
          }
          world.barrier();
        };
    World.run(
        2,
        SHM,
        builder -> builder.register(ALL_REDUCE, "faulty", faulty).algorithm("faulty"),
        world ->
            assertThatThrownBy(() -> world.allReduce(new float[4], Reduction.sum()))
                .hasMessageContaining("a slip"));
  }
}
