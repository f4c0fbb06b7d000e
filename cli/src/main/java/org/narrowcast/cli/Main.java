package org.narrowcast.cli;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.Objects;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Overflow;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Rounding;
import org.narrowcast.cli.bench.BenchCommand;
import org.narrowcast.cli.inspect.InspectCommand;
import org.narrowcast.cli.launch.RunCommand;
import org.narrowcast.cli.options.Accumulator;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.options.PathArgument;
import org.narrowcast.cli.os.Terminal;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.write.AllReduceCommand;
import org.narrowcast.cli.write.ConvertCommand;
import org.narrowcast.cli.write.ReduceCommand;
import org.narrowcast.collective.Transport;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.HelpCommand;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.ScopeType;

/** The entry point: lists the commands, and says how their arguments are read. */
@Command(
    name = "narrowcast",
    description = "Keeps numbers narrow in memory and on the wire, and adds them up wide.",
    mixinStandardHelpOptions = true,
    versionProvider = Main.Version.class,
    scope = ScopeType.INHERIT,
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    footerHeading = "%nExamples:%n",
    footer = {
      "  narrowcast info",
      "  narrowcast convert --help",
    },
    subcommands = {
      InfoCommand.class,
      InspectCommand.class,
      ConvertCommand.class,
      ReduceCommand.class,
      AllReduceCommand.class,
      RunCommand.class,
      BenchCommand.class,
      NcclShimCommand.class,
      CompletionCommand.class,
      HelpCommand.class,
    })
public final class Main {
  private Main() {}

  /** Runs one command, and exits with 0, 1 for a failure or 2 for wrong usage. */
  public static void main(String[] arguments) {
    System.exit(
        commandLine()
            .setOut(writerTo(FileDescriptor.out))
            .setErr(writerTo(FileDescriptor.err))
            .execute(arguments));
  }

  /** Commands print through {@code spec.commandLine().getOut()}, so tests can capture them. */
  static CommandLine commandLine() {
    return new CommandLine(new Main())
        // A file's or a tensor's name may start with @.
        .setExpandAtFiles(false)
        .registerConverter(DataType.class, Names.converter(DataType::parse))
        .registerConverter(Quantization.class, Names.converter(Quantization::parse))
        .registerConverter(Format.class, Names.converter(Format::parse))
        .registerConverter(Device.class, Names.converter(Device::parse))
        .registerConverter(Path.class, Names.converter(PathArgument::parse))
        .registerConverter(Accumulator.class, Names.converter(Accumulator::parse))
        .registerConverter(Reduction.Operator.class, Names.converter(Names::operator))
        .registerConverter(Rounding.class, Names.converter(Rounding.class))
        .registerConverter(Overflow.class, Names.converter(Overflow.class))
        .registerConverter(Transport.class, Names.converter(Transport.class))
        .setParameterExceptionHandler(Failures::reportUsage)
        .setExecutionStrategy(Failures::execute);
  }

  private static PrintWriter writerTo(FileDescriptor descriptor) {
    return new PrintWriter(new FileOutputStream(descriptor), true, Terminal.charset());
  }

  static final class Version implements IVersionProvider {
    static String text() {
      String version = Main.class.getPackage().getImplementationVersion();
      return "narrowcast " + Objects.requireNonNullElse(version, "(not packaged)");
    }

    @Override
    public String[] getVersion() {
      return new String[] {text()};
    }
  }
}
