package org.narrowcast.benchmarks;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.narrowcast.Device;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * One turn of a workload: a batch of calls, which JMH times as a single shot. It runs in this JVM,
 * where the inputs are ready and the code is compiled, so that turns can be short and many.
 */
@State(Scope.Benchmark)
public class Turn {
  private record Plan(Workload workload, Device device, int calls) {}

  private static Plan next = new Plan(new Workload(() -> {}), Device.CPU, 0);

  private final Plan plan = next;
  private final Runnable call = plan.workload().call();

  /** Returns the seconds of one call. */
  static double time(Workload workload, Device device, int calls) throws RunnerException {
    next = new Plan(workload, device, calls);
    String method = workload.restore() != null ? "restored" : device.isCuda() ? "queued" : "direct";
    double nanoseconds =
        new Runner(
                new OptionsBuilder()
                    .include(Pattern.quote(Turn.class.getName() + "." + method))
                    .mode(Mode.SingleShotTime)
                    .timeUnit(TimeUnit.NANOSECONDS)
                    .forks(0)
                    // JMH starts a thread, and a thread's first call costs more than a short one.
                    .warmupIterations(calls < 8 ? 0 : 1)
                    .warmupBatchSize(1)
                    .measurementIterations(1)
                    .measurementBatchSize(method.equals("queued") ? 1 : calls)
                    .shouldFailOnError(true)
                    .verbosity(VerboseMode.SILENT)
                    .build())
            .runSingle()
            .getPrimaryResult()
            .getScore();
    return nanoseconds / 1e9 / calls;
  }

  /** For the CPU. */
  @Benchmark
  public void direct() {
    call.run();
  }

  /** For a GPU: the whole batch to one wait, so that the card is never idle. */
  @Benchmark
  public void queued() {
    for (int i = 0; i < plan.calls(); i++) {
      call.run();
    }
    plan.device().synchronize();
  }

  /** For work that changes its input. */
  @Benchmark
  public void restored(Restored unused) {
    call.run();
    plan.device().synchronize();
  }

  /** Restores the input before each call, off the clock. */
  @State(Scope.Benchmark)
  public static class Restored {
    /** Called by JMH. */
    @Setup(Level.Invocation)
    public void restore() {
      requireNonNull(next.workload().restore()).run();
      next.device().synchronize();
    }
  }
}
