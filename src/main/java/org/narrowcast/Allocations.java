package org.narrowcast;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.NativeLibrary;

/** The three sources of a tensor's memory, each with its way of letting go. */
final class Allocations {
  private static final int RETRY_MILLISECONDS = 10;

  private Allocations() {}

  static Memory allocate(DataType type, Device device, long count, Supplier<String> description) {
    long address;
    try (Call call = Call.begin()) {
      address = call.allocate(count, type, device);
    }
    Runnable free =
        () -> {
          try (Call call = Call.begin()) {
            Call.check(Abi.ncast_free(call.buffer(address, count, type, device)));
          }
        };
    return new Memory(new Handle(description, free), address, true);
  }

  @SuppressWarnings("ReachabilityFenceUsage") // The action exists only to hold the buffer.
  static Memory share(ByteBuffer direct, Supplier<String> description) {
    long address = NativeLibrary.addressOf(direct);
    // The handle holds this action, and so keeps the buffer from the collector.
    Handle handle = new Handle(description, () -> Reference.reachabilityFence(direct));
    return new Memory(handle, address, !direct.isReadOnly());
  }

  static Memory adopt(long address, Device device, Runnable release, Supplier<String> description) {
    return new Memory(
        new Handle(description, () -> releaseAfterQueuedWork(device, release)), address, true);
  }

  /** Queued work may be waiting for this very thread's next collective; then it tries later. */
  private static void releaseAfterQueuedWork(Device device, Runnable release) {
    int[] isDone = {1};
    try {
      if (device.isCuda()) {
        NativeLibrary.require();
        Call.check(Abi.ncast_try_synchronize(device.index(), isDone));
      }
    } finally {
      if (isDone[0] != 0) {
        release.run();
      } else {
        CompletableFuture.delayedExecutor(RETRY_MILLISECONDS, TimeUnit.MILLISECONDS)
            .execute(() -> releaseAfterQueuedWork(device, release));
      }
    }
  }
}
