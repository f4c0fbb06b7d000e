package org.narrowcast.benchmarks;

import java.nio.file.Path;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/**
 * One rank that times {@code allreduce TYPE [wide|WIRE]} or {@code broadcast TYPE}. It has the loop
 * of {@code peers/allreduce.cc} and not JMH, whose threads would take the other ranks' cores.
 */
public final class AllReduceServer {
  private AllReduceServer() {}

  /** Takes the harness's socket. */
  public static void main(String[] arguments) throws Exception {
    try (Communicator world = Communicator.fromEnvironment()) {
      Server.serve(Path.of(arguments[0]), "", (job, inputs) -> prepare(world, job, inputs));
    }
  }

  private static Server.Prepared prepare(Communicator world, Job job, Inputs inputs) {
    Tensor input = inputs.input(job.type(1), world.rank());
    Tensor output = inputs.output(job.type(1));
    String option = job.words().size() > 2 ? job.word(2) : "default";
    Reduction sum =
        option.equals("default") || option.equals("wide")
            ? Workloads.sumIn(option)
            : Reduction.sum().wire(Quantization.parse(option));
    Runnable call =
        job.word(0).equals("broadcast")
            ? () -> world.broadcast(input, 0)
            : () -> world.allReduce(input, output, sum);
    return (quantity, calls) -> {
      repeat(call, calls / 8); // The ranks have slept since their last turn.
      world.barrier();
      long start = System.nanoTime();
      repeat(call, calls);
      return (System.nanoTime() - start) / 1e9 / calls;
    };
  }

  private static void repeat(Runnable call, int calls) {
    for (int i = 0; i < calls; i++) {
      call.run();
    }
  }
}
