package org.narrowcast.io;

import static org.narrowcast.io.BadFileException.quote;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;

/** Opens the arrays of {@code .npy} and {@code .npz} files. */
final class NpyReader {
  static final String MEMBER_SUFFIX = ".npy";

  private final Resources resources;
  private final @Nullable DataType given;

  NpyReader(Resources resources, @Nullable DataType given) {
    this.resources = resources;
    this.given = given;
  }

  Part readArray(InputFile file) throws IOException {
    try {
      NpyHeader header = NpyHeader.read(file, file.size());
      DataType type = NpyTypes.typeOf(header.descr(), given);
      if (given != null && given != type) {
        if (!NpyTypes.mayHold(type, given)) {
          throw new IllegalArgumentException("says that it holds " + type + ", not " + given);
        }
        type = given;
      }
      Part.Stored array = array(FileFormat.stem(file.path()), type, header, file, file.size());
      return new Part(file.path(), List.of(array), Map.of());
    } catch (IllegalArgumentException e) {
      throw new BadFileException(file.path(), String.valueOf(e.getMessage()), e);
    }
  }

  Part readArchive(InputFile file) throws IOException {
    Path path = file.path();
    ZipFile zip;
    List<? extends ZipEntry> members;
    try {
      zip = resources.add(new ZipFile(path.toFile()));
      members = Collections.list(zip.entries());
    } catch (ZipException | EOFException | IllegalArgumentException e) {
      throw new BadFileException(path, "is a truncated or damaged zip: " + e.getMessage(), e);
    }
    if (members.stream().anyMatch(member -> member.getName().endsWith(".pkl"))) {
      throw FileOpener.pickle(path);
    }
    List<Part.Stored> arrays = new ArrayList<>();
    for (ZipEntry member : members) {
      if (member.isDirectory() || member.getName().startsWith("__MACOSX/")) {
        continue;
      }
      try {
        arrays.add(member(resources.add(new ZipMember(file, zip, member)), member));
      } catch (IllegalArgumentException e) {
        throw new BadFileException(
            path, "member " + quote(member.getName()) + ": " + e.getMessage(), e);
      }
    }
    return new Part(path, arrays, Map.of());
  }

  private Part.Stored member(ZipMember bytes, ZipEntry member) throws IOException {
    String name = member.getName();
    if (name.endsWith(MEMBER_SUFFIX)) {
      name = name.substring(0, name.length() - MEMBER_SUFFIX.length());
    }
    NpyHeader header = NpyHeader.read(bytes, member.getSize());
    bytes.close();
    return array(name, NpyTypes.typeOf(header.descr(), given), header, bytes, member.getSize());
  }

  private Part.Stored array(
      String name, DataType type, NpyHeader header, ByteSource bytes, long size) {
    long[] shape = header.shape().stream().mapToLong(Long::longValue).toArray();
    TensorEntry entry = TensorEntry.of(name, type, shape);
    long dataBytes = size - header.length();
    if (dataBytes != entry.byteSize()) {
      throw new IllegalArgumentException(
          "%sthe shape %s of %s needs %s bytes, but its stated size leaves %s"
              .formatted(
                  dataBytes < entry.byteSize() ? "is truncated: " : "",
                  Arrays.toString(shape),
                  type,
                  entry.byteSize(),
                  dataBytes));
    }
    ByteSource data = bytes.from(header.length());
    if (header.fortranOrder() && shape.length > 1) {
      data = resources.add(new ColumnMajorBytes(data, entry));
    }
    if (NpyTypes.isBigEndian(header.descr())) {
      data = swapped(data, type.part().bits() / Byte.SIZE);
    }
    return new Part.Stored(entry, data);
  }

  /** Reverses the bytes of each word. */
  private static ByteSource swapped(ByteSource source, int width) {
    return (offset, target) -> {
      ByteBuffer words = target.slice();
      source.read(offset, target);
      for (int word = 0; word < words.limit(); word += width) {
        for (int low = word, high = word + width - 1; low < high; low++, high--) {
          byte kept = words.get(low);
          words.put(low, words.get(high)).put(high, kept);
        }
      }
    };
  }
}
