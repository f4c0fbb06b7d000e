package org.narrowcast.io;

import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;

/** Tells what kind of file a path is, and hands it to that kind's reader. */
final class FileOpener {
  private static final Set<String> PICKLE_EXTENSIONS = Set.of("pt", "pth", "pkl", "pickle", "ckpt");

  /** The start of what PyTorch saved before it used zip archives. */
  private static final String TORCH_MAGIC = "\u0080\u0002\u008a\nl\u00fc\u009cF";

  private final Resources resources;
  private final @Nullable DataType given;

  /**
   * The files behind one path, and their index if they have one.
   *
   * @param isWhole whether a folder or an index was named, and not one file
   * @param unlisted the companions that a tensor has in its shard, but not in the index
   */
  record Contents(
      FileFormat format,
      List<Part> parts,
      @Nullable ShardIndex index,
      boolean isWhole,
      Map<String, String> unlisted) {
    /** The folder of the path as it was named, whatever links lead from there. */
    Path folder() {
      return (index != null ? index.path() : parts.get(0).path())
          .toAbsolutePath()
          .resolveSibling("");
    }

    /** Changes each part's metadata. */
    Contents with(UnaryOperator<Map<String, String>> change) {
      List<Part> changed =
          parts.stream()
              .map(part -> new Part(part.path(), part.tensors(), change.apply(part.metadata())))
              .toList();
      return new Contents(format, changed, index, isWhole, unlisted);
    }

    @Nullable String unlistedCompanionOf(TensorEntry codes) {
      return unlisted.get(codes.name());
    }
  }

  FileOpener(Resources resources, @Nullable DataType given) {
    this.resources = resources;
    this.given = given;
  }

  Contents open(Path path) throws IOException {
    boolean isFolder = Files.isDirectory(path);
    StagedFiles.recover(isFolder ? path : path.toAbsolutePath().resolveSibling(""));
    InputFile file = openFile(isFolder ? ShardIndex.findIn(path) : path);
    FileFormat format = recognize(file);
    if (format == FileFormat.SHARDED_SAFETENSORS) {
      ShardIndex index = ShardIndex.read(file);
      return readShards(index);
    }
    Part part =
        switch (format) {
          case NPY -> new NpyReader(resources, given).readArray(file);
          case NPZ -> new NpyReader(resources, given).readArchive(file);
          case HEADERLESS -> readHeaderless(file);
          default -> SafetensorsReader.read(file);
        };
    return new Contents(format, List.of(part), null, isFolder, Map.of());
  }

  private InputFile openFile(Path path) throws IOException {
    InputFile file = resources.add(new InputFile(path));
    file.requireData();
    return file;
  }

  /** The contents decide; the extension only says which error a damaged file gets. */
  private FileFormat recognize(InputFile file) throws IOException {
    String start = file.start();
    if (start.startsWith(NpyHeader.MAGIC)) {
      return FileFormat.NPY;
    }
    if (SafetensorsReader.recognizes(start)) {
      return FileFormat.SAFETENSORS;
    }
    if (start.startsWith("PK\3\4") || start.startsWith("PK\5\6")) {
      return FileFormat.NPZ;
    }
    FileFormat named = FileFormat.forPath(file.path());
    boolean anyBytesWillDo = named == FileFormat.HEADERLESS && given != null;
    boolean pickleProtocol = start.matches("(?s)\u0080[\2-\5][^\0].*");
    if (start.startsWith(TORCH_MAGIC)
        || (pickleProtocol && !anyBytesWillDo)
        || PICKLE_EXTENSIONS.contains(FileFormat.extension(file.path()))) {
      throw pickle(file.path());
    }
    return named;
  }

  static BadFileException pickle(Path path) {
    return new BadFileException(
        path,
        "is a pickle, which can run code and so is never loaded; in Python, save its tensors with"
            + " safetensors.torch.save_file");
  }

  private Part readHeaderless(InputFile file) throws IOException {
    if (given == null) {
      throw new BadFileException(
          file.path(),
          "is not a safetensors, .npy or .npz file; if it is headerless binary, name its type"
              + " (--from TYPE)");
    }
    if (file.size() * 8 % given.bits() != 0) {
      throw new BadFileException(
          file.path(),
          "its %s bytes are not a whole number of %s values, of %s bits each"
              .formatted(file.size(), given, given.bits()));
    }
    TensorEntry entry =
        TensorEntry.of(FileFormat.stem(file.path()), given, file.size() * 8 / given.bits());
    return new Part(file.path(), List.of(new Part.Stored(entry, file)), Map.of());
  }

  /** The index decides which tensors there are, and which shard each comes from. */
  private Contents readShards(ShardIndex index) throws IOException {
    List<Part> parts = new ArrayList<>();
    Set<String> found = new HashSet<>();
    Map<String, String> unlisted = new HashMap<>();
    for (Path shard : new TreeSet<>(index.shards().values())) {
      Part part = readShard(index, shard, parts.size() < InputFile.MOST_KEPT_OPEN);
      List<Part.Stored> listed =
          part.tensors().stream()
              .filter(tensor -> shard.equals(index.shards().get(tensor.entry().name())))
              .toList();
      listed.forEach(tensor -> found.add(tensor.entry().name()));
      parts.add(new Part(shard, listed, part.metadata()));
      if (listed.size() < part.tensors().size()) {
        Companions.owners(part.tensors().stream().map(Part.Stored::entry).toList())
            .forEach(
                (companion, codes) -> {
                  if (shard.equals(index.shards().get(codes))
                      && !index.shards().containsKey(companion)) {
                    unlisted.put(codes, companion);
                  }
                });
      }
    }
    for (Map.Entry<String, Path> listed : index.shards().entrySet()) {
      if (!found.contains(listed.getKey())) {
        throw new BadFileException(
            index.path(),
            "lists tensor %s in %s, which does not hold it"
                .formatted(quote(listed.getKey()), listed.getValue()));
      }
    }
    return new Contents(FileFormat.SHARDED_SAFETENSORS, parts, index, true, unlisted);
  }

  private Part readShard(ShardIndex index, Path shard, boolean keepOpen) throws IOException {
    if (!Files.exists(shard)) {
      throw new BadFileException(index.path(), "its shard " + shard + " is missing");
    }
    InputFile file = openFile(shard);
    if (!SafetensorsReader.recognizes(file.start()) && recognize(file) != FileFormat.SAFETENSORS) {
      throw file.start().startsWith("PK") ? pickle(shard) : notSafetensors(shard);
    }
    Part part = SafetensorsReader.read(file);
    if (!keepOpen) {
      file.reopenForEachRead();
    }
    return part;
  }

  private static BadFileException notSafetensors(Path shard) {
    return new BadFileException(shard, "is not a safetensors file, as a shard must be");
  }
}
