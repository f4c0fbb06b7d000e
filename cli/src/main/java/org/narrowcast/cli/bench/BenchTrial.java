package org.narrowcast.cli.bench;

import java.util.Arrays;
import java.util.LongSummaryStatistics;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/**
 * Times and checks one collective on one rank, at any size.
 *
 * @param stream the thread's current stream on the GPU to measure, or null for the CPU
 */
record BenchTrial(
    Communicator world,
    BenchCollective collective,
    DataType type,
    Reduction reduction,
    int root,
    @Nullable CudaStream stream) {
  private static final int CHECKED_AT_ONCE = 1 << 16;

  /** One size's outcome over all ranks. Times are microseconds per call. */
  record Result(
      long bytes,
      long count,
      double mean,
      double min,
      double max,
      long wrong,
      @Nullable Floors floors) {}

  /** What a GPU takes, in microseconds, to copy the size and to run the least of kernels. */
  record Floors(double copy, double launch) {}

  Device device() {
    return stream == null ? Device.CPU : stream.device();
  }

  /** Makes small calls until the JIT has compiled their path, or a second has passed. */
  void warmUpJvm() {
    long deadline = System.nanoTime() + 1_000_000_000;
    for (int round = 0; round < 100; round++) {
      run(
          type.byteSize(Math.max(2, type.packingUnit())) * collective.shares(world.size()),
          0,
          200,
          false);
      if (sumOverRanks(System.nanoTime() - deadline > 0 ? 1 : 0) != 0) {
        break;
      }
    }
    // The compiler's threads would otherwise take the ranks' cores during the first sizes.
    LockSupport.parkNanos(200_000_000);
  }

  /** Rounds {@code bytes} down to whole elements for each rank. */
  Result run(long bytes, int warmUps, int iterations, boolean checks) {
    int ranks = world.size();
    int unit = type.packingUnit();
    long count = bytes / collective.shares(ranks) / type.byteSize(unit) * unit;
    try (Tensor input = Tensor.zeros(type, device(), count * collective.inputShares(ranks));
        Tensor output = Tensor.zeros(type, device(), count * collective.outputShares(ranks))) {
      BenchOracle oracle = new BenchOracle(type, reduction, ranks);
      int rank = world.rank();
      fill(valuesOf(input), collective.reduces() ? oracle.input(rank) : BenchOracle.bytes(rank));
      Runnable call = collective.bind(world, input, output, reduction, root);
      Floors floors = device().isCuda() ? floors(input, output, warmUps, iterations) : null;
      LongSummaryStatistics times = time(call, warmUps, iterations);
      long wrong = 0;
      if (checks) {
        fill(output.view(DataType.UINT8), new double[] {0x55});
        call.run();
        wrong = collective.writesOn(rank, root) ? countWrong(oracle, valuesOf(output)) : 0;
      }
      return new Result(
          Math.max(input.byteSize(), output.byteSize()),
          count,
          mean(times),
          Arrays.stream(world.allGather(times.getMin())).min().orElseThrow() / 1e3,
          Arrays.stream(world.allGather(times.getMax())).max().orElseThrow() / 1e3,
          sumOverRanks(wrong),
          floors);
    }
  }

  private Floors floors(Tensor input, Tensor output, int warmUps, int iterations) {
    Tensor larger = input.count() > output.count() ? input : output;
    try (Tensor spare = Tensor.zeros(type, device(), larger.count());
        Tensor one = Tensor.zeros(DataType.FLOAT32, device(), 1);
        Tensor half = Tensor.zeros(DataType.FLOAT16, device(), 1)) {
      return new Floors(
          mean(time(() -> spare.copyFrom(larger), warmUps, iterations)),
          mean(time(() -> half.copyFrom(one), warmUps, iterations)));
    }
  }

  private double mean(LongSummaryStatistics times) {
    return sumOverRanks(times.getSum()) / 1e3 / times.getCount() / world.size();
  }

  private LongSummaryStatistics time(Runnable call, int warmUps, int iterations) {
    time(call, warmUps);
    world.barrier();
    return time(call, iterations);
  }

  private LongSummaryStatistics time(Runnable call, int iterations) {
    LongSummaryStatistics times = new LongSummaryStatistics();
    long start = System.nanoTime();
    if (stream != null) {
      for (int i = 0; i < iterations; i++) {
        call.run();
      }
      // The whole device may hold a peer's next call, which waits for this thread.
      stream.synchronize();
      // Ranks that share a GPU are done only when all are.
      world.barrier();
      times.accept((System.nanoTime() - start) / Math.max(iterations, 1));
      return times;
    }
    for (int i = 0; i < iterations; i++) {
      call.run();
      long end = System.nanoTime();
      times.accept(end - start);
      start = end;
    }
    return times;
  }

  private long sumOverRanks(long value) {
    return Arrays.stream(world.allGather(value)).sum();
  }

  /** The tensor as the real numbers that the oracle speaks of. */
  private Tensor valuesOf(Tensor tensor) {
    return tensor.view(collective.reduces() ? type.part() : DataType.UINT8);
  }

  private long countWrong(BenchOracle oracle, Tensor output) {
    int ranks = world.size();
    int shares = collective.outputShares(ranks);
    long length = output.count() / shares;
    // Where an input is cut up, this rank's output comes from its own share of it.
    long start = collective.inputShares(ranks) == 1 ? 0 : world.rank() * length;
    if (collective.reduces()) {
      return countWrong(output, oracle.result(), start, oracle.tolerance());
    }
    long wrong = 0;
    for (int share = 0; share < shares; share++) {
      double[] period = BenchOracle.bytes(collective.sourceOf(share, world.rank(), ranks, root));
      wrong += countWrong(output.slice(share * length, (share + 1) * length), period, start, 0);
    }
    return wrong;
  }

  /** Counts the values that differ from {@code period}, repeated and read from {@code start}. */
  static long countWrong(Tensor actual, double[] period, long start, double tolerance) {
    long wrong = 0;
    int phase = (int) (start % period.length);
    for (long at = 0; at < actual.count(); at += CHECKED_AT_ONCE) {
      Tensor piece = actual.slice(at, Math.min(at + CHECKED_AT_ONCE, actual.count()));
      for (double value : piece.toDoubleArray()) {
        wrong += Math.abs(value - period[phase]) <= tolerance ? 0 : 1;
        phase = phase + 1 == period.length ? 0 : phase + 1;
      }
    }
    return wrong;
  }

  private static void fill(Tensor tensor, double[] period) {
    int first = (int) Math.min(period.length, tensor.count());
    tensor.slice(0, first).copyFrom(Arrays.copyOf(period, first));
    for (long done = first; done < tensor.count(); done *= 2) {
      long more = Math.min(done, tensor.count() - done);
      tensor.slice(done, done + more).copyFrom(tensor.slice(0, more));
    }
  }
}
