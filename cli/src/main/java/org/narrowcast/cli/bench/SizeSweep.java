package org.narrowcast.cli.bench;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.cli.text.Sizes;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The mixin that lists the sizes that {@code bench} times, in bytes. */
final class SizeSweep {
  private static final long USUAL_SMALLEST = 8;
  private static final long USUAL_LARGEST = 4 << 20;

  @Spec(Spec.Target.MIXEE)
  private CommandSpec command;

  @Option(
      names = {"-b", "--minbytes"},
      paramLabel = "SIZE",
      converter = Sizes.class,
      description = "The first size. Default: 8.")
  private @Nullable Long smallest;

  @Option(
      names = {"-e", "--maxbytes"},
      paramLabel = "SIZE",
      converter = Sizes.class,
      description = "The last size. Default: 4M.")
  private @Nullable Long largest;

  @Option(
      names = {"-f", "--stepfactor"},
      paramLabel = "N",
      description = "Multiply the size by N each time. Default: 2.")
  private int factor = 2;

  @Option(
      names = {"-i", "--stepbytes"},
      paramLabel = "SIZE",
      converter = Sizes.class,
      description = "Add SIZE each time instead.")
  private long step;

  List<Long> sizes() {
    long last =
        largest != null ? largest : Math.max(USUAL_LARGEST, smallest == null ? 0 : smallest);
    long first = smallest != null ? smallest : Math.min(USUAL_SMALLEST, last);
    require(first <= last, "-b is " + first + " bytes, which is more than -e, " + last);
    require(
        step > 0 || factor >= 2 || first == last, "-f is " + factor + ", but must be 2 or more");
    List<Long> sizes = new ArrayList<>(List.of(first));
    for (long size = first;
        size < last && (step > 0 ? step <= last - size : size <= last / factor); ) {
      size = step > 0 ? size + step : Math.max(1, size * factor);
      sizes.add(size);
      require(sizes.size() <= 1_000_000, "-i is " + step + ", which gives over a million sizes");
    }
    return sizes;
  }

  private void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new ParameterException(command.commandLine(), otherwise);
    }
  }
}
