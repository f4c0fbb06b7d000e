package org.narrowcast.collective;

import org.jspecify.annotations.Nullable;

/** Chooses each call's algorithm. Give it to {@link Communicator.Builder#selector}. */
@FunctionalInterface
public interface Selector {
  /**
   * Returns one of {@link Communicator#algorithms}, or null to leave the choice to the built-in
   * selector. All ranks must choose alike.
   */
  @Nullable String select(Request request);
}
