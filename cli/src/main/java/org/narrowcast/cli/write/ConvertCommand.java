package org.narrowcast.cli.write;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.options.DeviceOption;
import org.narrowcast.cli.options.InputOptions;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Encoder;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Listing;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.cli.text.Table;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Decides for each tensor of a file whether it is converted or copied. */
@Command(
    name = "convert",
    description = {
      "Converts a file's float tensors to another type or scaled format.",
      "Scales that the input has are applied. Tensors that are not picked are copied unchanged, and"
          + " so are integer and bool ones unless --only names them in full. OUT may be IN."
    },
    footer = {
      "  narrowcast convert model.safetensors half.safetensors --to bf16",
      "  narrowcast convert model/ model-fp8/ --to e4m3fn/128x128 --except 'lm_head.*'",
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
      Plan plan = plan(file);
      plan.writeAndCommit(Workers.reading(List.of(file), device.get(), err));
      PlanReport.addTo(new Table("ll"), plan).print(spec.commandLine().getOut());
    }
    return ExitCode.OK;
  }

  private Plan plan(TensorFile file) throws IOException {
    Plan plan = Plan.start(file, out);
    Set<String> copied = new HashSet<>();
    for (TensorEntry entry : Listing.tensors(file)) {
      boolean picked = selection.picks(entry.name());
      Source source = picked ? sourceToConvert(file, entry, plan) : null;
      if (source != null) {
        plan.compute(new Output(entry, source, to, casts.cast()));
      } else if (picked || !plan.format().holdsOneTensor()) {
        plan.copy(entry);
        copied.add(entry.name());
      }
    }
    for (TensorEntry entry : file.entries()) {
      if (Listing.codesOf(file, entry).filter(codes -> copied.contains(codes.name())).isPresent()) {
        plan.copy(entry);
      }
    }
    return plan;
  }

  /** Returns null for a tensor that stays as it is, with whatever scales it has. */
  private @Nullable Source sourceToConvert(TensorFile file, TensorEntry entry, Plan plan)
      throws IOException {
    String name = entry.name();
    if (entry.type().isEmpty()) {
      plan.noteKept(name, "6-bit");
      return null;
    }
    boolean asked = selection.singlesOut(file, name);
    if (!asked && scalesPackedCodes(file, name)) {
      plan.noteKept(name, "scales whose codes are packed or in another file");
      return null;
    }
    Source source;
    try {
      source = Source.of(file, entry);
    } catch (IOException unusableScales) {
      throw new IOException(
          unusableScales.getMessage() + ". With --except, it is copied as it is.", unusableScales);
    }
    String reason = output.reasonToKeep(source.type(), entry, to, asked);
    if (reason != null) {
      plan.noteKept(name, reason);
    }
    return reason != null || Encoder.isCopy(source.format(), to, casts.cast()) ? null : source;
  }

  /** Rounding such scales would change weights that this command cannot see. */
  private static boolean scalesPackedCodes(TensorFile file, String name) {
    String codes = ScaledEntry.codesNameFor(name).orElse(null);
    return codes != null
        && file.find(codes).isEmpty()
        && (name.endsWith("_inv") || codes.endsWith("weight"));
  }
}
