package org.narrowcast.collective;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Array;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/**
 * The collectives on one kind of Java array. Each is one call, which other ranks may make with a
 * tensor.
 */
record ArrayCalls<A>(DataType type, BiConsumer<Tensor, A> fill, BiConsumer<Tensor, A> drain) {
  static final ArrayCalls<float[]> FLOATS =
      new ArrayCalls<>(DataType.FLOAT32, Tensor::copyFrom, Tensor::copyTo);
  static final ArrayCalls<double[]> DOUBLES =
      new ArrayCalls<>(DataType.FLOAT64, Tensor::copyFrom, Tensor::copyTo);
  static final ArrayCalls<int[]> INTS =
      new ArrayCalls<>(DataType.INT32, Tensor::copyFrom, Tensor::copyTo);
  static final ArrayCalls<long[]> LONGS =
      new ArrayCalls<>(DataType.INT64, Tensor::copyFrom, Tensor::copyTo);
  static final ArrayCalls<byte[]> BYTES =
      new ArrayCalls<>(DataType.INT8, Tensor::copyFrom, Tensor::copyTo);

  /** Returns {@code data}. Only an algorithm or a selector in Java needs a copy, as a tensor. */
  A allReduce(Dispatcher dispatcher, A data, Reduction reduction) {
    requireNonNull(reduction, "reduction");
    if (dispatcher.isAlwaysNative) {
      dispatcher.comm.allReduceArray(data, lengthOf(data), type, reduction, null);
      return data;
    }
    try (Tensor copy = Tensor.zeros(type, Device.CPU, lengthOf(data))) {
      fill.accept(copy, data);
      dispatcher.reduce(Collective.ALL_REDUCE, copy, copy, reduction, 0);
      drain.accept(copy, data);
      return data;
    }
  }

  void broadcast(Dispatcher dispatcher, A data, int root) {
    boolean isRoot = dispatcher.comm.rank == root;
    try (Tensor copy = Tensor.zeros(type, Device.CPU, lengthOf(data))) {
      if (isRoot) {
        fill.accept(copy, data);
      }
      dispatcher.move(Collective.BROADCAST, copy, copy, root);
      if (!isRoot) {
        drain.accept(copy, data);
      }
    }
  }

  CompletableFuture<@Nullable Void> allReduceAsync(
      Dispatcher dispatcher, A data, Reduction reduction) {
    requireNonNull(data, "data");
    requireNonNull(reduction, "reduction");
    return dispatcher.comm.submit(() -> allReduce(dispatcher, data, reduction));
  }

  private int lengthOf(A data) {
    return Array.getLength(requireNonNull(data, "data"));
  }
}
