package org.narrowcast.benchmarks;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.TreeMap;
import org.narrowcast.Tensor;
import org.narrowcast.io.Safetensors;

/** The files of raw float32 that every contender makes its inputs from. */
public final class Samples {
  private static final int NORMAL_COUNT = 1 << 20;
  private static final int GRADIENT_FILES = 4;

  private Samples() {}

  /** Takes the folder of the example gradients, and the folder to write to. */
  public static void main(String[] arguments) throws IOException {
    write(Path.of(arguments[1], "normal"), normal(1));
    // For the types that end near 1: a sum of 64 rarely clips.
    write(Path.of(arguments[1], "small"), normal(1.0 / 32));
    write(Path.of(arguments[1], "heavy-tailed"), heavyTailed());
    write(Path.of(arguments[1], "gradients"), gradients(Path.of(arguments[0])));
    // As they are, most gradients would be zero in e4m3fn, and cost a wire nothing.
    write(Path.of(arguments[1], "fp8-gradients"), scaledTo(448, gradients(Path.of(arguments[0]))));
  }

  static float[] read(Path file) throws IOException {
    FloatBuffer floats = floatsOf(Files.readAllBytes(file));
    float[] values = new float[floats.remaining()];
    floats.get(values);
    return values;
  }

  private static void write(Path file, FloatBuffer values) throws IOException {
    byte[] bytes = new byte[values.remaining() * Float.BYTES];
    floatsOf(bytes).put(values);
    Files.write(file, bytes);
  }

  private static FloatBuffer floatsOf(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
  }

  private static FloatBuffer normal(double deviation) {
    Random random = new Random(1);
    FloatBuffer values = FloatBuffer.allocate(NORMAL_COUNT);
    while (values.hasRemaining()) {
      values.put((float) (deviation * random.nextGaussian()));
    }
    return values.flip();
  }

  /** Normal values with log-normal sizes: one in a hundred is over 100 times the median. */
  private static FloatBuffer heavyTailed() {
    Random random = new Random(1);
    FloatBuffer values = FloatBuffer.allocate(NORMAL_COUNT);
    while (values.hasRemaining()) {
      values.put((float) (random.nextGaussian() * Math.exp(2 * random.nextGaussian()) / 64));
    }
    return values.flip();
  }

  private static FloatBuffer scaledTo(float largest, FloatBuffer values) {
    float most = 0;
    for (int i = 0; i < values.limit(); i++) {
      most = Math.max(most, Math.abs(values.get(i)));
    }
    for (int i = 0; i < values.limit(); i++) {
      values.put(i, values.get(i) / most * largest);
    }
    return values;
  }

  private static FloatBuffer gradients(Path folder) throws IOException {
    FloatBuffer values = FloatBuffer.allocate(NORMAL_COUNT);
    for (int rank = 0; rank < GRADIENT_FILES; rank++) {
      Path file = folder.resolve("rank-" + rank + ".safetensors");
      for (Tensor tensor : new TreeMap<>(Safetensors.read(file)).values()) {
        try (tensor) {
          values.put(tensor.toFloatArray());
        }
      }
    }
    return values.flip();
  }
}
