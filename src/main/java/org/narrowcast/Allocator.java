package org.narrowcast;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.Memory;

/**
 * Allocates the tensors of one device, and takes back those that were dropped unclosed.
 *
 * <p>A tensor is a few bytes on the heap, so the collector sees no reason to run however much
 * memory lies behind it. This asks for a collection when the open tensors have grown by half since
 * the last, and before it gives up. A program that closes its tensors pays for a few in its life.
 */
final class Allocator {
  private static final long LEAST_GROWTH = 512 << 20;

  /** A smaller tensor takes about as much of the heap, where the collector sees it. */
  private static final long LEAST_COUNTED_BYTES = 256;

  private static final Map<Device, Allocator> ALL = new ConcurrentHashMap<>();

  private final Device device;
  private final Set<Block> blocks = ConcurrentHashMap.newKeySet();
  private final AtomicLong liveBytes = new AtomicLong();
  private volatile long collectAbove = LEAST_GROWTH;

  private Allocator(Device device) {
    this.device = device;
  }

  static Allocator of(Device device) {
    return ALL.computeIfAbsent(device, Allocator::new);
  }

  Memory allocate(DataType type, long count, Supplier<String> description) {
    if (liveBytes.get() > collectAbove) {
      collectIfGrown();
    }
    Block block = new Block(allocateOrCollect(type, count), type, count);
    Handle handle = new Handle(description, block::free);
    if (type.byteSize(count) >= LEAST_COUNTED_BYTES) {
      block.reclaim = handle.reclaimer();
      liveBytes.addAndGet(type.byteSize(count));
      blocks.add(block);
    }
    return new Memory(handle, block.address, true, false);
  }

  private long allocateOrCollect(DataType type, long count) {
    try (Call call = Call.begin()) {
      try {
        return call.allocate(count, type, device);
      } catch (OutOfMemoryError e) {
        collect();
        return call.allocate(count, type, device);
      }
    }
  }

  private synchronized void collectIfGrown() {
    if (liveBytes.get() > collectAbove) {
      collect();
    }
  }

  private synchronized void collect() {
    System.gc();
    for (Block block : blocks) {
      if (block.reclaim != null) {
        block.reclaim.run();
      }
    }
    long live = liveBytes.get();
    collectAbove = live + Math.max(LEAST_GROWTH, live / 2);
  }

  private final class Block {
    final long address;
    final DataType type;
    final long count;
    // Null for a block that is too small to count.
    @Nullable Runnable reclaim;

    Block(long address, DataType type, long count) {
      this.address = address;
      this.type = type;
      this.count = count;
    }

    void free() {
      try (Call call = Call.begin()) {
        Call.check(Abi.ncast_free(call.buffer(address, count, type, device)));
      } finally {
        if (reclaim != null) {
          liveBytes.addAndGet(-type.byteSize(count));
          blocks.remove(this);
        }
      }
    }
  }
}
