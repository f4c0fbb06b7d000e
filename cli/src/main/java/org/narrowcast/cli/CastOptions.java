package org.narrowcast.cli;

import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.Overflow;
import org.narrowcast.Rounding;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The mixin that sets the rule for every rounding of a command. */
final class CastOptions {
  @Spec(Spec.Target.MIXEE)
  private CommandSpec command;

  @Option(
      names = "--rounding",
      paramLabel = "MODE",
      completionCandidates = Names.Roundings.class,
      description = {
        "One of ${COMPLETION-CANDIDATES}.",
        "Default: nearest-even, but via-float16 in a cast to e4m3b15 or e4m3b15fn."
      })
  private @Nullable Rounding rounding;

  @Option(
      names = "--overflow",
      paramLabel = "RULE",
      completionCandidates = Names.Overflows.class,
      description = {
        "One of ${COMPLETION-CANDIDATES}.",
        "Default: infinity if the type has one, else saturate."
      })
  private @Nullable Overflow overflow;

  @Option(names = "--seed", paramLabel = "N", description = "Seeds stochastic rounding.")
  private long seed;

  /** Refuses a rule that the format cannot follow. */
  void check(@Nullable Format format) {
    boolean usual =
        (rounding == null || rounding == Rounding.NEAREST_EVEN) && overflow != Overflow.NON_FINITE;
    if (format != null && format.isScaled() && !usual) {
      throw new ParameterException(
          command.commandLine(),
          format + " always rounds to nearest-even and saturates; drop --rounding and --overflow");
    }
  }

  Cast cast() {
    Cast cast = Cast.DEFAULT;
    if (rounding != null) {
      cast = cast.rounding(rounding);
    }
    if (overflow != null) {
      cast = cast.overflow(overflow);
    }
    return rounding == Rounding.STOCHASTIC ? cast.seed(seed) : cast;
  }

  /** The rule for a rank's own input: with the same noise, the ranks' errors would add up. */
  Cast castOfRank(int rank) {
    return rounding == Rounding.STOCHASTIC ? cast().seed(seed + 1 + rank) : cast();
  }
}
