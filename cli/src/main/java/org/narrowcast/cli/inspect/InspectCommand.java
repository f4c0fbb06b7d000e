package org.narrowcast.cli.inspect;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.options.DeviceOption;
import org.narrowcast.cli.options.InputOptions;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.io.FileFormat;
import org.narrowcast.io.StagedFiles;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Runs an {@link Inspection}, and prints or plots it. */
@Command(
    name = "inspect",
    description = "Lists a file's tensors, and shows what other formats would do to their values.",
    footer = {
      "  narrowcast inspect model.safetensors",
      "  narrowcast inspect model.safetensors --as bf16,e4m3fn,e4m3fn/128x128,int8/row,mxfp4",
      "  narrowcast inspect model/ --only '*.weight' --as e4m3fn,e5m2 --plot ranges.svg",
      "  narrowcast inspect model.safetensors --as e4m3fn/row --json"
    })
public final class InspectCommand implements Callable<Integer> {
  private static final String PLOTTED = "bf16,fp16,e5m2,e4m3fn,e4m3b15,e4m3fn/128";

  @Spec private CommandSpec spec;

  @Parameters(paramLabel = "FILE", description = "Read " + InputOptions.FILES + ".")
  private Path in;

  @Option(
      names = "--as",
      split = ",",
      paramLabel = "FORMAT",
      completionCandidates = Names.Formats.class,
      description = {"Try these on every float tensor.", Names.Formats.HELP})
  private List<Format> formats = new ArrayList<>();

  @Option(
      names = "--plot",
      paramLabel = "FILE.svg",
      description = {
        "Draw the magnitudes against each format's range.",
        "Without --as, the formats are " + PLOTTED + "."
      })
  private @Nullable Path plot;

  @Option(names = "--json", description = "Print JSON, with each format's figures per tensor too.")
  private boolean json;

  @Mixin private InputOptions input;
  @Mixin private Selection selection;
  @Mixin private CastOptions casts;
  @Mixin private DeviceOption device;

  @Override
  public Integer call() throws IOException {
    PrintWriter out = spec.commandLine().getOut();
    PrintWriter err = spec.commandLine().getErr();
    List<Format> candidates = candidates();
    try (TensorFile file = input.open(in);
        StagedFiles staged = new StagedFiles()) {
      selection.check(file, err);
      FileChannel picture = plot == null ? null : staged.create(plotTarget(plot));
      Inspection inspection = new Inspection(file, selection, candidates, casts);
      if (!candidates.isEmpty() && inspection.floatData().isEmpty()) {
        throw new IOException(in + ": no picked tensor holds real floats to try formats on");
      }
      inspection.run(Workers.reading(List.of(file), device.get(), err));
      if (picture != null) {
        Channels.newOutputStream(picture).write(new Plot(inspection).svg().getBytes(UTF_8));
        staged.commit();
      }
      if (json) {
        InspectionJson.print(inspection, out);
      } else {
        InspectionText.print(inspection, out);
      }
    }
    return ExitCode.OK;
  }

  private List<Format> candidates() {
    formats.forEach(casts::check);
    return formats.isEmpty() && plot != null
        ? Stream.of(PLOTTED.split(",", -1)).map(Format::parse).toList()
        : formats.stream().distinct().toList();
  }

  private Path plotTarget(Path path) throws IOException {
    if (FileFormat.forPath(path) != FileFormat.HEADERLESS
        || (Files.exists(path) && Files.isSameFile(path, in))
        || path.toString().matches("(?is).*\\.(png|jpe?g|pdf)")) {
      throw new ParameterException(spec.commandLine(), "--plot writes an .svg file, not " + path);
    }
    return StagedFiles.followLink(path);
  }
}
