package org.narrowcast.cli;

import org.jspecify.annotations.Nullable;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Transport;
import picocli.CommandLine.Option;

/** The mixin of the commands that open a communicator. */
final class CommunicatorOptions {
  @Option(
      names = "--transport",
      paramLabel = "T",
      completionCandidates = Names.Transports.class,
      description = "One of ${COMPLETION-CANDIDATES}. Default: shared memory on one host.")
  private Transport transport = Transport.AUTO;

  @Option(
      names = "--algorithm",
      paramLabel = "A",
      description = "Force an algorithm, such as allpairs or rsag. Default: chosen by size.")
  private @Nullable String algorithm;

  Communicator.Builder configure(Communicator.Builder builder) {
    builder.transport(transport);
    return algorithm == null ? builder : builder.algorithm(algorithm);
  }
}
