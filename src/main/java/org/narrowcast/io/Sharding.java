package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Shares tensors among the files of a folder, as the checkpoint that they came from did. */
record Sharding(List<Sharding.Shard> shards, ShardIndex index) {
  private static final String DEFAULT_NAME = "model";
  private static final String EXTENSION = ".safetensors";

  record Shard(Path path, List<TensorEntry> entries, Map<String, String> metadata) {}

  /** {@code target} is the index or its folder. With no shards to follow there is one. */
  static Sharding of(
      Path target,
      boolean isFolder,
      List<TensorEntry> entries,
      Map<String, String> metadata,
      FileOpener.@Nullable Contents source) {
    ShardIndex model = source == null ? null : source.index();
    List<Part> parts = source == null ? List.of() : source.parts();
    String stem = parts.isEmpty() ? DEFAULT_NAME : FileFormat.stem(parts.get(0).path());
    String indexName =
        model == null ? stem + ShardIndex.SUFFIX : String.valueOf(model.path().getFileName());
    Path indexPath = isFolder ? target.resolve(indexName) : target;

    Map<Path, Shard> shards = new LinkedHashMap<>();
    Map<String, Shard> homes = new HashMap<>();
    for (Part part : parts) {
      String name = model == null ? stem + EXTENSION : String.valueOf(part.path().getFileName());
      Shard shard =
          shards.computeIfAbsent(
              indexPath.resolveSibling(name),
              path -> new Shard(path, new ArrayList<>(), part.metadata()));
      part.tensors().forEach(tensor -> homes.put(tensor.entry().name(), shard));
    }
    if (shards.isEmpty()) {
      Path only = indexPath.resolveSibling(stem + EXTENSION);
      shards.put(only, new Shard(only, new ArrayList<>(), metadata));
    }

    ShardIndex index = new ShardIndex(indexPath, new LinkedHashMap<>(), new LinkedHashMap<>());
    Shard first = shards.values().iterator().next();
    for (TensorEntry entry : entries) {
      // Scales follow their codes, so that each shard can be read alone.
      String name = entry.name();
      Shard home =
          ScaledEntry.codesNameFor(name).map(homes::get).orElse(homes.getOrDefault(name, first));
      home.entries().add(entry);
      index.shards().put(name, home.path());
    }
    if (model != null) {
      index.metadata().putAll(model.metadata());
    }
    index.metadata().put("total_size", entries.stream().mapToLong(TensorEntry::byteSize).sum());
    return new Sharding(List.copyOf(shards.values()), index);
  }

  /** Naming an index must not replace a file that was not named: only that index's own shards. */
  void requireOwnShards() throws IOException {
    Path path = index.path();
    Collection<Path> own = Files.exists(path) ? ShardIndex.read(path).shards().values() : List.of();
    for (Shard shard : shards) {
      if (Files.exists(shard.path()) && !own.contains(shard.path())) {
        throw new BadFileException(
            shard.path(), "exists, and is not a shard of " + path + "; write to another folder");
      }
    }
  }
}
