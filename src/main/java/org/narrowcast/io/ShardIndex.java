package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The JSON file that says which shard holds each tensor.
 *
 * @param shards each tensor's file
 * @param metadata the index's own, such as {@code total_size}
 */
record ShardIndex(Path path, Map<String, Path> shards, Map<String, @Nullable Object> metadata) {
  static final String SUFFIX = ".safetensors.index.json";

  static ShardIndex read(Path path) throws IOException {
    try (InputFile file = new InputFile(path)) {
      return read(file);
    }
  }

  static ShardIndex read(InputFile file) throws IOException {
    Path path = file.path();
    if (file.size() > Json.MAX_BYTES) {
      throw new BadFileException(path, "an index of " + file.size() + " bytes is over 100 MB");
    }
    ShardIndex index = new ShardIndex(path, new LinkedHashMap<>(), new LinkedHashMap<>());
    List<String> keys = new ArrayList<>();
    Json.readLoose(
        path,
        "the index",
        file.read(0, (int) file.size()),
        (json, key) -> {
          keys.add(key);
          index.readMember(json, key);
        });
    if (!keys.contains("weight_map")) {
      throw new BadFileException(path, "has no weight_map, so it is not a checkpoint's index");
    }
    return index;
  }

  private void readMember(Json json, String key) throws IOException {
    if (key.equals("weight_map")) {
      json.object(
          "the weight_map",
          (same, name) -> shards.put(name, resolve(json.string("the shard of " + quote(name)))));
    } else if (!key.equals("metadata")) {
      json.any();
    } else if (!json.skipNull()) {
      json.object("the metadata", (same, name) -> metadata.put(name, json.any()));
    }
  }

  /** Judges the name alone: in Hugging Face's cache every shard is a link to another folder. */
  private Path resolve(String shard) throws IOException {
    try {
      Path relative = path.getFileSystem().getPath(shard).normalize();
      // On Windows, \x and C:x have a root and are not absolute.
      if (relative.getRoot() != null
          || relative.startsWith("..")
          || relative.toString().isEmpty()) {
        throw new BadFileException(path, "points outside its folder, to " + quote(shard));
      }
      return path.resolveSibling(relative);
    } catch (InvalidPathException e) {
      throw new BadFileException(path, quote(shard) + " is not a file name", e);
    }
  }

  ByteBuffer toBytes() {
    Map<String, String> names = new LinkedHashMap<>();
    shards.forEach((name, shard) -> names.put(name, String.valueOf(shard.getFileName())));
    Settings index = Settings.NONE.with("metadata", metadata).with("weight_map", names);
    return ByteBuffer.wrap(index.toJson().getBytes(UTF_8));
  }

  /**
   * Returns a folder's one index or, failing that, its one safetensors file. A model's folder may
   * hold a second checkpoint, such as Mistral's consolidated one, which its config is not about.
   */
  static Path findIn(Path folder) throws IOException {
    if (Files.exists(folder.resolve(QuantizationConfig.FILE))) {
      for (String name : List.of("model" + SUFFIX, "model.safetensors")) {
        if (Files.exists(folder.resolve(name))) {
          return folder.resolve(name);
        }
      }
    }
    List<Path> found = list(folder, SUFFIX);
    if (found.isEmpty()) {
      found = list(folder, ".safetensors");
    }
    if (found.isEmpty()) {
      throw new BadFileException(folder, "holds no *" + SUFFIX + " and no *.safetensors file");
    }
    if (found.size() > 1) {
      throw new BadFileException(
          folder,
          "holds %s and %s, and no one index for them; name a file"
              .formatted(found.get(0).getFileName(), found.get(1).getFileName()));
    }
    return found.get(0);
  }

  /** Leaves out hidden files, such as the "._" ones that macOS adds. */
  static List<Path> list(Path folder, String suffix) throws IOException {
    List<Path> found = new ArrayList<>();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(folder)) {
      for (Path file : files) {
        String name = String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
        if (name.endsWith(suffix) && !name.startsWith(".")) {
          found.add(file);
        }
      }
    }
    found.sort(null);
    return found;
  }
}
