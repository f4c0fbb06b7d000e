package org.narrowcast.cli.launch;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.IModelTransformer;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Starts a user's program with {@link Ranks}. */
@Command(
    name = "run",
    header = "Starts copies of a program as the ranks of one communicator.",
    description = {
      "Each copy joins with Communicator.fromEnvironment(). They share stdout and stderr, and rank"
          + " 0 gets stdin. If one fails, the others are stopped."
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

  @Parameters(arity = "1..*", paramLabel = "COMMAND", description = "The program and arguments.")
  private List<String> command;

  @Override
  public Integer call() throws IOException, InterruptedException {
    Ranks.run(count, command);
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
