package org.narrowcast.cli.bench;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.cli.launch.RankCount;
import org.narrowcast.cli.launch.SelfLaunch;
import org.narrowcast.cli.launch.ThreadRanks;
import org.narrowcast.cli.options.AccumulatorOption;
import org.narrowcast.cli.options.CommunicatorOptions;
import org.narrowcast.cli.options.DeviceOption;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.text.Text;
import org.narrowcast.collective.Communicator;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Checks the options, starts the ranks if asked to, and runs a trial at each size. */
@Command(
    name = "bench",
    header = "Times a collective over a range of sizes, and checks its results.",
    description = {
      "The flags and columns are those of nccl-tests. size is the larger buffer's bytes; time is"
          + " the mean of a call over all ranks, between its min and max; algbw is size / time, and"
          + " busbw scales that to what each rank's link must carry. Without -np, this process is"
          + " one rank of its launcher's job. On a GPU the calls are queued back to back, and min and"
          + " max are the ranks' means; copy and launch are the times of a plain copy of the size"
          + " and of a one-element kernel, queued alike by all ranks. --device cuda puts rank r on GPU r modulo"
          + " their count, and cuda:N puts all on one."
    },
    footer = {
      "  narrowcast bench allreduce -np 4 -b 8 -e 64M -d e4m3b15",
      "  narrowcast bench allreduce -np 2 -b 1M -e 64M --wire int8/128 --transport tcp --json",
      "  narrowcast bench allreduce -np 8 --threads --device cuda -b 4K -e 256M -d e4m3b15",
      "  mpirun -np 4 narrowcast bench allreduce -b 2M -e 2M -f 2 -d fp16 -o sum -w 5 -n 20"
    })
public final class BenchCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(
      paramLabel = "COLLECTIVE",
      converter = BenchCollective.Parser.class,
      description =
          "allreduce, reduce, reducescatter, allgather, broadcast, gather, scatter, alltoall,"
              + " sendrecv or barrier.")
  private BenchCollective collective;

  @Option(
      names = {"-np", "--ranks"},
      paramLabel = "N",
      converter = RankCount.class,
      description = "Start N ranks on this host.")
  private int ranks;

  @Option(
      names = "--threads",
      description = "Make those ranks threads of one process; on a GPU, each has a stream.")
  private boolean asThreads;

  @Mixin private SizeSweep sweep;

  @Option(
      names = {"-d", "--datatype"},
      paramLabel = "TYPE",
      completionCandidates = Names.Types.class,
      description = "Any name that 'narrowcast info --names' lists. Default: float32.")
  private DataType type = DataType.FLOAT32;

  @Option(
      names = {"-o", "--op"},
      paramLabel = "OP",
      completionCandidates = Names.Operators.class,
      description = "One of ${COMPLETION-CANDIDATES}. Default: sum, and logical-or for bool.")
  private @Nullable Operator operator;

  @Option(
      names = {"-r", "--root"},
      paramLabel = "RANK",
      description = "Default: 0.")
  private int root;

  @Option(
      names = {"-w", "--warmup_iters"},
      paramLabel = "N",
      description = "Untimed calls at each size. Default: 5.")
  private int warmUps = 5;

  @Option(
      names = {"-n", "--iters"},
      paramLabel = "N",
      description = "Timed calls at each size. Default: 20.")
  private int iterations = 20;

  @Option(
      names = {"-c", "--check"},
      paramLabel = "0|1",
      description = "Whether to check each size's result. Default: 1.")
  private int checks = 1;

  @Option(names = "--json", description = "Print one JSON object instead of a table.")
  private boolean json;

  @Mixin private AccumulatorOption accumulator;
  @Mixin private CommunicatorOptions communicator;
  @Mixin private DeviceOption device;
  @Mixin private SelfLaunch launch;

  @Override
  public Integer call() throws IOException, InterruptedException {
    List<Long> sizes = collective == BenchCollective.BARRIER ? List.of(0L) : sweep.sizes();
    Reduction reduction = reduction();
    require(warmUps >= 0, "-w is " + warmUps + ", but cannot be negative");
    require(iterations >= 1, "-n is " + iterations + ", but must be at least 1");
    require(!asThreads || ranks != 0, "--threads needs -np N");
    if (ranks == 0 || launch.isRank()) {
      runRank(Communicator.builder(), reduction, sizes);
      return ExitCode.OK;
    }
    requireRoot(ranks);
    if (!device.get().isCuda()) {
      communicator.rehearse(
          alone -> new BenchTrial(alone, collective, type, reduction, 0, null).run(0, 0, 1, false));
    }
    if (asThreads) {
      ThreadRanks.run(ranks, builder -> runRank(builder, reduction, sizes));
    } else {
      launch.runRanks(ranks);
    }
    return ExitCode.OK;
  }

  private void runRank(Communicator.Builder builder, Reduction reduction, List<Long> sizes) {
    try (Communicator world = communicator.configure(builder).open()) {
      requireRoot(world.size());
      if (world.size() == 1 && ranks == 0) {
        spec.commandLine().getErr().println("narrowcast: this is one rank alone; add -np N.");
      }
      Device where = device.of(world.rank());
      try (CudaStream stream = where.isCuda() ? CudaStream.create(where) : null;
          CudaStream.Scope unused = stream == null ? null : stream.use()) {
        measure(new BenchTrial(world, collective, type, reduction, root, stream), sizes);
      }
    }
  }

  private void measure(BenchTrial trial, List<Long> sizes) {
    boolean prints = trial.world().rank() == 0;
    PrintWriter out = prints ? spec.commandLine().getOut() : new PrintWriter(Writer.nullWriter());
    BenchReport report = new BenchReport(out, trial, json);
    trial.warmUpJvm();
    report.begin(accumulator.get(), warmUps, iterations);
    long wrong = 0;
    for (long size : sizes) {
      BenchTrial.Result result = trial.run(size, warmUps, iterations, checks != 0);
      report.add(result, checks != 0);
      wrong += result.wrong();
    }
    report.end();
    if (wrong != 0 && prints) {
      throw new IllegalStateException(Text.count(wrong, "value") + " came out wrong");
    }
  }

  private Reduction reduction() {
    Operator usual = type == DataType.BOOL ? Operator.LOGICAL_OR : Operator.SUM;
    Reduction reduction =
        accumulator.get().applyTo(Reduction.of(operator == null ? usual : operator));
    if (collective.reduces()) {
      reduction.check(type, device.get());
    }
    Quantization wire = communicator.wire();
    if (wire == null) {
      return reduction;
    }
    require(collective.reduces(), "--wire is for reductions, not for " + Names.of(collective));
    require(type == DataType.FLOAT32, "--wire compresses float32 data, not " + type);
    return reduction.wire(wire);
  }

  private void requireRoot(int size) {
    require(root >= 0 && root < size, "-r is " + root + ", but the ranks are 0 to " + (size - 1));
  }

  private void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new ParameterException(spec.commandLine(), otherwise);
    }
  }
}
