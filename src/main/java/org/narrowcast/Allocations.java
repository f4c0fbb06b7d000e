package org.narrowcast;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.util.function.Supplier;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.NativeLibrary;

/** The three sources of a tensor's memory, each with its way of letting go. */
final class Allocations {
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
    Runnable afterQueuedWork =
        () -> {
          try {
            device.synchronize();
          } finally {
            release.run();
          }
        };
    return new Memory(new Handle(description, afterQueuedWork), address, true);
  }
}
