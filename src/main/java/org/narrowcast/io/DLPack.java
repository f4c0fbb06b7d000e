package org.narrowcast.io;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.bytedeco.javacpp.Pointer;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.Waits;

/**
 * Shares tensors with PyTorch, JAX, CuPy and others through DLPack 1.x, on the CPU or a GPU, with
 * no copy. An address here is that of a {@code DLManagedTensorVersioned}.
 *
 * <p>DLPack has no code for e4m3b15 and e4m3b15fn, so they travel as uint8; {@link Tensor#view}
 * gives the type back. So do float80, complex160 and complex256, with one more dimension for an
 * element's bytes. e2m1fn travels in pairs, as PyTorch's {@code float4_e2m1fn_x2}, unless its rows
 * are of odd length.
 */
public final class DLPack {
  private DLPack() {}

  /**
   * Takes over another library's tensor. Closing the result calls its deleter. A wrong address can
   * crash the JVM. If this throws, the tensor is still the caller's to {@link #deleteAddress
   * delete}.
   *
   * <p>On a GPU, the producer's queued work must be done, or ordered before this thread's stream.
   *
   * @return an owner, which cannot be written if the producer marked it read-only
   * @throws IllegalArgumentException if the strides are not contiguous and row-major
   * @throws UnsupportedOperationException for another major version, device or type
   */
  public static Tensor fromAddress(long address) {
    long[] shape = new long[Abi.NCAST_MOST_DIMENSIONS];
    int[] dimensions = new int[1];
    int[] readOnly = new int[1];
    try (Call call = Call.begin()) {
      Abi.ncast_buffer found = call.buffer(0, 0, DataType.UINT8, Device.CPU);
      Call.check(Abi.ncast_dlpack_read(address, found, shape, dimensions, readOnly));
      Device device = found.device() == Abi.NCAST_CPU ? Device.CPU : Device.cuda(found.device());
      var unused = device.describe(); // Throws if the device cannot be used.
      Pointer data = found.data();
      long first = data == null ? 0 : data.address();
      DataType type = DataType.fromId(found.type());
      Runnable release = () -> deleteAddress(address);
      long[] sides = Arrays.copyOf(shape, dimensions[0]);
      return readOnly[0] == 0
          ? Tensor.wrapAddress(first, type, device, release, sides)
          : Tensor.wrapReadOnlyAddress(first, type, device, release, sides);
    }
  }

  /**
   * Shares a tensor or a slice. The consumer must call the deleter once, from any thread, while the
   * JVM runs. The tensor stays the caller's to close, at any time: its memory is freed when both
   * have let go. On a GPU this waits for this thread's stream, so the consumer may use any.
   */
  public static long toAddress(Tensor tensor) {
    long[] shape = tensor.shape();
    long[] address = new long[1];
    Device device = tensor.device();
    Memory memory = Memory.of(tensor);
    try (Call call = Call.begin()) {
      Abi.ncast_buffer buffer = call.input(tensor);
      if (device.isCuda()) {
        Waits.synchronize(device, Call.stream(device));
      }
      Pointer loan = Loans.INSTANCE.open(memory.handle().share());
      int status =
          Abi.ncast_dlpack_create(
              buffer,
              shape,
              shape.length,
              memory.writable() ? 0 : 1,
              Loans.INSTANCE,
              loan,
              address);
      if (status != Abi.NCAST_OK) {
        Loans.INSTANCE.call(loan);
        Call.check(status);
      }
    }
    return address[0];
  }

  /** Calls the deleter of a tensor that no library took over. A wrong address can crash the JVM. */
  public static void deleteAddress(long address) {
    try (Call unused = Call.begin()) {
      Call.check(Abi.ncast_dlpack_delete(address));
    }
  }

  /** The one callback of every export; its context is a number that stands for a loan. */
  private static final class Loans extends Abi.ncast_release {
    static final Loans INSTANCE = new Loans();

    private final Map<Long, Runnable> open = new ConcurrentHashMap<>();
    private final AtomicLong count = new AtomicLong();

    Pointer open(Runnable end) {
      long number = count.incrementAndGet();
      open.put(number, end);
      return new Context(number);
    }

    /** An exception must not unwind through the consumer's native code. */
    @Override
    public void call(Pointer context) {
      try {
        open.getOrDefault(context.address(), () -> {}).run();
      } catch (RuntimeException | Error e) {
        System.getLogger("org.narrowcast")
            .log(System.Logger.Level.WARNING, "cannot release a tensor that DLPack shared", e);
      } finally {
        open.remove(context.address());
      }
    }
  }

  private static final class Context extends Pointer {
    Context(long number) {
      address = number;
    }
  }
}
