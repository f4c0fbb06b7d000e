package org.narrowcast.cli.options;

import picocli.CommandLine.Option;

/** The mixin of the commands that reduce. */
public final class AccumulatorOption {
  @Option(
      names = "--accumulate",
      paramLabel = "A",
      completionCandidates = Names.Accumulators.class,
      description = {
        "Where the running result is kept: ${COMPLETION-CANDIDATES} or another type.",
        "Default: wide, which is float32 for narrower floats. auto is the inputs' own type."
      })
  private Accumulator accumulator = Accumulator.WIDE;

  /** Returns the value of --accumulate. */
  public Accumulator get() {
    return accumulator;
  }
}
