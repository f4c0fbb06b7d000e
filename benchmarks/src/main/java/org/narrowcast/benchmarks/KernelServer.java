package org.narrowcast.benchmarks;

import java.nio.file.Path;
import org.narrowcast.Device;

/** Measures the work of one process: casts, sums and the rest of {@link Workloads}. */
public final class KernelServer {
  private KernelServer() {}

  /** Takes the harness's socket, and the device to describe to it. */
  public static void main(String[] arguments) throws Exception {
    String path = Device.parse(arguments[1]).describe();
    String greeting = "Narrowcast on Java " + Runtime.version().feature() + ": " + path;
    Server.serve(Path.of(arguments[0]), greeting, KernelServer::prepare);
  }

  private static Server.Prepared prepare(Job job, Inputs inputs) {
    Workload workload = Workloads.of(job, inputs);
    job.device().synchronize();
    return (quantity, calls) ->
        switch (quantity) {
          case "seconds" -> Turn.time(workload, job.device(), calls);
          case "garbage" -> (double) Memory.garbage(workload.call(), calls);
          case "scratch" -> (double) Memory.scratch(workload.call());
          default -> throw new IllegalArgumentException("unknown quantity: " + quantity);
        };
  }
}
