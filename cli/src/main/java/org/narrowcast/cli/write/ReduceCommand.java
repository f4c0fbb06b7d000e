package org.narrowcast.cli.write;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.Callable;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.pieces.Piece;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.pieces.Values;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** Folds the files in this process, a piece of each at a time. */
@Command(
    name = "reduce",
    description = {
      "Combines the tensors of several files, element by element.",
      "Tensors are matched by name, and must agree in type and shape. Only those that are picked"
          + " are written."
    },
    footer = {
      "  narrowcast reduce step-*.safetensors --op avg --out average.safetensors",
      "  narrowcast reduce a.npy b.npy --to bf16 --out sum.safetensors"
    })
public final class ReduceCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;
  @Mixin private ReductionOptions options;

  private final Wraps wraps = new Wraps();

  @Override
  public Integer call() throws IOException {
    options.casts.check(options.to);
    PrintWriter err = spec.commandLine().getErr();
    try (Operands operands = Operands.open(options, err)) {
      Plan plan = plan(operands);
      plan.writeAndCommit(Workers.reading(operands.files(), options.device.get(), err));
      String reduction = options.describe(" of " + Text.count(options.inputs.size(), "file"));
      Table table = PlanReport.addTo(new Table("ll").row("reduction", reduction), plan);
      wraps.addTo(table).print(spec.commandLine().getOut());
    }
    return ExitCode.OK;
  }

  private Plan plan(Operands operands) throws IOException {
    Plan plan = Plan.start(operands.first(), options.out);
    boolean hasFloats = operands.hasFloats();
    for (Operands.Group group : operands.groups()) {
      Source first = group.first();
      Reduction reduction = options.reductionOf(first.type(), hasFloats);
      group.check(reduction, first.type(), options.device.get());
      Format format = options.resultFormat(first, first.format(), plan, hasFloats);
      Cast cast = options.casts.cast();
      Fold fold = new Fold(group, reduction, format.valueType(), cast, wraps);
      plan.compute(new Output(first.entry(), fold, format, cast));
    }
    return plan;
  }

  /** The reduction of one group, rounded once to {@code resultType}. */
  private record Fold(
      Operands.Group group, Reduction reduction, DataType resultType, Cast cast, Wraps wraps)
      implements Values {
    @Override
    public long grain() {
      return group.grain();
    }

    @Override
    public Sample read(Piece piece, Scratch scratch) throws IOException {
      List<Tensor> inputs = group.read(piece, scratch);
      Tensor result = scratch.takeOnDevice(resultType, piece.count());
      reduction.cast(cast.firstIndex(piece.first())).apply(inputs, result);
      Tensor reference = Reference.of(reduction.operator(), inputs, scratch);
      wraps.count(group, piece, reduction, resultType, reference, scratch);
      return new Sample(scratch.toHost(result), reference, Loss.NONE);
    }
  }
}
