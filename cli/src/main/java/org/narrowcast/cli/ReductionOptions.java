package org.narrowcast.cli;

import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The mixin that {@code reduce} and {@code allreduce} share. */
final class ReductionOptions {
  @Parameters(
      arity = "1..*",
      paramLabel = "IN",
      description = "The inputs, in the order of the fold: each " + InputOptions.FILES + ".")
  List<Path> inputs;

  @Option(
      names = "--out",
      required = true,
      paramLabel = "FILE",
      converter = OutputOptions.Target.class,
      description = "Write " + OutputOptions.FILES + ". It may be one of the inputs.")
  Path out;

  @Option(
      names = "--op",
      paramLabel = "OP",
      completionCandidates = Names.Operators.class,
      description = "One of ${COMPLETION-CANDIDATES}. Default: sum.")
  Operator operator = Operator.SUM;

  @Option(
      names = "--accumulate",
      paramLabel = "A",
      completionCandidates = Names.Accumulators.class,
      description = {
        "Where the running result is kept: ${COMPLETION-CANDIDATES} or another type.",
        "Default: wide, which is float32 for narrower floats. auto is the inputs' own type."
      })
  Accumulator accumulator = Accumulator.WIDE;

  @Option(
      names = "--to",
      paramLabel = "FORMAT",
      completionCandidates = Names.Formats.class,
      description = {OutputOptions.FORMATS, "Default: the inputs' type."})
  @Nullable Format to;

  @Mixin InputOptions input;
  @Mixin Selection selection;
  @Mixin OutputOptions output;
  @Mixin CastOptions casts;
  @Mixin DeviceOption device;

  /** A checkpoint's step counters must not stop a float accumulator from being named. */
  Reduction reductionOf(DataType type, boolean amongFloats) {
    Reduction reduction = Reduction.of(operator);
    Reduction asked = accumulator.applyTo(reduction);
    boolean bystander = amongFloats && !Kinds.isFloating(type);
    return bystander && !asked.supports(type, device.get()) ? reduction.wide() : asked;
  }

  /** The format of a result that would otherwise have the format {@code usual}. */
  Format resultFormat(Source first, Format usual, Plan plan) {
    if (to == null) {
      return usual;
    }
    String reason = reasonToKeep(first, to);
    if (reason != null) {
      plan.noteKept(first.entry().name(), reason);
    }
    return reason == null ? to : usual;
  }

  @Nullable String reasonToKeep(Source source, Format format) {
    boolean asked = selection.singlesOut(source.file(), source.entry().name());
    return output.reasonToKeep(source.type(), source.entry(), format, asked);
  }
}
