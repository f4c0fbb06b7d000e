package org.narrowcast;

import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.CurrentStream;
import org.narrowcast.internal.Handle;
import org.narrowcast.internal.NativeLibrary;
import org.narrowcast.internal.Waits;

/**
 * A queue of GPU work. Every operation on a GPU tensor goes to the calling thread's current stream,
 * which is the device's default stream unless {@link #use} names another.
 *
 * <pre>{@code
 * try (CudaStream stream = CudaStream.create(Device.cuda(0));
 *     CudaStream.Scope scope = stream.use()) {
 *   narrow.copyFrom(wide); // returns at once
 *   stream.synchronize();
 * }
 * }</pre>
 *
 * <p>Reading a tensor back to the CPU waits for the current stream. Streams do not wait for one
 * another, so synchronize before another stream uses a result.
 */
public final class CudaStream implements AutoCloseable {
  private final Device device;
  private final long address;
  private final Handle handle;

  private CudaStream(Device device, long address, Runnable release) {
    this.device = device;
    this.address = address;
    this.handle = new Handle(() -> "a stream on " + device, release);
  }

  /** Creates a stream, which the caller closes. */
  public static CudaStream create(Device device) {
    requireCuda(device);
    long[] created = new long[1];
    Call.check(Abi.ncast_stream_create(device.index(), created));
    return new CudaStream(
        device, created[0], () -> Call.check(Abi.ncast_stream_destroy(device.index(), created[0])));
  }

  /**
   * Wraps a {@code cudaStream_t} that someone else owns and keeps alive; 0 is the default stream. A
   * wrong address can crash the JVM.
   */
  public static CudaStream wrapAddress(long address, Device device) {
    requireCuda(device);
    return new CudaStream(device, address, () -> {});
  }

  /** Returns the stream's device. */
  public Device device() {
    return device;
  }

  /** Returns the {@code cudaStream_t}, for other libraries. */
  public long address() {
    handle.requireOpen();
    return address;
  }

  /** Makes this the calling thread's stream for its device until the scope is closed. */
  public Scope use() {
    handle.enter();
    return new Scope(handle, CurrentStream.push(device, address, handle));
  }

  /** Waits for the work that is queued on this stream. */
  public void synchronize() {
    try (Call call = Call.begin()) {
      call.hold(handle);
      Waits.synchronize(device, address);
    }
  }

  /**
   * Frees the stream; work that is queued on it still runs. Closing twice is harmless.
   *
   * @throws IllegalStateException if a scope of it is open
   */
  @Override
  public void close() {
    handle.close();
  }

  private static void requireCuda(Device device) {
    if (!device.isCuda()) {
      throw new IllegalArgumentException("the cpu has no streams; name a CUDA device");
    }
    NativeLibrary.require();
  }

  /** The time for which a stream is current. Close it on the thread that opened it. */
  public static final class Scope implements AutoCloseable {
    private final Handle handle;
    private final CurrentStream current;
    private boolean closed;

    private Scope(Handle handle, CurrentStream current) {
      this.handle = handle;
      this.current = current;
    }

    /** Makes the earlier stream current again, without waiting for this one. */
    @Override
    public void close() {
      if (!closed) {
        current.pop();
        closed = true;
        handle.leave();
      }
    }
  }
}
