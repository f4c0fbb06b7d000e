package org.narrowcast.internal;

/**
 * The part of a {@code Tensor} that the library's other packages need, and its users must not see.
 * They reach it through {@link Memory#of}.
 */
public abstract class MemoryHolder {
  /** Shared with the slices. */
  protected final Memory memory;

  /** Only {@code Tensor} calls it. */
  protected MemoryHolder(Memory memory) {
    this.memory = memory;
  }
}
