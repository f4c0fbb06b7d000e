package org.narrowcast.benchmarks;

import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.INT64;

import java.util.List;
import java.util.stream.IntStream;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Order;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.internal.Abi;

/** Turns a job's words into the call that they name. */
final class Workloads {
  private static final int MATRIX_COLUMNS = 4096;

  private final Job job;
  private final Inputs inputs;

  private Workloads(Job job, Inputs inputs) {
    this.job = job;
    this.inputs = inputs;
  }

  static Workload of(Job job, Inputs inputs) {
    Workloads works = new Workloads(job, inputs);
    return switch (job.word(0)) {
      case "empty-call" -> new Workload(Abi::ncast_cuda_device_count);
      case "copy" -> new Workload(works.copy());
      case "read" -> new Workload(works.read());
      case "cast" -> new Workload(works.cast(job.type(1), job.type(2)));
      case "heap-cast" -> new Workload(works.heapCast(job.type(1), job.type(2)));
      case "sum" -> new Workload(works.sum(job.number(1), job.type(2), job.word(3)));
      case "quantize", "dequantize" -> new Workload(works.scale(Quantization.parse(job.word(1))));
      case "dot-rows" -> new Workload(works.dotRows(job.word(1), job.number(2)));
      case "sort" -> works.sort(job.type(1));
      case "java" -> JavaLoops.of(job, inputs);
      default -> new Workload(works.along(inputs.input(job.type(1))));
    };
  }

  private Runnable copy() {
    Tensor input = inputs.input(FLOAT32);
    Tensor output = inputs.output(FLOAT32);
    if (job.device().isCuda()) {
      return () -> output.copyFrom(input);
    }
    Pointer from = new Address(input);
    Pointer to = new Address(output);
    long bytes = input.byteSize();
    return () -> Pointer.memcpy(to, from, bytes);
  }

  /** Reads as many bytes as the job counts, looking for one that is not there. */
  private Runnable read() {
    Pointer bytes = new Address(inputs.zeros(DataType.UINT8, job.count()));
    Pointer.memset(bytes, 1, job.count());
    return () -> Pointer.memchr(bytes, 0, job.count());
  }

  private Runnable cast(DataType from, DataType to) {
    Tensor input = inputs.input(from);
    Tensor output = inputs.output(to);
    return () -> output.copyFrom(input);
  }

  private Runnable heapCast(DataType from, DataType to) {
    DataType narrow = from == FLOAT32 ? to : from;
    float[] values = inputs.input(FLOAT32).toFloatArray();
    byte[] codes = inputs.input(narrow).toByteArray();
    return narrow == to
        ? () -> narrow.encode(values, codes, Cast.DEFAULT)
        : () -> narrow.decode(codes, values);
  }

  private Runnable sum(int ways, DataType type, String accumulator) {
    List<Tensor> terms = IntStream.range(0, ways).mapToObj(i -> inputs.input(type, i)).toList();
    Tensor output = inputs.output(type);
    Reduction reduction = sumIn(accumulator);
    return () -> reduction.apply(terms, output);
  }

  private Runnable scale(Quantization scheme) {
    Tensor values = inputs.input(FLOAT32).reshape(job.count() / MATRIX_COLUMNS, MATRIX_COLUMNS);
    QuantizedTensor quantized = scheme.quantize(values);
    inputs.own(quantized.codes());
    inputs.own(quantized.scales());
    return job.word(0).equals("quantize")
        ? () -> quantized.copyFrom(values)
        : () -> quantized.copyTo(values);
  }

  private Runnable dotRows(String scheme, int columns) {
    int rows = job.count() / columns;
    Tensor values = inputs.input(FLOAT32).slice(0, (long) rows * columns).reshape(rows, columns);
    Tensor query = inputs.zeros(FLOAT32, columns);
    query.copyFrom(values.slice(0, columns));
    Tensor scores = inputs.zeros(FLOAT32, rows);
    QuantizedTensor matrix = Quantization.parse(scheme).quantize(values);
    inputs.own(matrix.codes());
    inputs.own(matrix.scales());
    return () -> Tensors.dotRows(matrix, query, scores);
  }

  private Workload sort(DataType type) {
    Tensor unsorted = inputs.input(type);
    Tensor keys = inputs.output(type);
    return new Workload(() -> Tensors.sort(keys), () -> keys.copyFrom(unsorted));
  }

  /** The operations along one tensor. Each writes to a tensor, so that a GPU need not wait. */
  private Runnable along(Tensor x) {
    DataType type = x.type();
    switch (job.word(0)) {
      case "total" -> {
        Tensor total = inputs.zeros(FLOAT32, 1);
        Reduction reduction = sumIn(job.word(2));
        return () -> Tensors.reduce(x, total, reduction);
      }
      case "row-sums" -> {
        int rows = job.count() / job.number(2);
        Tensor matrix = x.reshape(rows, job.number(2));
        Tensor sums = inputs.zeros(type, rows);
        return () -> Tensors.reduceRows(matrix, sums, Reduction.sum());
      }
      case "scan" -> {
        Tensor sums = inputs.output(type);
        return () -> Tensors.inclusiveScan(x, sums, Reduction.sum());
      }
      case "histogram" -> {
        Tensor counts = inputs.zeros(INT64, 256);
        return () -> Tensors.histogram(x, counts, -4, 4);
      }
      case "argmax" -> {
        Tensor index = inputs.zeros(INT64, 1);
        Tensor row = x.reshape(1, job.count());
        return () -> Tensors.argmaxRows(row, index);
      }
      case "argsort" -> {
        Tensor indices = inputs.output(INT64);
        return () -> Tensors.argsort(x, indices, Order.ASCENDING);
      }
      case "top" -> {
        Tensor values = inputs.zeros(type, job.number(2));
        Tensor indices = inputs.zeros(INT64, job.number(2));
        return () -> Tensors.topK(x, values, indices, Order.DESCENDING);
      }
      case "axpy" -> {
        Tensor y = inputs.input(type, 1);
        Tensor output = inputs.output(type);
        return () -> Tensors.axpy(0.5, x, y, output);
      }
      // These two return a number, and so do wait; their peers then wait too.
      case "dot" -> {
        Tensor y = inputs.input(type, 1);
        return () -> Tensors.dot(x, y);
      }
      case "norm" -> {
        return () -> Tensors.norm(x);
      }
      default -> throw new IllegalArgumentException("unknown work: " + job.words());
    }
  }

  static Reduction sumIn(String accumulator) {
    return switch (accumulator) {
      case "default" -> Reduction.sum();
      case "auto" -> Reduction.sum().auto();
      case "wide" -> Reduction.sum().wide();
      case "exact" -> Reduction.sum().exact();
      default -> Reduction.sum().accumulateIn(DataType.parse(accumulator));
    };
  }

  private static final class Address extends BytePointer {
    Address(Tensor tensor) {
      address = tensor.address();
    }
  }
}
