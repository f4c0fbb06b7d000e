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
import java.util.Objects;
import java.util.stream.Stream;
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
    Map<String, String> owners = Companions.owners(entries);
    for (TensorEntry entry : entries) {
      // Scales follow their codes, so that each shard can be read alone.
      String name = entry.name();
      Shard home = homeOf(owners.getOrDefault(name, name), homes, first);
      home.entries().add(entry);
      index.shards().put(name, home.path());
    }
    if (model != null) {
      index.metadata().putAll(model.metadata());
    }
    index.metadata().put("total_size", entries.stream().mapToLong(TensorEntry::byteSize).sum());
    return new Sharding(List.copyOf(shards.values()), index);
  }

  /** A tensor's name changes as its codes are packed or unpacked. */
  private static Shard homeOf(String name, Map<String, Shard> homes, Shard otherwise) {
    return Stream.concat(
            Stream.of(name), Convention.ALL.stream().flatMap(known -> known.otherNamesOf(name)))
        .map(homes::get)
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(otherwise);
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
