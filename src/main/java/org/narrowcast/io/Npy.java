package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/**
 * Reads and writes NumPy's {@code .npy} and {@code .npz} files.
 *
 * <p>Versions 1 to 3, Fortran order and big-endian data are read; pickles never are. {@code <f16}
 * is x86's float80. A type that NumPy lacks is written as plain bytes ({@code <V1}, {@code <V2}),
 * as ml_dtypes writes it, and whoever reads the file must name the type.
 */
public final class Npy {
  private Npy() {}

  /** Reads one array, which the caller closes. */
  public static Tensor read(Path path) throws IOException {
    return readOnlyTensor(TensorFile.open(path));
  }

  /** Reads one array of plain bytes, or of integers that stand for the bits of {@code type}. */
  public static Tensor read(Path path, DataType type) throws IOException {
    return readOnlyTensor(TensorFile.open(path, type));
  }

  private static Tensor readOnlyTensor(TensorFile file) throws IOException {
    try (file) {
      if (file.entries().size() != 1) {
        throw new BadFileException(
            file.path(), "holds " + file.entries().size() + " tensors, not one");
      }
      return file.read(file.entries().get(0).name());
    }
  }

  /** Writes one array from any device. The file appears whole or not at all. */
  public static void write(Path path, Tensor tensor) throws IOException {
    TensorFileWriter.writeAll(
        path, FileFormat.NPY, Map.of(FileFormat.stem(path), tensor), Map.of());
  }

  /** Reads every numeric array of an {@code .npz} file, in its order. The caller closes them. */
  public static Map<String, Tensor> readArchive(Path path) throws IOException {
    try (TensorFile file = TensorFile.open(path)) {
      return file.readAll();
    }
  }

  /** Writes an uncompressed {@code .npz} file, as {@code numpy.savez} does. */
  public static void writeArchive(Path path, Map<String, Tensor> tensors) throws IOException {
    TensorFileWriter.writeAll(path, FileFormat.NPZ, tensors, Map.of());
  }
}
