package org.narrowcast.cli.options;

import org.jspecify.annotations.Nullable;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Rounding;
import org.narrowcast.cli.pieces.Format;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The mixin that sets the rule for every rounding of a command. */
public final class CastOptions {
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
  private @Nullable Long seed;

  /** Refuses a rule that would be ignored, such as one that the format cannot follow. */
  public void check(@Nullable Format format) {
    if (seed != null && rounding != Rounding.STOCHASTIC) {
      throw refusal("--seed is for --rounding stochastic");
    }
    if (format == null) {
      return;
    }
    if (format.isScaled()) {
      requireRule(Rounding.NEAREST_EVEN, format + " always rounds to nearest-even and saturates");
    } else if (format.codeType().kind() == DataType.Kind.INTEGER) {
      requireRule(Rounding.TOWARD_ZERO, "a cast to " + format + " always truncates and saturates");
    }
  }

  private void requireRule(Rounding only, String fact) {
    if ((rounding != null && rounding != only) || overflow == Overflow.NON_FINITE) {
      throw refusal(fact + "; drop --rounding and --overflow");
    }
  }

  private ParameterException refusal(String message) {
    return new ParameterException(command.commandLine(), message);
  }

  /** Returns the rules as the library takes them. */
  public Cast cast() {
    Cast cast = Cast.DEFAULT;
    if (rounding != null) {
      cast = cast.rounding(rounding);
    }
    if (overflow != null) {
      cast = cast.overflow(overflow);
    }
    return seed == null ? cast : cast.seed(seed);
  }

  /** The rule for a rank's own input: with the same noise, the ranks' errors would add up. */
  public Cast castOfRank(int rank) {
    Cast cast = cast();
    return rounding == Rounding.STOCHASTIC ? cast.seed(cast.seed() + 1 + rank) : cast;
  }
}
