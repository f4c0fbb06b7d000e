package org.narrowcast.internal;

import static java.util.Objects.requireNonNull;

import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Tensor;

/**
 * The memory that a tensor and its slices share.
 *
 * @param handle guards the memory
 * @param address where it starts
 * @param writable false for a read-only buffer
 * @param isBigEndian true for a buffer in that order, which holds only types of a byte or less
 */
public record Memory(Handle handle, long address, boolean writable, boolean isBigEndian) {
  private static @Nullable Function<Tensor, Memory> finder;
  private static @Nullable BiFunction<Tensor, Memory, Tensor> mover;

  /** Called once by {@link Tensor}, so that this package can see what its API does not show. */
  public static void findWith(
      Function<Tensor, Memory> memoryOfTensor, BiFunction<Tensor, Memory, Tensor> withMemory) {
    finder = memoryOfTensor;
    mover = withMemory;
  }

  /** Returns the same tensor, owner or not, refusing to be written. */
  public static Tensor readOnly(Tensor tensor) {
    Memory memory = of(tensor);
    return requireNonNull(mover)
        .apply(tensor, new Memory(memory.handle, memory.address, false, memory.isBigEndian));
  }

  /** Returns this memory, or throws if {@code tensor}, which lies in it, cannot be written. */
  public Memory requireWritable(Tensor tensor) {
    if (!writable) {
      throw new IllegalArgumentException(
          tensor + " wraps a read-only buffer, so it cannot be written");
    }
    return this;
  }

  /** Returns the memory that a tensor lies in. */
  public static Memory of(Tensor tensor) {
    return requireNonNull(finder).apply(requireNonNull(tensor, "tensor"));
  }
}
