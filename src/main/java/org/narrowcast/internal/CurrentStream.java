package org.narrowcast.internal;

import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;

/**
 * The stream that a thread's GPU work goes to.
 *
 * @param device the stream's device
 * @param address the {@code cudaStream_t}
 * @param handle kept reachable, so that no cleaner destroys a stream that is current; or null
 * @param outer what was current before
 */
public record CurrentStream(
    Device device, long address, @Nullable Handle handle, @Nullable CurrentStream outer) {
  private static final ThreadLocal<@Nullable CurrentStream> INNERMOST = new ThreadLocal<>();

  /** Makes a stream current on this thread until {@link #pop}. */
  public static CurrentStream push(Device device, long address) {
    return push(device, address, null);
  }

  /** The same, for a stream that this library may own. */
  public static CurrentStream push(Device device, long address, @Nullable Handle handle) {
    CurrentStream pushed = new CurrentStream(device, address, handle, INNERMOST.get());
    INNERMOST.set(pushed);
    return pushed;
  }

  /** Returns this thread's stream for a device; 0 is the default stream. */
  public static long of(Device device) {
    CurrentStream stream = device.isCuda() ? INNERMOST.get() : null;
    while (stream != null && !stream.device.equals(device)) {
      stream = stream.outer;
    }
    return stream == null ? 0 : stream.address;
  }

  /** Runs {@code action} with the default streams, whichever are current on this thread. */
  public static void runWithNone(Runnable action) {
    CurrentStream current = INNERMOST.get();
    INNERMOST.set(null);
    try {
      action.run();
    } finally {
      INNERMOST.set(current);
    }
  }

  /** Makes the outer stream current again. */
  @SuppressWarnings("ReferenceEquality")
  public void pop() {
    if (INNERMOST.get() != this) {
      throw new IllegalStateException(
          "a stream's scope must be closed by the thread that opened it, innermost first");
    }
    INNERMOST.set(outer);
  }
}
