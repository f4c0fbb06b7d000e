package org.narrowcast.internal;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;
import org.narrowcast.collective.Communicator;

/** Lets the CUDA integration give a communicator an {@code ncclComm_t}. */
public final class AdoptedNccl {
  /** Calls {@code ncast_comm_open_device}. */
  public interface Opener {
    /** {@code ncclComm} is an address. */
    void open(Communicator communicator, Device device, long ncclComm);
  }

  private static volatile @Nullable Opener opener;

  private AdoptedNccl() {}

  /** {@link Communicator} calls this when it is loaded. */
  public static void openWith(Opener given) {
    opener = given;
  }

  /** Every rank calls it. If it returns, {@code communicator} owns {@code ncclComm}. */
  public static void attach(Communicator communicator, Device device, long ncclComm) {
    requireNonNull(opener).open(communicator, device, ncclComm);
  }
}
