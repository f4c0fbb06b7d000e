package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds what an output folder holds of an earlier checkpoint. Loaders prefer {@code
 * model.safetensors} to an index, or take every safetensors file, so none of that may stay.
 */
final class StaleWeights {
  private static final Pattern LOADED =
      Pattern.compile(
          "(?is).*\\.safetensors(\\.index\\.json)?|pytorch_model.*\\.bin(\\.index\\.json)?");

  private StaleWeights() {}

  /**
   * Returns the files to remove: those of the checkpoint that the new one replaces by its name.
   *
   * @param written the new checkpoint's files
   * @throws IOException if a whole checkpoint would stand beside other weights, which are not ours
   *     to delete
   */
  static Set<Path> find(Path index, Set<Path> written, FileOpener.@Nullable Contents source)
      throws IOException {
    Path folder = index.toAbsolutePath().resolveSibling("");
    Set<Path> stale = new TreeSet<>();
    if (!Files.isDirectory(folder)) {
      return stale;
    }
    boolean whole = source != null && source.isWhole();
    boolean inPlace = source != null && whole && Files.isSameFile(source.folder(), folder);
    String name = String.valueOf(index.getFileName());
    String stem = Pattern.quote(name.replace(ShardIndex.SUFFIX, "")) + (whole ? "|model" : "");
    Pattern namesake =
        Pattern.compile("(" + stem + ")(-\\d+-of-\\d+)?\\.safetensors(\\.index\\.json)?");
    Collection<Path> listed = shardsOf(index);
    for (Path found : ShardIndex.list(folder, "")) {
      String other = String.valueOf(found.getFileName());
      Path file = index.resolveSibling(other);
      if (written.contains(file) || Files.isDirectory(file)) {
        continue;
      }
      if (inPlace) {
        requireNoRival(file, index);
      } else if (namesake.matcher(other).matches() || listed.contains(file)) {
        stale.add(file);
      } else if (whole && LOADED.matcher(other).matches()) {
        throw new BadFileException(
            file,
            "is not part of the checkpoint that is being replaced, and a loader could take it for"
                + " the new one; move it away, or write to another folder");
      }
    }
    return stale;
  }

  /**
   * A file that is written alone replaces no other, so the shards of its name must not be there.
   */
  static void requireNoShardsNamedLike(Path file) throws IOException {
    Path index = file.resolveSibling(file.getFileName() + ".index.json");
    if (Files.isRegularFile(index)
        && shardsOf(index).stream().noneMatch(shard -> shard.endsWith(file.getFileName()))) {
      throw new BadFileException(
          index,
          "names other weights, and a loader could take them for %s; to replace them, give the folder as the output"
              .formatted(file.getFileName()));
    }
  }

  /** In the input's own folder, a file that was not read is never deleted. */
  private static void requireNoRival(Path file, Path index) throws IOException {
    if (String.valueOf(index.getFileName()).equals(file.getFileName() + ".index.json")) {
      throw new BadFileException(
          file,
          "is not listed in %s, but loaders prefer it; move it away, or write to another folder"
              .formatted(index.getFileName()));
    }
  }

  private static Collection<Path> shardsOf(Path index) {
    try {
      return ShardIndex.read(index).shards().values().stream()
          .filter(shard -> FileFormat.extension(shard).equals("safetensors"))
          .toList();
    } catch (IOException absentOrDamaged) {
      return List.of();
    }
  }
}
