package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Devices;

/** One rank on a GPU, with a stream of its own, that can change its algorithm between calls. */
final class GpuRank implements AutoCloseable {
  static final String AUTO = "auto";
  static final List<String> REDUCERS =
      List.of("packet", "fullmesh", "rsag", "rsag_pipeline", "rsag_zero_copy");

  /** A call's buffers. With a {@code sharedAt} of 0 or more the shorter lies there in the other. */
  record Layout(DataType from, int inputs, DataType to, int outputs, int offset, int sharedAt) {
    static Layout apart(DataType type, int inputs, int outputs, int offset) {
      return new Layout(type, inputs, type, outputs, offset, -1);
    }

    Layout inPlaceAt(int start) {
      return new Layout(from, inputs, to, outputs, offset, start);
    }
  }

  /** compute-sanitizer knows only the memory that a peer had allocated when a kernel began. */
  boolean meetsAfterAllocating;

  final Device gpu;
  final Communicator world;
  final CudaStream stream;
  private final CudaStream.Scope scope;
  private final AtomicReference<String> algorithm = new AtomicReference<>(AUTO);

  GpuRank(Communicator.Builder builder, int rank) {
    gpu = Devices.gpuOf(rank);
    stream = CudaStream.create(gpu);
    scope = stream.use();
    world = builder.device(gpu).selector(this::select).open();
  }

  static void run(int size, World.Body<GpuRank> body) {
    run(size, builder -> builder, body);
  }

  static void run(
      int size, UnaryOperator<Communicator.Builder> settings, World.Body<GpuRank> body) {
    try (Rendezvous meeting = Rendezvous.create()) {
      World.threads(
          size,
          rank -> {
            Communicator.Builder builder =
                World.builder(meeting, rank, size).timeout(Duration.ofSeconds(10));
            try (GpuRank self = new GpuRank(settings.apply(builder), rank)) {
              body.run(self);
            }
          });
    }
  }

  void use(String name) {
    algorithm.set(name);
  }

  /** This rank's bytes: small values of many magnitudes, and now and then any bits at all. */
  byte[] sample(DataType type, int count) {
    SplittableRandom random = new SplittableRandom(31L * count + world.rank());
    byte[] bytes = new byte[(int) type.byteSize(count)];
    random.nextBytes(bytes);
    if (!type.toString().matches("(b?float|e\\d).*") || type.bits() < 8) {
      return bytes;
    }
    try (Tensor floats = Tensor.of(Samples.floats(world.rank(), count));
        Tensor values = floats.to(type)) {
      byte[] ordinary = values.toByteArray();
      for (int i = 200; i < ordinary.length; i += 1 + random.nextInt(2000)) {
        ordinary[i] = bytes[i];
      }
      return ordinary;
    }
  }

  /** Queues the call once by each algorithm, and requires the bytes that it leaves on the CPU. */
  void compare(
      Object name, List<String> algorithms, Layout layout, BiConsumer<Tensor, Tensor> call) {
    byte[] input = sample(layout.from, layout.inputs);
    try (Arena host = new Arena(Device.CPU);
        Arena device = new Arena(gpu)) {
      Buffers expected = Buffers.of(host, layout, input);
      call.accept(expected.input, expected.output);
      List<Buffers> actual = new ArrayList<>();
      for (int i = 0; i < algorithms.size(); i++) {
        actual.add(Buffers.of(device, layout, input));
      }
      if (meetsAfterAllocating) {
        world.barrier();
      }
      for (int i = 0; i < algorithms.size(); i++) {
        use(algorithms.get(i));
        call.accept(actual.get(i).input, actual.get(i).output);
      }
      for (int i = 0; i < algorithms.size(); i++) {
        String label = "%s by %s on %s, %s".formatted(name, algorithms.get(i), world, layout);
        assertSame(label + ", output", actual.get(i).output, expected.output);
        assertSame(label + ", input", actual.get(i).input, expected.input);
      }
    }
  }

  /** Under compute-sanitizer, a copy from the host waits for the kernels of the peers too. */
  void refill(Tensor tensor, float[] values) {
    tensor.copyFrom(values);
    if (meetsAfterAllocating) {
      world.barrier();
    }
  }

  static void assertSame(String label, Tensor actual, Tensor expected) {
    assertThat(Arrays.mismatch(actual.toByteArray(), expected.toByteArray()))
        .as("the first wrong byte of %s", label)
        .isEqualTo(-1);
  }

  @Override
  public void close() {
    world.close();
    scope.close();
    stream.close();
  }

  private @Nullable String select(Request request) {
    String name = algorithm.get();
    return request.device().isCuda() && !AUTO.equals(name) ? name : null;
  }

  private record Buffers(Tensor input, Tensor output) {
    static Buffers of(Arena arena, Layout layout, byte[] bytes) {
      Tensor input;
      Tensor output;
      if (layout.sharedAt < 0) {
        input = arena.junk(layout.from, layout.inputs, layout.offset);
        output = arena.junk(layout.to, layout.outputs, 2 * layout.offset);
      } else {
        int shorter = Math.min(layout.inputs, layout.outputs);
        Tensor whole =
            arena.junk(layout.from, Math.max(layout.inputs, layout.outputs), layout.offset);
        Tensor part = whole.slice(layout.sharedAt, (long) layout.sharedAt + shorter);
        input = layout.inputs == shorter ? part : whole;
        output = layout.inputs == shorter ? whole : part;
      }
      input.copyFrom(bytes);
      return new Buffers(input, output);
    }
  }
}
