package org.narrowcast.cli;

import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.cli.options.Accumulator;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
    name = "info",
    description = "Shows this machine's devices, and what each number type supports.",
    footer = {"  narrowcast info", "  narrowcast info --names"})
final class InfoCommand implements Runnable {
  @Spec private CommandSpec spec;

  @Option(names = "--names", description = "List every spelling of each type instead.")
  private boolean names;

  @Override
  public void run() {
    PrintWriter out = spec.commandLine().getOut();
    if (names) {
      Table table = new Table("ll");
      for (DataType type : DataType.values()) {
        table.row(type, String.join(", ", type.names()));
      }
      table.print(out);
      return;
    }
    out.println(Main.Version.text());
    devices().print(out);
    out.println();
    support().print(out);
    out.println();
    out.println("bitwise-* and logical-* stand for and, or and xor.");
    out.println("The accumulators are those of a sum; default, auto and wide go with everything.");
    out.println("Scaled formats: TYPE/tensor, TYPE/row, TYPE/N and TYPE/RxC for the 8-bit floats");
    out.println("and int8; mxfp8, mxfp8-ocp, mxfp6-e2m3, mxfp6-e3m2, mxfp4 and nvfp4.");
  }

  private static Table devices() {
    Table table = new Table("ll").row(Device.CPU, Device.CPU.describe());
    for (int i = 0; i < Device.cudaCount(); i++) {
      table.row(Device.cuda(i), Device.cuda(i).describe());
    }
    if (Device.cudaCount() == 0) {
      table.row("cuda", "none");
    }
    return table;
  }

  private static Table support() {
    Table table =
        new Table("lrrrlll")
            .row("type", "bits", "smallest", "largest", "reduces on", "operators", "accumulators");
    for (DataType type : DataType.values()) {
      List<Operator> operators = operators(type, Device.CPU);
      boolean real = type.kind() == DataType.Kind.REAL && type.bits() <= Double.SIZE;
      String where = operators(type, Device.cuda(0)).isEmpty() ? "cpu" : "cpu cuda";
      table.row(
          type,
          type.bits(),
          real ? Text.number(type.smallestPositive()) : "",
          real ? Text.number(type.largest()) : "",
          operators.isEmpty() ? "-" : where,
          abbreviate(operators),
          accumulators(type));
    }
    return table;
  }

  private static List<Operator> operators(DataType type, Device device) {
    return Arrays.stream(Operator.values())
        .filter(operator -> Reduction.of(operator).supports(type, device))
        .toList();
  }

  private static String abbreviate(List<Operator> operators) {
    String all = operators.stream().map(Names::of).collect(Collectors.joining(" "));
    return all.replaceAll("(\\w+)-and \\1-or \\1-xor", "$1-*");
  }

  private static String accumulators(DataType type) {
    List<String> accepted = new ArrayList<>();
    Stream.concat(
            Arrays.stream(DataType.values()).filter(other -> other != type).map(Accumulator::of),
            Stream.of(Accumulator.EXACT))
        .filter(accumulator -> accumulator.applyTo(Reduction.sum()).supports(type, Device.CPU))
        .forEach(accumulator -> accepted.add(accumulator.name()));
    return String.join(" ", accepted);
  }
}
