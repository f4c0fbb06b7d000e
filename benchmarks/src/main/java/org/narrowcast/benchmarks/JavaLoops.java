package org.narrowcast.benchmarks;

import static java.lang.invoke.MethodType.methodType;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/** What a careful Java programmer would write without this library. */
final class JavaLoops {
  private static final int BLOCK = 1024;

  private JavaLoops() {}

  /** The job's words are {@code java}, and then those of Narrowcast's work. */
  static Workload of(Job job, Inputs inputs) {
    return switch (job.word(1)) {
      case "cast" -> new Workload(cast(job.type(2), job.type(3), inputs));
      case "sum" -> new Workload(sum(job.number(2), job.type(3), inputs));
      case "sort" -> sort(shortsOf(inputs.input(job.type(2))));
      default -> throw new IllegalArgumentException("no loop for " + job.words());
    };
  }

  private static Runnable cast(DataType from, DataType to, Inputs inputs) {
    float[] values = inputs.input(FLOAT32).toFloatArray();
    if (from == FLOAT16 || to == FLOAT16) {
      short[] halves = shortsOf(inputs.input(FLOAT16));
      return to == FLOAT16
          ? () -> Halves.narrow(values, halves)
          : () -> Halves.widen(halves, values);
    }
    float[] table = valuesOf(from);
    byte[] codes = inputs.input(from).toByteArray();
    return () -> {
      for (int i = 0; i < codes.length; i++) {
        values[i] = table[codes[i] & 0xFF];
      }
    };
  }

  /** Adds in float32, and narrows with a second table, indexed by a float's upper 16 bits. */
  private static Runnable sum(int ways, DataType type, Inputs inputs) {
    byte[][] terms =
        IntStream.range(0, ways)
            .mapToObj(i -> inputs.input(type, i).toByteArray())
            .toArray(byte[][]::new);
    float[] table = valuesOf(type);
    byte[] codeOf = new byte[1 << 16];
    for (int upper = 0; upper < codeOf.length; upper++) {
      codeOf[upper] = (byte) type.encode(Float.intBitsToFloat(upper << 16));
    }
    byte[] output = new byte[terms[0].length];
    // In blocks, so that the JIT has compiled the whole method early in the first call.
    return () -> {
      for (int start = 0; start < output.length; start += BLOCK) {
        sumBlock(terms, table, codeOf, output, start);
      }
    };
  }

  private static void sumBlock(
      byte[][] terms, float[] table, byte[] codeOf, byte[] output, int start) {
    int end = Math.min(start + BLOCK, output.length);
    for (int i = start; i < end; i++) {
      float sum = 0;
      for (byte[] term : terms) {
        sum += table[term[i] & 0xFF];
      }
      output[i] = codeOf[Float.floatToRawIntBits(sum) >>> 16];
    }
  }

  private static Workload sort(short[] unsorted) {
    short[] keys = unsorted.clone();
    return new Workload(
        () -> Arrays.sort(keys), () -> System.arraycopy(unsorted, 0, keys, 0, keys.length));
  }

  private static float[] valuesOf(DataType type) {
    float[] table = new float[256];
    for (int code = 0; code < table.length; code++) {
      table[code] = (float) type.decode(code);
    }
    return table;
  }

  private static short[] shortsOf(Tensor tensor) {
    short[] codes = new short[Math.toIntExact(tensor.count())];
    ByteBuffer.wrap(tensor.toByteArray()).order(ByteOrder.LITTLE_ENDIAN).asShortBuffer().get(codes);
    return codes;
  }

  /**
   * These methods are newer than Java 17. The JIT sees through a constant handle, and vectorizes.
   */
  private static final class Halves {
    private static final MethodHandle NARROW = find("floatToFloat16", short.class, float.class);
    private static final MethodHandle WIDEN = find("float16ToFloat", float.class, short.class);

    static void narrow(float[] values, short[] halves) {
      try {
        for (int i = 0; i < values.length; i++) {
          halves[i] = (short) NARROW.invokeExact(values[i]);
        }
      } catch (Throwable impossible) {
        throw new LinkageError("floatToFloat16", impossible);
      }
    }

    static void widen(short[] halves, float[] values) {
      try {
        for (int i = 0; i < values.length; i++) {
          values[i] = (float) WIDEN.invokeExact(halves[i]);
        }
      } catch (Throwable impossible) {
        throw new LinkageError("float16ToFloat", impossible);
      }
    }

    private static MethodHandle find(String name, Class<?> result, Class<?> argument) {
      try {
        return MethodHandles.lookup().findStatic(Float.class, name, methodType(result, argument));
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("Float." + name + " needs Java 20 or later", e);
      }
    }
  }
}
