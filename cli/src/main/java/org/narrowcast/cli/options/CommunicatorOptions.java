package org.narrowcast.cli.options;

import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Quantization;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;
import org.narrowcast.collective.Transport;
import picocli.CommandLine.Option;

/** The mixin of the commands that open a communicator. */
public final class CommunicatorOptions {
  @Option(
      names = "--wire",
      paramLabel = "SCHEME",
      completionCandidates = Names.Wires.class,
      description = "Add floats in float32, and send them as ${COMPLETION-CANDIDATES} or the like.")
  private @Nullable Quantization wire;

  @Option(
      names = "--transport",
      paramLabel = "T",
      completionCandidates = Names.Transports.class,
      description = "One of ${COMPLETION-CANDIDATES}. Default: shared memory on one host.")
  private Transport transport = Transport.AUTO;

  @Option(
      names = "--algorithm",
      paramLabel = "A",
      description = "Force an algorithm, such as tree or rsag. Default: chosen by size and hosts.")
  private @Nullable String algorithm;

  /** Sets the transport and the algorithm. */
  public Communicator.Builder configure(Communicator.Builder builder) {
    builder.transport(transport);
    return algorithm == null ? builder : builder.algorithm(algorithm);
  }

  /** Returns the value of --wire, if it was given. */
  public @Nullable Quantization wire() {
    return wire;
  }

  /**
   * Runs {@code calls} in a world of one, so that a mistake is reported once and not by each rank.
   */
  public void rehearse(Rehearsal calls) throws IOException {
    try (Rendezvous meeting = Rendezvous.create();
        Communicator alone = configure(Communicator.builder(meeting).rank(0, 1)).open()) {
      calls.run(alone);
    }
  }

  /** The calls that the ranks will make, on little or no data. */
  public interface Rehearsal {
    /** Makes them in a world of one. */
    void run(Communicator alone) throws IOException;
  }
}
