package org.narrowcast.collective;

/**
 * Your own way to run a collective, built from the communicator's other calls. Give it to {@link
 * Communicator.Builder#register}.
 */
@FunctionalInterface
public interface Algorithm {
  /**
   * Runs one rank's part, on the calling thread and its stream, once the request has been checked
   * and compared with the other ranks'. The calls that it makes on {@code world} use the built-in
   * algorithms. If it throws, the communicator is aborted.
   */
  void run(Communicator world, Request request);
}
