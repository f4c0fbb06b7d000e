package org.narrowcast.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.bytedeco.cuda.global.cudart.cudaSetDevice;
import static org.bytedeco.cuda.global.nccl.NCCL_UNIQUE_ID_BYTES;
import static org.bytedeco.cuda.global.nccl.ncclBcast;
import static org.bytedeco.cuda.global.nccl.ncclCommAbort;
import static org.bytedeco.cuda.global.nccl.ncclCommCount;
import static org.bytedeco.cuda.global.nccl.ncclCommCuDevice;
import static org.bytedeco.cuda.global.nccl.ncclCommInitRank;
import static org.bytedeco.cuda.global.nccl.ncclCommUserRank;
import static org.bytedeco.cuda.global.nccl.ncclGetErrorString;
import static org.bytedeco.cuda.global.nccl.ncclGetUniqueId;
import static org.bytedeco.cuda.global.nccl.ncclSuccess;
import static org.bytedeco.cuda.global.nccl.ncclUint8;

import java.util.Arrays;
import java.util.function.ToIntBiFunction;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.jspecify.annotations.Nullable;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;
import org.narrowcast.internal.VirtualThreads;

/**
 * Communicators whose GPU data travels through the NCCL that the presets load. NCCL moves the bytes
 * and Narrowcast does the arithmetic, so every type and accumulator works, with the CPU's bits.
 *
 * <p>Every rank makes the same call. A builder that is passed here must not name a device.
 */
public final class Nccl {
  private static final int SHIM_CODE = 0x4E43;
  private static final int RENDEZVOUS_BYTES = 512;

  private Nccl() {}

  /** Opens a communicator, with an {@code ncclComm} of its own. It makes the device current. */
  public static Communicator open(Communicator.Builder builder, Device device) {
    requireRealNccl();
    if (!device.isCuda()) {
      throw new IllegalArgumentException("NCCL works on a CUDA device, not on the cpu");
    }
    Communicator world = builder.open();
    ncclComm comm = new ncclComm();
    try (ncclUniqueId id = new ncclUniqueId();
        Tensor bytes =
            Tensor.wrap(id.internal().capacity(NCCL_UNIQUE_ID_BYTES).asBuffer(), DataType.UINT8)) {
      Cuda.check(cudaSetDevice(device.index()), "selecting " + device);
      if (world.rank() == 0) {
        check(ncclGetUniqueId(id), "creating an id");
      }
      world.broadcast(bytes, 0);
      VirtualThreads.runOnPlatform(
          () -> {
            Cuda.check(cudaSetDevice(device.index()), "selecting " + device);
            check(ncclCommInitRank(comm, world.size(), id, world.rank()), "joining");
          });
      world.adoptNcclAddress(comm.address(), device);
      return world;
    } catch (RuntimeException e) {
      world.abort(e.toString());
      world.close();
      if (!comm.isNull()) {
        ncclCommAbort(comm);
      }
      throw e;
    }
  }

  /**
   * Opens a communicator over {@code comm}, whose rank and size the builder's must equal. If this
   * returns, the communicator owns {@code comm} and destroys it when it closes or fails. Until then
   * the caller may go on using it, between the communicator's calls.
   */
  public static Communicator adopt(ncclComm comm, Communicator.Builder builder) {
    Device device = deviceOf(comm);
    Communicator world = builder.open();
    try {
      world.adoptNcclAddress(comm.address(), device);
      return world;
    } catch (RuntimeException e) {
      world.close();
      throw e;
    }
  }

  /**
   * Does {@link #adopt(ncclComm, Communicator.Builder)} for ranks that have no launcher and no
   * rendezvous. They learn of one through {@code comm}.
   *
   * @param host where rank 0 listens for the others, which ignore it
   */
  public static Communicator adopt(ncclComm comm, String host) {
    Device device = deviceOf(comm);
    int rank = ask(comm, (of, answer) -> ncclCommUserRank(of, answer));
    int size = ask(comm, (of, answer) -> ncclCommCount(of, answer));
    try (Rendezvous own = rank == 0 ? listen(host, comm, device) : null) {
      String meeting = broadcast(comm, device, own);
      if (meeting.isEmpty()) {
        throw new CollectiveException("rank 0 cannot host a rendezvous; its error says why", null);
      }
      return adopt(comm, Communicator.builder(Rendezvous.parse(meeting)).rank(rank, size));
    }
  }

  /** NCCL never times out, so the other ranks must hear of a failure too. */
  private static Rendezvous listen(String host, ncclComm comm, Device device) {
    try {
      return Rendezvous.create(host);
    } catch (RuntimeException e) {
      broadcast(comm, device, null);
      throw e;
    }
  }

  private static String broadcast(ncclComm comm, Device device, @Nullable Rendezvous meeting) {
    try (CudaStream stream = CudaStream.create(device);
        CudaStream.Scope unused = stream.use();
        Tensor text = Tensor.zeros(DataType.UINT8, device, RENDEZVOUS_BYTES)) {
      if (meeting != null) {
        text.copyFrom(Arrays.copyOf(meeting.toString().getBytes(UTF_8), RENDEZVOUS_BYTES));
      }
      check(
          ncclBcast(Cuda.pointerTo(text), text.count(), ncclUint8, 0, comm, Cuda.streamOf(stream)),
          "sharing a rendezvous");
      return new String(text.toByteArray(), UTF_8).trim();
    }
  }

  private static Device deviceOf(ncclComm comm) {
    if (comm.isNull()) {
      throw new IllegalArgumentException("the ncclComm is null; call ncclCommInitRank first");
    }
    requireRealNccl();
    return Device.cuda(ask(comm, (of, answer) -> ncclCommCuDevice(of, answer)));
  }

  private static int ask(ncclComm comm, ToIntBiFunction<ncclComm, int[]> query) {
    int[] answer = new int[1];
    check(query.applyAsInt(comm, answer), "reading the communicator");
    return answer[0];
  }

  private static void requireRealNccl() {
    if (ncclGetErrorString(SHIM_CODE).getString().equals("narrowcast")) {
      throw new UnsupportedOperationException(
          "the presets loaded Narrowcast's NCCL shim, and real NCCL is needed; do not preload it");
    }
  }

  private static void check(int result, String action) {
    if (result != ncclSuccess) {
      throw new CollectiveException(
          action + " failed in NCCL: " + ncclGetErrorString(result).getString(), null);
    }
  }
}
