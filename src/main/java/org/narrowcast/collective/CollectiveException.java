package org.narrowcast.collective;

import org.jspecify.annotations.Nullable;

/**
 * A join or a collective failed. The message names the call, the rank at fault and the cause.
 *
 * <p>The call's output is undefined, and nothing else was written. The communicator is aborted on
 * every rank, so later calls fail at once: close it, and open another to go on.
 */
public final class CollectiveException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** Creates one; {@code cause} may be null. */
  public CollectiveException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }
}
