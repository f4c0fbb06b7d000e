package org.narrowcast.collective;

import java.time.Duration;

/** What one rank's communicator has done since it was opened, at one moment. */
public final class Statistics {
  private final long calls;
  private final long bytesSent;
  private final long bytesReceived;
  private final Duration waitingTime;

  Statistics(long calls, long bytesSent, long bytesReceived, Duration waitingTime) {
    this.calls = calls;
    this.bytesSent = bytesSent;
    this.bytesReceived = bytesReceived;
    this.waitingTime = waitingTime;
  }

  /** Returns how many collectives, sends and receives it has started. */
  public long calls() {
    return calls;
  }

  /** Returns the bytes of data that it sent to other ranks: compressed, and without headers. */
  public long bytesSent() {
    return bytesSent;
  }

  /** Returns the bytes of data that it received, counted as {@link #bytesSent} are. */
  public long bytesReceived() {
    return bytesReceived;
  }

  /** Returns how long it waited for other ranks, less the first microseconds of each wait. */
  public Duration waitingTime() {
    return waitingTime;
  }

  @Override
  public String toString() {
    return "%d calls, %d bytes sent, %d received, %d ms of waiting"
        .formatted(calls, bytesSent, bytesReceived, waitingTime.toMillis());
  }
}
