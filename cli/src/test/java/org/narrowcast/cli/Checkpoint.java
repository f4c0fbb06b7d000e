package org.narrowcast.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.io.Safetensors;
import org.narrowcast.io.TensorFile;

/** Writes the safetensors files that tests give to commands, and reads their results. */
final class Checkpoint {
  private final Map<String, Tensor> tensors = new LinkedHashMap<>();
  private Map<String, String> metadata = Map.of("format", "pt");

  Checkpoint metadata(Map<String, String> items) {
    metadata = items;
    return this;
  }

  /** With no shape, a vector. */
  Checkpoint with(String name, String type, double[] values, long... shape) {
    DataType parsed = DataType.parse(type);
    long[] sides =
        shape.length > 0 ? shape : new long[] {values.length / (Kinds.isComplex(parsed) ? 2 : 1)};
    Tensor tensor = Tensor.zeros(parsed, Device.CPU, sides);
    tensor.copyFrom(values);
    tensors.put(name, tensor);
    return this;
  }

  Path save(Path path) throws IOException {
    Safetensors.write(path, tensors, metadata);
    tensors.values().forEach(Tensor::close);
    return path;
  }

  static double[] numbers(double... values) {
    return values;
  }

  /** Magnitudes from 2^-30 to 2^4, with zeros among them. */
  static double[] spread(long count, long seed) {
    Random random = new Random(seed);
    return random
        .doubles(count)
        .map(u -> u < 0.1 ? 0 : random.nextGaussian() * Math.pow(2, random.nextInt(32) - 30))
        .toArray();
  }

  static double[] values(Path path, String name) throws IOException {
    try (TensorFile file = TensorFile.open(path);
        Tensor tensor = file.read(name)) {
      return tensor.toDoubleArray();
    }
  }

  static byte[] bytes(Path path, String name) throws IOException {
    try (TensorFile file = TensorFile.open(path);
        Tensor tensor = file.read(name)) {
      return tensor.toByteArray();
    }
  }

  /** Such as {@code ['w' (float32 [2]), 'b' (int8 [1])]}. */
  static String listing(Path path) throws IOException {
    try (TensorFile file = TensorFile.open(path)) {
      return file.entries().toString();
    }
  }
}
