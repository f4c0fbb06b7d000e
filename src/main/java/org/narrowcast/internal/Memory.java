package org.narrowcast.internal;

import static java.util.Objects.requireNonNull;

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
  /** Returns this memory, or throws if {@code tensor}, which lies in it, cannot be written. */
  public Memory requireWritable(Tensor tensor) {
    if (!writable) {
      throw new IllegalArgumentException(
          tensor + " wraps a read-only buffer, so it cannot be written");
    }
    return this;
  }

  /** Returns the memory that a tensor lies in. */
  public static Memory of(MemoryHolder tensor) {
    return requireNonNull(tensor, "tensor").memory;
  }
}
