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
        "By default a sum or an average is the true one, rounded once. wide is float32 for narrower floats, and auto is the inputs' own type."
      })
  private Accumulator accumulator = Accumulator.DEFAULT;

  /** Returns the value of --accumulate. */
  public Accumulator get() {
    return accumulator;
  }
}
