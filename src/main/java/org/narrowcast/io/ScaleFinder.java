package org.narrowcast.io;

import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Quantization;

/** Pairs the codes in a checkpoint with their scales. */
final class ScaleFinder {
  /** Tensors that show a scheme with more to it than one multiplication. */
  private static final List<String> FURTHER_TERMS =
      List.of("_zero_point", "_scale_2", "_global_scale", "_g_idx");

  private final Path path;
  private final FileOpener.Contents contents;
  private final Function<String, Optional<TensorEntry>> entries;
  private @Nullable List<ShardIndex> neighbours;

  ScaleFinder(
      Path path, FileOpener.Contents contents, Function<String, Optional<TensorEntry>> entries) {
    this.path = path;
    this.contents = contents;
    this.entries = entries;
  }

  Optional<ScaledEntry> find(TensorEntry codes) throws IOException {
    if (!codes.mayHaveScales()) {
      return Optional.empty();
    }
    List<TensorEntry> scales = beside(codes, ScaledEntry.SUFFIXES);
    if (scales.isEmpty()) {
      requireNoScalesElsewhere(codes);
      return Optional.empty();
    }
    List<TensorEntry> terms = new ArrayList<>(scales);
    terms.addAll(beside(codes, FURTHER_TERMS));
    if (scales.get(0).mayHaveScales()) {
      terms.addAll(beside(scales.get(0), ScaledEntry.SUFFIXES));
    }
    Quantization scheme = terms.size() == 1 ? Schemes.of(codes, scales.get(0)) : null;
    if (scheme == null) {
      throw new BadFileException(
          path, "tensor " + codes + " has scales of a kind that cannot be applied: " + terms);
    }
    return Optional.of(new ScaledEntry(scheme, codes, scales.get(0)));
  }

  private List<TensorEntry> beside(TensorEntry codes, List<String> suffixes) {
    return suffixes.stream().flatMap(end -> entries.apply(codes.name() + end).stream()).toList();
  }

  /** Codes without their scales look like values, so a lone shard asks its neighbours' index. */
  private void requireNoScalesElsewhere(TensorEntry codes) throws IOException {
    if (contents.format() != FileFormat.SAFETENSORS) {
      return;
    }
    Path file = contents.parts().get(0).path().toAbsolutePath();
    for (ShardIndex index : indexesBeside(file)) {
      for (String suffix : ScaledEntry.SUFFIXES) {
        Path shard = index.shards().get(codes.name() + suffix);
        if (shard != null && file.equals(index.shards().get(codes.name()))) {
          throw new BadFileException(
              path,
              "the scales of tensor %s are in another shard, %s; name the folder or %s instead"
                  .formatted(quote(codes.name()), shard.getFileName(), index.path().getFileName()));
        }
      }
    }
  }

  private synchronized List<ShardIndex> indexesBeside(Path file) throws IOException {
    if (neighbours == null) {
      List<ShardIndex> found = new ArrayList<>();
      for (Path index : ShardIndex.list(file.resolveSibling(""), ShardIndex.SUFFIX)) {
        found.add(ShardIndex.read(index));
      }
      neighbours = found;
    }
    return neighbours;
  }
}
