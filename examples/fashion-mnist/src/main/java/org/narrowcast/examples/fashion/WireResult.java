package org.narrowcast.examples.fashion;

import java.util.List;
import java.util.stream.IntStream;
import org.narrowcast.Quantization;

/** One wire's runs, one for each seed. */
record WireResult(Quantization wire, List<Outcome> runs) {
  double accuracy() {
    return runs.stream().mapToDouble(Outcome::accuracy).average().orElseThrow();
  }

  double megabytesSent() {
    return runs.get(0).bytesSent() / 1e6;
  }

  /** Returns each epoch's loss, averaged over the seeds. */
  double[] losses() {
    return IntStream.range(0, runs.get(0).losses().size()).mapToDouble(this::lossIn).toArray();
  }

  private double lossIn(int epoch) {
    return runs.stream().mapToDouble(run -> run.losses().get(epoch)).average().orElseThrow();
  }
}
