package org.narrowcast.cli.write;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.options.DeviceOption;
import org.narrowcast.cli.options.InputOptions;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.cli.text.Table;
import org.narrowcast.io.ModelFolder;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Runs a {@link Conversion}, and reports it. */
@Command(
    name = "convert",
    description = {
      "Converts a file's float tensors to another type or scaled format.",
      "Scales that the input has are applied. Tensors that are not picked are copied unchanged, and"
          + " so are integer and bool ones unless --only names them in full. OUT may be IN.",
      "From a folder with a config.json to a folder, a scaled format is for linear layers only, the"
          + " other files are copied, and the config is updated, so that transformers loads it."
    },
    footer = {
      "  narrowcast convert model.safetensors half.safetensors --to bf16",
      "  narrowcast convert model/ model-fp8/ --to e4m3fn/128x128",
      "  narrowcast convert model-fp8/ restored.safetensors --to bf16",
      "  narrowcast convert model.safetensors head.npy --only lm_head.weight --to float32",
      "  narrowcast convert dump.bin dump.npy --from bf16 --to float32"
    })
public final class ConvertCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(index = "0", paramLabel = "IN", description = "Read " + InputOptions.FILES + ".")
  private Path in;

  @Parameters(
      index = "1",
      paramLabel = "OUT",
      converter = Destination.Parser.class,
      description = Destination.HELP)
  private Destination out;

  @Option(
      names = "--to",
      required = true,
      paramLabel = "FORMAT",
      completionCandidates = Names.Formats.class,
      description = Names.Formats.HELP)
  private Format to;

  @Mixin private InputOptions input;
  @Mixin private Selection selection;
  @Mixin private OutputOptions output;
  @Mixin private CastOptions casts;
  @Mixin private DeviceOption device;

  @Override
  public Integer call() throws IOException {
    casts.check(to);
    PrintWriter err = spec.commandLine().getErr();
    try (TensorFile file = input.open(in)) {
      selection.check(file, err);
      Plan plan = Plan.start(file, out);
      ModelFolder model = plan.writesFolder() ? ModelFolder.of(file).orElse(null) : null;
      new Conversion(file, model, plan, to, casts.cast(), selection, output).decide();
      Workers workers = Workers.reading(List.of(file), device.get(), err);
      if (model != null) {
        plan.writeAndCommit(model, to.scheme(), workers);
      } else {
        noteOutdatedConfig(file, plan);
        plan.writeAndCommit(workers);
      }
      PlanReport.addTo(new Table("ll"), plan).print(spec.commandLine().getOut());
    }
    return ExitCode.OK;
  }

  /** A loader that reads a file under a config that no longer describes it gets garbage. */
  private void noteOutdatedConfig(TensorFile file, Plan plan) {
    boolean changesScales =
        plan.outputs().stream()
            .anyMatch(
                result ->
                    to.isScaled() || file.tensor(result.name()).orElseThrow().stored().size() > 1);
    Path folder = plan.writesFolder() ? out.path() : out.path().resolveSibling("");
    if ((changesScales || plan.writesShards()) && Files.exists(folder.resolve("config.json"))) {
      plan.notes().add("config.json is unchanged; to update it, convert a folder to a folder");
    }
  }
}
