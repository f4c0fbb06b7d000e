package org.narrowcast.cli.pieces;

import java.util.ArrayList;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/**
 * One thread's working memory. Each piece takes the buffers of the piece before it, so they stay in
 * the cache and nothing is allocated. Tensors live on the CPU, and visit the device to be computed.
 */
public final class Scratch implements AutoCloseable {
  private final Pool host = new Pool(Device.CPU);
  private final Pool compute;

  /** Starts with no buffers; {@code device} is the one that computes. */
  public Scratch(Device device) {
    compute = device.equals(Device.CPU) ? host : new Pool(device);
  }

  /** Returns a CPU tensor with any contents, valid until {@link #reset}. */
  public Tensor take(DataType type, long... shape) {
    return host.take(type, shape);
  }

  /** Does {@link #take} on the device that computes. */
  public Tensor takeOnDevice(DataType type, long... shape) {
    return compute.take(type, shape);
  }

  /** Returns the tensor if it is on the device that computes, and else a copy there. */
  public Tensor toDevice(Tensor tensor) {
    return compute.fetch(tensor);
  }

  /** Returns the tensor if it is on the CPU, and else a copy there. */
  public Tensor toHost(Tensor tensor) {
    return host.fetch(tensor);
  }

  /** Gives back every tensor. */
  public void reset() {
    host.used = 0;
    compute.used = 0;
  }

  /** Runs {@code work}, and gives back the tensors that it took. */
  public void temporarily(Runnable work) {
    int hostUsed = host.used;
    int computeUsed = compute.used;
    work.run();
    host.used = hostUsed;
    compute.used = computeUsed;
  }

  @Override
  public void close() {
    host.buffers.forEach(Tensor::close);
    compute.buffers.forEach(Tensor::close);
  }

  private static final class Pool {
    private final Device device;
    private final List<Tensor> buffers = new ArrayList<>();
    private int used;

    Pool(Device device) {
      this.device = device;
    }

    Tensor take(DataType type, long... shape) {
      long count = Blocks.product(shape);
      long bytes = type.byteSize(count);
      // No view ends in the middle of a byte.
      boolean needsItsOwn = count % type.packingUnit() != 0;
      if (used == buffers.size()) {
        buffers.add(Tensor.zeros(type, device, shape));
      } else if (needsItsOwn || buffers.get(used).byteSize() < bytes) {
        buffers.set(used, Tensor.zeros(type, device, shape)).close();
      }
      Tensor buffer = buffers.get(used++);
      return (needsItsOwn ? buffer : buffer.view(DataType.UINT8).slice(0, bytes).view(type))
          .reshape(shape);
    }

    Tensor fetch(Tensor tensor) {
      if (tensor.device().equals(device)) {
        return tensor;
      }
      Tensor copy = take(tensor.type(), tensor.shape());
      copy.copyFrom(tensor);
      return copy;
    }
  }
}
