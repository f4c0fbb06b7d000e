package org.narrowcast.cli.launch;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.IModelTransformer;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Starts a user's program with {@link Ranks}. */
@Command(
    name = "run",
    header = "Starts copies of a program as the ranks of one communicator.",
    description = {
      "Each copy joins with Communicator.fromEnvironment(). They share stdout and stderr, and rank"
          + " 0 gets stdin. If one fails, the others are stopped, unless --min-ranks allows it."
    },
    modelTransformer = RunCommand.CommandEndsOptions.class,
    footer = {"  narrowcast run -np 4 -- java -cp app.jar Train"})
public final class RunCommand implements Callable<Integer> {
  @Option(
      names = {"-np", "-n", "--ranks"},
      required = true,
      paramLabel = "N",
      converter = RankCount.class,
      description = "How many copies to start.")
  private int count;

  @Option(
      names = "--min-ranks",
      paramLabel = "N",
      converter = RankCount.class,
      description =
          "Lets the rest live when copies fail, as long as N are left. They go on with"
              + " Communicator.shrink(). By default, none may fail.")
  private @Nullable Integer least;

  @Spec private CommandSpec spec;

  @Parameters(arity = "1..*", paramLabel = "COMMAND", description = "The program and arguments.")
  private List<String> command;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (least != null && least > count) {
      throw new ParameterException(
          spec.commandLine(), "--min-ranks is " + least + ", but -np starts only " + count);
    }
    PrintWriter errors = spec.commandLine().getErr();
    Ranks.run(
        count,
        command,
        least == null ? count : least,
        loss -> {
          errors.println("narrowcast: " + loss);
          errors.flush();
        });
    return ExitCode.OK;
  }

  /** Leaves the program's own options to it, with or without {@code --}. */
  static final class CommandEndsOptions implements IModelTransformer {
    @Override
    public CommandSpec transform(CommandSpec spec) {
      spec.parser().stopAtPositional(true);
      return spec;
    }
  }
}
