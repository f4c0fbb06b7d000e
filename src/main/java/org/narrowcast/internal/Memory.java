package org.narrowcast.internal;

import static java.util.Objects.requireNonNull;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Tensor;

/**
 * The memory that a tensor and its slices share.
 *
 * @param handle guards the memory
 * @param address where it starts
 * @param writable false for a read-only buffer
 */
public record Memory(Handle handle, long address, boolean writable) {
  private static @Nullable Function<Tensor, Memory> finder;

  /** Called once by {@link Tensor}, so that this package can see what its API does not show. */
  public static void findWith(Function<Tensor, Memory> memoryOfTensor) {
    finder = memoryOfTensor;
  }

  /** Returns the memory that a tensor lies in. */
  public static Memory of(Tensor tensor) {
    return requireNonNull(finder).apply(requireNonNull(tensor, "tensor"));
  }
}
