package org.narrowcast.benchmarks;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/**
 * Runs {@code allreduce TYPE} on {@link ThreadRanks}, and holds every output to the {@link
 * TrueSum}. Beside {@code seconds} it answers {@code joining}, in seconds, and two means over its
 * ranks: {@code descriptors}, and {@code resident}, the peak memory without inputs and outputs.
 */
public final class ThreadRanksServer {
  private record Buffers(Tensor input, Tensor output) {}

  private final ThreadRanks ranks;
  private final double joining;
  private final long descriptorsBefore;

  private ThreadRanksServer(ThreadRanks ranks, double joining, long descriptorsBefore) {
    this.ranks = ranks;
    this.joining = joining;
    this.descriptorsBefore = descriptorsBefore;
  }

  /**
   * Takes the harness's socket, this process's address, the world's size, how many ranks have one
   * host id, and this process's ranks.
   */
  public static void main(String[] arguments) throws Exception {
    Path socket = Path.of(arguments[0]);
    Path notice = Path.of(socket + ".rendezvous");
    int size = Integer.parseInt(arguments[2]);
    int ranksPerId = Integer.parseInt(arguments[3]);
    List<Integer> numbers = Arrays.stream(arguments).skip(4).map(Integer::valueOf).toList();

    Device.CPU.synchronize(); // Loads the library, whose files are no rank's.
    long descriptors = Memory.descriptors() + 1; // The harness's socket is yet to come.
    long start = System.nanoTime();
    try (ThreadRanks ranks = new ThreadRanks(notice, arguments[1], size, ranksPerId, numbers)) {
      double joining = (System.nanoTime() - start) / 1e9;
      Server.serve(socket, "", new ThreadRanksServer(ranks, joining, descriptors)::prepare);
    }
  }

  private Server.Prepared prepare(Job job, Inputs inputs) {
    DataType type = job.type(1);
    Map<Communicator, Buffers> buffers = new HashMap<>();
    for (Communicator world : ranks.communicators()) {
      buffers.put(world, new Buffers(inputs.input(type, world.rank()), inputs.output(type)));
    }
    TrueSum truth = new TrueSum(inputs, type, ranks.communicators().get(0).size(), job.count());
    return (quantity, calls) ->
        switch (quantity) {
          case "seconds" -> {
            List<Double> times = ranks.onEach(world -> time(world, buffers, calls));
            buffers.forEach((world, own) -> truth.check(world.rank(), own.output()));
            yield Collections.max(times);
          }
          case "joining" -> joining;
          case "descriptors" -> descriptors();
          case "resident" -> resident(buffers);
          default -> throw new IllegalArgumentException("unknown quantity: " + quantity);
        };
  }

  private static double time(Communicator world, Map<Communicator, Buffers> buffers, int calls) {
    Buffers own = requireNonNull(buffers.get(world));
    world.barrier();
    long start = System.nanoTime();
    for (int i = 0; i < calls; i++) {
      world.allReduce(own.input(), own.output(), Reduction.sum());
    }
    double seconds = (System.nanoTime() - start) / 1e9 / calls;
    world.barrier(); // Checking would take the cores from ranks that are still timed.
    return seconds;
  }

  /** A small call may need other connections than the job's did, so this makes one first. */
  private double descriptors() {
    ranks.onEach(
        world -> {
          world.allReduce(new float[1], Reduction.sum());
          world.barrier();
          return world;
        });
    return (double) (Memory.descriptors() - descriptorsBefore) / ranks.communicators().size();
  }

  private static double resident(Map<Communicator, Buffers> buffers) throws IOException {
    long tensors = buffers.values().stream().mapToLong(own -> 2 * own.input().byteSize()).sum();
    return (double) (Memory.status(ProcessHandle.current(), "VmHWM") - tensors) / buffers.size();
  }
}
