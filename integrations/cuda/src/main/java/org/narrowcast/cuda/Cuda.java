package org.narrowcast.cuda;

import static org.bytedeco.cuda.global.cudart.cudaGetErrorString;
import static org.bytedeco.cuda.global.cudart.cudaMemoryTypeDevice;
import static org.bytedeco.cuda.global.cudart.cudaMemoryTypeManaged;
import static org.bytedeco.cuda.global.cudart.cudaPointerGetAttributes;
import static org.bytedeco.cuda.global.cudart.cudaSuccess;

import java.lang.ref.Reference;
import java.util.Arrays;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.cudart.cudaPointerAttributes;
import org.bytedeco.javacpp.Pointer;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/**
 * Shares device memory and streams with the CUDA presets. Nothing is copied, and nothing changes
 * its owner.
 *
 * <pre>{@code
 * try (Tensor data = Cuda.wrap(pointer, DataType.BFLOAT16, count);
 *     CudaStream stream = Cuda.wrap(cudaStream, data.device());
 *     CudaStream.Scope scope = stream.use()) {
 *   world.allReduce(data, Reduction.sum());
 * }
 * }</pre>
 */
public final class Cuda {
  private Cuda() {}

  /**
   * Returns a tensor over device memory, from the pointer's position on. Keep the memory allocated
   * until the work on the tensor is done.
   *
   * @throws IllegalArgumentException if it is not device memory, or the shape passes its limit
   */
  @SuppressWarnings("ReachabilityFenceUsage") // The action exists only to hold the pointer.
  public static Tensor wrap(Pointer pointer, DataType type, long... shape) {
    long address = pointer.address() + pointer.position() * pointer.sizeof();
    Tensor tensor =
        Tensor.wrapAddress(
            address, type, deviceAt(address), () -> Reference.reachabilityFence(pointer), shape);
    long room = (pointer.limit() - pointer.position()) * pointer.sizeof();
    if (pointer.limit() != 0 && tensor.byteSize() > room) {
      tensor.close();
      throw new IllegalArgumentException(
          "%s of %s needs %d bytes, and the pointer has %d before its limit"
              .formatted(Arrays.toString(shape), type, tensor.byteSize(), room));
    }
    return tensor;
  }

  /** Wraps a stream of {@code device}, which the caller keeps alive. */
  public static CudaStream wrap(CUstream_st stream, Device device) {
    return CudaStream.wrapAddress(stream.address(), device);
  }

  /** Returns a pointer to a tensor's bytes. It is valid until the tensor is closed. */
  public static Pointer pointerTo(Tensor tensor) {
    return new TensorPointer(tensor);
  }

  /** Returns a stream as the presets take it. It is valid until the stream is closed. */
  public static CUstream_st streamOf(CudaStream stream) {
    return new CUstream_st(new Borrowed(stream.address()));
  }

  static void check(int result, String action) {
    if (result != cudaSuccess) {
      throw new IllegalStateException(
          action + " failed on the GPU: " + cudaGetErrorString(result).getString());
    }
  }

  private static Device deviceAt(long address) {
    try (cudaPointerAttributes attributes = new cudaPointerAttributes()) {
      check(cudaPointerGetAttributes(attributes, new Borrowed(address)), "looking a pointer up");
      int kind = attributes.type();
      if (kind != cudaMemoryTypeDevice && kind != cudaMemoryTypeManaged) {
        throw new IllegalArgumentException(
            "0x%x is not on a GPU; wrap host memory with Tensor.wrap".formatted(address));
      }
      return Device.cuda(attributes.device());
    }
  }

  private static final class Borrowed extends Pointer {
    Borrowed(long start) {
      address = start;
    }
  }

  private static final class TensorPointer extends Pointer {
    @SuppressWarnings("unused") // Keeps the collector from freeing the memory.
    private final Tensor owner;

    TensorPointer(Tensor tensor) {
      owner = tensor;
      address = tensor.address();
      limit = tensor.byteSize();
      capacity = limit;
    }
  }
}
