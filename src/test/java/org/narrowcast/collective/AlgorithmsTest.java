package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.collective.Collective.ALL_GATHER;
import static org.narrowcast.collective.Collective.ALL_REDUCE;
import static org.narrowcast.collective.World.Links.SHM;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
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
                  "tree",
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
            assertThat(data.toFloatArray()).isEqualTo(Samples.wideSum(3, 100));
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

  @OnEveryDevice
  void callsAreComparedThoughTheUsersAlgorithmWouldHideTheDifference(Device device) {
    Algorithm gatherOnly =
        (world, request) -> {
          try (Tensor all = Tensor.zeros(FLOAT32, device, 2 * request.count())) {
            world.allGather(request.input(), all);
          }
        };
    World.run(
        2,
        SHM,
        builder ->
            builder
                .timeout(Duration.ofSeconds(10))
                .register(ALL_REDUCE, "mine", gatherOnly)
                .algorithm("mine"),
        world -> {
          try (Tensor data = Tensor.zeros(FLOAT32, device, 4)) {
            world.allReduce(data, Reduction.sum());
            Reduction own = world.rank() == 0 ? Reduction.sum() : Reduction.max();
            assertThatThrownBy(() -> world.allReduce(data, own))
                .isInstanceOf(CollectiveException.class)
                .hasMessageContainingAll("disagree", "(sum", "(max");
          }
        });
  }

  @ParameterizedTest
  @CsvSource({"moon, by moon", "allpairs, by allpairs"})
  void ranksThatChooseDifferentAlgorithmsHearOfBoth(String other, String words) {
    ThreadLocal<String> choice = ThreadLocal.withInitial(() -> "star");
    World.run(
        2,
        SHM,
        builder ->
            withStar(builder)
                .register(ALL_REDUCE, "moon", this::reduceThenBroadcast)
                .selector(request -> choice.get()),
        world -> {
          choice.set(world.rank() == 0 ? "star" : other);
          assertThatThrownBy(() -> world.allReduce(new float[4], Reduction.sum()))
              .isInstanceOf(CollectiveException.class)
              .hasMessageContainingAll("by star", words);
        });
    assertThat(seen).isEmpty();
  }

  @Test
  void ranksNeedNotRegisterAlikeAndABuiltInNameCanBeTaken() {
    AtomicInteger opened = new AtomicInteger();
    World.run(
        2,
        SHM,
        builder ->
            (opened.getAndIncrement() == 0 ? withStar(builder) : builder)
                .register(ALL_REDUCE, "rsag", this::reduceThenBroadcast)
                .algorithm("rsag"),
        world -> {
          float[] data = Samples.floats(world.rank(), 9);
          world.allReduce(data, Reduction.sum());
          assertThat(data).isEqualTo(Samples.sum(2, 9));
        });
    assertThat(seen).hasSize(2);
  }

  @Test
  void aBadRequestIsRefusedBeforeTheUsersAlgorithmSeesIt() {
    World.run(
        1,
        SHM,
        builder -> withStar(builder).algorithm("star"),
        world -> {
          try (Tensor two = Tensor.of(1f, 2f)) {
            assertThatThrownBy(() -> world.allReduce(two, two.slice(0, 1), Reduction.sum()))
                .isInstanceOf(IllegalArgumentException.class);
            assertThat(seen).isEmpty();
            world.allReduce(two, Reduction.sum());
            assertThat(seen).hasSize(1);
          }
        });
  }

  @OnEveryDevice
  void ranksMustAgreeOnWhetherThereIsAResidual(Device device) {
    Reduction wire = Reduction.sum().wire(Quantization.parse("int8/128"));
    World.run(
        2,
        SHM,
        builder -> builder.timeout(Duration.ofSeconds(10)).device(device),
        world -> {
          try (Tensor data = Tensor.zeros(FLOAT32, device, 1024);
              Tensor residual = Tensor.zeros(FLOAT32, device, 1024)) {
            world.barrier();
            Runnable call =
                world.rank() == 0
                    ? () -> world.allReduce(data, wire, residual)
                    : () -> world.allReduce(data, wire);
            assertThatThrownBy(call::run)
                .isInstanceOf(CollectiveException.class)
                .hasMessageContainingAll("disagree", "with a residual");
          }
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
  void adoptingNcclNeedsAnAddressAndAGpu() {
    World.run(
        1,
        SHM,
        world -> {
          assertThatThrownBy(() -> world.adoptNcclAddress(0, Device.cuda(0)))
              .isInstanceOf(IllegalArgumentException.class)
              .hasMessageContaining("is null");
          assertThatThrownBy(() -> world.adoptNcclAddress(8, Device.CPU))
              .isInstanceOf(IllegalArgumentException.class)
              .hasMessageContaining("not on the cpu");
          world.barrier();
        });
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
