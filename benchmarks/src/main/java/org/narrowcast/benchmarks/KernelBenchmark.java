package org.narrowcast.benchmarks;

import org.narrowcast.Device;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Times one {@link Workload}. */
@State(Scope.Benchmark)
public class KernelBenchmark {
  private static final int QUEUED = 10;

  @Param("copy")
  public String work;

  @Param("cpu")
  public String device;

  @Param("67108864")
  public int count;

  private Device target;
  private Workload workload;

  /** Allocates and fills the tensors. */
  @Setup
  public void prepare() {
    target = Device.parse(device);
    workload = new Workload(work, target, count);
  }

  /** Frees the tensors. */
  @TearDown
  public void release() {
    workload.close();
  }

  /** For the CPU. */
  @Benchmark
  public void direct() {
    workload.action.run();
  }

  /** For a GPU: several launches to one wait, so that the card is never idle for long. */
  @Benchmark
  @OperationsPerInvocation(QUEUED)
  public void queued() {
    for (int i = 0; i < QUEUED; i++) {
      workload.action.run();
    }
    target.synchronize();
  }
}
