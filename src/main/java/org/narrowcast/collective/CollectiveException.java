package org.narrowcast.collective;

import org.jspecify.annotations.Nullable;

/**
 * A join or a collective failed. The message names the call, the rank at fault and the cause.
 *
 * <p>The call's output is undefined, and nothing else was written. The communicator is aborted on
 * every rank, so later calls fail at once: {@linkplain Communicator#shrink shrink} it to go on with
 * the ranks that are left, or close it.
 */
public final class CollectiveException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int[] failedRanks;

  /** Creates one that names no rank; {@code cause} may be null. */
  public CollectiveException(String message, @Nullable Throwable cause) {
    this(message, cause, new int[0]);
  }

  /** Creates one with these {@link #failedRanks}. */
  public CollectiveException(String message, @Nullable Throwable cause, int[] failedRanks) {
    super(message, cause);
    this.failedRanks = failedRanks.clone();
  }

  /**
   * Returns the ranks that this one knew to be lost, in order: they have died, are on a host that
   * does not answer, or left while they were needed. It is empty after any other failure, such as a
   * disagreement, an abort or a timeout.
   *
   * <p>When several ranks are lost at once, the others may each know of only some. {@link
   * Communicator#formerRanks} has the list that they agree on.
   */
  public int[] failedRanks() {
    return failedRanks.clone();
  }
}
