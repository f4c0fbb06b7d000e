package org.narrowcast.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** Some ranks of a world, as threads of this process. */
final class ThreadRanks implements AutoCloseable {
  /** Under the time that the harness waits for an answer, so that a hang names its rank. */
  private static final Duration TIMEOUT = Duration.ofSeconds(100);

  private final ExecutorService threads;
  private final List<Communicator> communicators;

  /**
   * Joins the world.
   *
   * @param notice the file in which rank 0's process tells the others of its rendezvous
   * @param address this process's own
   * @param ranksPerId how many neighbours have one host id, or 0 to name no ids
   */
  ThreadRanks(Path notice, String address, int size, int ranksPerId, List<Integer> ranks)
      throws IOException, InterruptedException {
    threads = Executors.newFixedThreadPool(ranks.size(), ThreadRanks::daemon);
    try (Rendezvous meeting = ranks.contains(0) ? announce(notice, address) : await(notice)) {
      communicators =
          atOnce(
              ranks,
              rank -> {
                Communicator.Builder builder = Communicator.builder(meeting).rank(rank, size);
                return builder.timeout(TIMEOUT).open();
              });
      // The rendezvous must stay until the other processes have joined too.
      onEach(
          world -> {
            world.barrier();
            return world;
          });
    }
  }

  List<Communicator> communicators() {
    return communicators;
  }

  /** Runs {@code work} on all ranks at once, and returns what each gave. */
  <T> List<T> onEach(Function<Communicator, T> work) {
    return atOnce(communicators, work);
  }

  @Override
  public void close() {
    communicators.forEach(Communicator::close);
    threads.shutdown();
  }

  private <A, T> List<T> atOnce(List<A> arguments, Function<A, T> work) {
    List<CompletableFuture<T>> started =
        arguments.stream()
            .map(argument -> CompletableFuture.supplyAsync(() -> work.apply(argument), threads))
            .toList();
    return started.stream().map(CompletableFuture::join).toList();
  }

  /** A failure must end the process, even while other ranks wait. */
  private static Thread daemon(Runnable work) {
    Thread thread = new Thread(work);
    thread.setDaemon(true);
    return thread;
  }

  private static Rendezvous announce(Path notice, String address) throws IOException {
    Rendezvous meeting = Rendezvous.create(address);
    Path draft = Files.writeString(Path.of(notice + ".draft"), meeting.toString());
    Files.move(draft, notice, StandardCopyOption.ATOMIC_MOVE);
    return meeting;
  }

  private static Rendezvous await(Path notice) throws IOException, InterruptedException {
    Instant deadline = Instant.now().plus(TIMEOUT);
    while (!Files.exists(notice) && Instant.now().isBefore(deadline)) {
      Thread.sleep(20);
    }
    return Rendezvous.parse(Files.readString(notice));
  }
}
