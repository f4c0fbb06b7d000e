package org.narrowcast.cli.write;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.cli.launch.Ranks;
import org.narrowcast.cli.launch.SelfLaunch;
import org.narrowcast.cli.options.CommunicatorOptions;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.cli.text.Progress;
import org.narrowcast.cli.text.Sizes;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;
import org.narrowcast.collective.Communicator;
import org.narrowcast.io.TensorFileWriter;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/**
 * Checks everything once, and then runs itself again as each rank. Every rank makes the same plan
 * and so the same calls; rank 0 also writes the file and the report.
 */
@Command(
    name = "allreduce",
    header = "Combines files with one process for each, and reports the bytes sent and the error.",
    description =
        "Tensors are matched by name, and must agree in type and shape. Only those that are picked"
            + " are written.",
    footer = {
      "  narrowcast allreduce rank-*.safetensors --type e4m3b15 --op avg --out avg.safetensors",
      "  narrowcast allreduce rank-*.safetensors --wire int8/128 --transport tcp --out sum.npz"
    })
public final class AllReduceCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Option(
      names = "--type",
      paramLabel = "TYPE",
      completionCandidates = Names.Types.class,
      description = "Cast each float input to this type first, such as e4m3b15, e4m3fn or bf16.")
  private @Nullable DataType type;

  @Mixin private ReductionOptions options;
  @Mixin private CommunicatorOptions communicator;
  @Mixin private SelfLaunch launch;

  private final List<Exchange> exchanges = new ArrayList<>();
  private final Wraps wraps = new Wraps();

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (type != null && communicator.wire() != null) {
      throw new ParameterException(spec.commandLine(), "give --type or --wire, not both");
    }
    if (options.inputs.size() > Ranks.MOST) {
      throw new ParameterException(
          spec.commandLine(), options.inputs.size() + " ranks are over the limit of " + Ranks.MOST);
    }
    options.casts.check(options.to);
    PrintWriter warnings =
        launch.isRank() ? new PrintWriter(Writer.nullWriter()) : spec.commandLine().getErr();
    try (Operands operands = Operands.open(options, warnings)) {
      if (launch.isRank()) {
        runRank(operands);
        return ExitCode.OK;
      }
      communicator.rehearse(alone -> rehearse(operands, alone));
    }
    launch.runRanks(options.inputs.size());
    return ExitCode.OK;
  }

  private void rehearse(Operands operands, Communicator alone) throws IOException {
    try (Scratch scratch = new Scratch(options.device.get())) {
      Plan plan = plan(operands, alone);
      for (Exchange exchange : exchanges) {
        exchange.rehearse(scratch);
      }
      plan.createWriter().close();
    }
  }

  private void runRank(Operands operands) throws IOException {
    try (Communicator world = communicator.configure(Communicator.builder()).open()) {
      Plan plan = plan(operands, world);
      if (world.rank() != 0) {
        plan.discard(new Workers(1, options.device.get(), null));
        Totals.of(plan, world);
        return;
      }
      PrintWriter err = spec.commandLine().getErr();
      try (TensorFileWriter writer = plan.createWriter()) {
        plan.write(writer, new Workers(1, options.device.get(), Progress.ifTerminal(err)));
        Totals totals = Totals.of(plan, world);
        writer.commit();
        report(plan, totals, world).print(spec.commandLine().getOut());
      }
    }
  }

  private Plan plan(Operands operands, Communicator world) throws IOException {
    Plan plan = Plan.start(operands.first(), options.out);
    boolean hasFloats = operands.hasFloats();
    for (Operands.Group group : operands.groups()) {
      Source first = group.first();
      Quantization wire = Kinds.isReal(first.type()) ? communicator.wire() : null;
      DataType cast = typeToCastTo(first);
      DataType sent = wire != null ? DataType.FLOAT32 : cast == null ? first.type() : cast;
      Reduction reduction = options.reductionOf(sent, hasFloats);
      group.check(reduction, sent, options.device.get());
      Format format =
          options.resultFormat(
              first, cast == null ? first.format() : Format.of(cast), plan, hasFloats);
      Exchange exchange =
          new Exchange(
              world,
              group,
              wire != null ? reduction.wire(wire) : reduction,
              sent,
              wire != null ? DataType.FLOAT32 : format.valueType(),
              options.casts,
              wraps);
      exchanges.add(exchange);
      plan.compute(new Output(first.entry(), exchange, format, options.casts.cast()));
    }
    return plan;
  }

  /** As in a conversion, integers and complex values are not made real floats unasked. */
  private @Nullable DataType typeToCastTo(Source source) {
    return type != null && options.reasonToKeep(source, Format.of(type)) == null ? type : null;
  }

  /** Counts that are summed over the ranks. */
  private record Totals(long bytesSent, Loss inputLoss) {
    static Totals of(Plan plan, Communicator world) {
      long sent = world.statistics().bytesSent();
      Loss loss = plan.outputs().stream().map(Output::inputLoss).reduce(Loss.NONE, Loss::plus);
      return new Totals(sum(sent, world), loss.map(count -> sum(count, world)));
    }

    private static long sum(long count, Communicator world) {
      return Arrays.stream(world.allGather(count)).sum();
    }
  }

  private Table report(Plan plan, Totals totals, Communicator world) {
    String path = world.sharedMemoryPeers() == world.size() - 1 ? "shared memory" : "TCP";
    Quantization wire = communicator.wire();
    String form = wire != null ? " over a wire of " + wire : type != null ? " of " + type : "";
    Table table =
        new Table("ll")
            .row(
                "ranks",
                world.size() + (world.size() == 1 ? " process" : " processes, over " + path))
            .row("code path", options.device.get() + ": " + options.device.get().describe())
            .row("reduction", options.describe(form))
            .row(
                "bytes sent",
                Text.format(
                    "%,d in all, %s a rank",
                    totals.bytesSent(), Sizes.format(totals.bytesSent() / world.size())));
    if (type != null) {
      table.row("inputs", totals.inputLoss().describe());
    }
    wraps.addTo(PlanReport.addTo(table, plan));
    Deviation error = plan.deviation();
    if (error.compared() > 0) {
      table.row(
          "error",
          Text.format(
              "%s relative RMS, %s mean, %s at most, against the float64 %s",
              Text.percent(error.relativeRms()),
              Text.number(error.meanAbsolute()),
              Text.number(error.worst()),
              options.operator == Reduction.Operator.AVG ? "average" : options.operator));
    }
    return table;
  }
}
