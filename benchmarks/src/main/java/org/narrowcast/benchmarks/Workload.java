package org.narrowcast.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Abi;

/**
 * One piece of work on normally distributed data, named by words:
 *
 * <pre>
 * copy                         memcpy, or a device copy, of float32
 * empty-call                   a JNI call that does nothing
 * cast FROM TO                 also heap-cast, between arrays, and java-cast, with a lookup table
 * sum N TYPE auto|wide|exact   also java-sum N TYPE, with a lookup table
 * quantize SCHEME              also dequantize
 * </pre>
 */
final class Workload implements AutoCloseable {
  /** Small enough that a sum of 64 rarely clips in e4m3b15. */
  private static final double SPREAD = 0.04;

  private static final float[] SAMPLE = normalSample(1 << 20);

  private final Device device;
  private final int count;
  private final List<Tensor> owned = new ArrayList<>();
  final Runnable action;

  Workload(String name, Device device, int count) {
    this.device = device;
    this.count = count;
    String[] words = name.split(" ", -1);
    action =
        switch (words[0]) {
          case "copy" -> copy();
          case "empty-call" -> Abi::ncast_cuda_device_count;
          case "cast" -> cast(DataType.parse(words[1]), DataType.parse(words[2]));
          case "heap-cast" -> heapCast(DataType.parse(words[1]), DataType.parse(words[2]));
          case "java-cast" ->
              JavaLoops.decode(DataType.parse(words[1]), codes(DataType.parse(words[1])));
          case "sum" -> sum(Integer.parseInt(words[1]), DataType.parse(words[2]), words[3]);
          case "java-sum" -> javaSum(Integer.parseInt(words[1]), DataType.parse(words[2]));
          case "quantize", "dequantize" ->
              scale(Quantization.parse(words[1]), words[0].equals("quantize"));
          default -> throw new IllegalArgumentException("unknown work: " + name);
        };
  }

  /** Returns the bytes that the work must read and write for each element. */
  static double bytesPerElement(String name) {
    String[] words = name.split(" ", -1);
    return switch (words[0]) {
      case "copy" -> 8;
      case "cast", "heap-cast", "java-cast" ->
          (DataType.parse(words[1]).bits() + DataType.parse(words[2]).bits()) / 8.0;
      case "sum", "java-sum" ->
          (Integer.parseInt(words[1]) + 1) * DataType.parse(words[2]).bits() / 8.0;
      case "quantize", "dequantize" -> 4 + Quantization.parse(words[1]).codeType().bits() / 8.0;
      default -> 0;
    };
  }

  @Override
  public void close() {
    owned.forEach(Tensor::close);
  }

  private Runnable copy() {
    Tensor input = normal(DataType.FLOAT32);
    Tensor output = normal(DataType.FLOAT32);
    if (device.isCuda()) {
      return () -> output.copyFrom(input);
    }
    Pointer from = new Address(input);
    Pointer to = new Address(output);
    return () -> Pointer.memcpy(to, from, input.byteSize());
  }

  private Runnable cast(DataType from, DataType to) {
    Tensor input = normal(from);
    Tensor output = normal(to);
    return () -> output.copyFrom(input);
  }

  private Runnable heapCast(DataType from, DataType to) {
    DataType narrow = from == DataType.FLOAT32 ? to : from;
    float[] values = normal(DataType.FLOAT32).toFloatArray();
    byte[] codes = codes(narrow);
    return narrow == to
        ? () -> narrow.encode(values, codes, Cast.DEFAULT)
        : () -> narrow.decode(codes, values);
  }

  private Runnable sum(int n, DataType type, String accumulate) {
    List<Tensor> inputs = Stream.generate(() -> normal(type)).limit(n).toList();
    Tensor output = normal(type);
    Reduction reduction =
        switch (accumulate) {
          case "auto" -> Reduction.sum();
          case "wide" -> Reduction.sum().wide();
          case "exact" -> Reduction.sum().exact();
          default -> Reduction.sum().accumulateIn(DataType.parse(accumulate));
        };
    return () -> reduction.apply(inputs, output);
  }

  private Runnable javaSum(int n, DataType type) {
    return JavaLoops.sum(type, Stream.generate(() -> codes(type)).limit(n).toArray(byte[][]::new));
  }

  private Runnable scale(Quantization scheme, boolean quantizes) {
    int columns = Math.min(count, 4096);
    Tensor values = normal(DataType.FLOAT32).reshape(count / columns, columns);
    QuantizedTensor quantized = scheme.quantize(values);
    owned.addAll(List.of(quantized.codes(), quantized.scales()));
    return quantizes ? () -> quantized.copyFrom(values) : () -> quantized.copyTo(values);
  }

  private byte[] codes(DataType type) {
    return normal(type).toByteArray();
  }

  /** Returns a tensor of the sample, repeated, from a place of its own so that inputs differ. */
  private Tensor normal(DataType type) {
    Tensor tensor = Tensor.zeros(type, device, count);
    int filled = Math.min(count, SAMPLE.length / 2);
    try (Tensor sample = Tensor.of(SAMPLE)) {
      tensor
          .slice(0, filled)
          .copyFrom(sample.slice(997L * owned.size(), 997L * owned.size() + filled));
    }
    for (long done = filled; done < count; done *= 2) {
      long size = Math.min(done, count - done);
      tensor.slice(done, done + size).copyFrom(tensor.slice(0, size));
    }
    owned.add(tensor);
    return tensor;
  }

  private static float[] normalSample(int size) {
    Random random = new Random(1);
    float[] values = new float[size];
    for (int i = 0; i < size; i++) {
      values[i] = (float) (SPREAD * random.nextGaussian());
    }
    return values;
  }

  private static final class Address extends BytePointer {
    Address(Tensor tensor) {
      address = tensor.address();
    }
  }
}
