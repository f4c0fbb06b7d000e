package org.narrowcast.collective;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** How a rank joins. What is null is left to the environment, and without a rendezvous the rank. */
final class JoinOptions {
  final @Nullable String rendezvous;
  int rank;
  int size;
  @Nullable Duration timeout;
  Transport transport = Transport.AUTO;
  @Nullable String bindHost;
  @Nullable String advertisedHost;
  @Nullable String hostId;

  JoinOptions(@Nullable String rendezvous) {
    this.rendezvous = rendezvous;
  }
}
