package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a checkpoint's metadata and the files beside it say of its tensors. Each is read once, and
 * only if it is needed, so that a damaged one stops no tensor that does not depend on it.
 */
final class Descriptions {
  private final Once<QuantizationConfig> config;
  private final Once<ComfyMarkers> comfyMarkers;
  private final Once<Map<String, Elsewhere>> elsewhere;

  /** A tensor of the same checkpoint, in a shard that was not opened. */
  record Elsewhere(Path shard, Path index) {}

  Descriptions(Path path, FileOpener.Contents contents, Map<String, String> metadata) {
    Path folder = contents.folder();
    config =
        new Once<>(
            () ->
                contents.format().isSafetensors()
                    ? QuantizationConfig.in(folder)
                    : new QuantizationConfig(path, Settings.NONE));
    comfyMarkers = new Once<>(() -> ComfyMarkers.in(path, metadata));
    elsewhere = new Once<>(() -> findElsewhere(contents));
  }

  QuantizationConfig config() throws IOException {
    return config.get();
  }

  ComfyMarkers comfyMarkers() throws IOException {
    return comfyMarkers.get();
  }

  /** Codes without their scales look like values, so a lone shard asks its neighbours' index. */
  Map<String, Elsewhere> elsewhere() throws IOException {
    return elsewhere.get();
  }

  private static Map<String, Elsewhere> findElsewhere(FileOpener.Contents contents)
      throws IOException {
    Map<String, Elsewhere> found = new HashMap<>();
    if (contents.format() != FileFormat.SAFETENSORS) {
      return found;
    }
    Path file = contents.parts().get(0).path().toAbsolutePath();
    for (Path path : ShardIndex.list(contents.folder(), ShardIndex.SUFFIX)) {
      Map<String, Path> shards = ShardIndex.read(path).shards();
      if (shards.containsValue(file)) {
        shards.forEach((name, shard) -> found.put(name, new Elsewhere(shard, path)));
      }
    }
    contents.parts().get(0).tensors().forEach(tensor -> found.remove(tensor.entry().name()));
    return found;
  }

  private interface Reading<T> {
    T get() throws IOException;
  }

  private static final class Once<T> {
    private final Reading<T> reading;
    private @Nullable T value;
    private @Nullable IOException failure;

    Once(Reading<T> reading) {
      this.reading = reading;
    }

    synchronized T get() throws IOException {
      if (failure != null) {
        throw failure;
      }
      if (value == null) {
        try {
          value = reading.get();
        } catch (IOException e) {
          failure = e;
          throw e;
        }
      }
      return value;
    }
  }
}
