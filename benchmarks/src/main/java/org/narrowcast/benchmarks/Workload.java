package org.narrowcast.benchmarks;

import org.jspecify.annotations.Nullable;

/**
 * A call to time.
 *
 * @param call does the work once
 * @param restore if the call changes its input, puts that back; it is not timed
 */
record Workload(Runnable call, @Nullable Runnable restore) {
  Workload(Runnable call) {
    this(call, null);
  }
}
