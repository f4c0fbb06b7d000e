package org.narrowcast.internal;

import static org.narrowcast.internal.Call.check;
import static org.narrowcast.internal.VirtualThreads.runOnPlatform;

import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;
import org.narrowcast.internal.Abi.ncast_buffer;

/**
 * The frequent native calls that may wait for another rank, directly or behind a GPU's queued
 * collective. Each leaves a {@linkplain VirtualThreads virtual thread}, and makes no garbage on any
 * other.
 */
public final class Waits {
  private Waits() {}

  /** Does {@link CollectiveCalls#run}. */
  public static void run(@Nullable Object array, long comm, long request) {
    if (VirtualThreads.isCurrent()) {
      runOnPlatform(() -> run(array, comm, request));
    } else {
      check(CollectiveCalls.run(array, comm, request));
    }
  }

  /** Does {@link CollectiveCalls#exchange}. */
  public static void exchange(long comm, long transfers, int count, long stream) {
    if (VirtualThreads.isCurrent()) {
      runOnPlatform(() -> exchange(comm, transfers, count, stream));
    } else {
      check(CollectiveCalls.exchange(null, comm, transfers, count, stream));
    }
  }

  /** Copies between devices. */
  public static void copy(ncast_buffer input, ncast_buffer output, long stream) {
    if (VirtualThreads.isCurrent()) {
      runOnPlatform(() -> copy(input, output, stream));
    } else {
      check(Abi.ncast_copy(input, output, stream));
    }
  }

  /** Waits for one stream. */
  public static void synchronize(Device device, long stream) {
    if (VirtualThreads.isCurrent()) {
      runOnPlatform(() -> synchronize(device, stream));
    } else {
      check(Abi.ncast_stream_synchronize(device.index(), stream));
    }
  }

  /** Waits for all of a device's streams. */
  public static void synchronize(Device device) {
    if (VirtualThreads.isCurrent()) {
      runOnPlatform(() -> synchronize(device));
    } else {
      check(Abi.ncast_synchronize(device.index()));
    }
  }
}
