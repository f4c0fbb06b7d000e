package org.narrowcast.collective;

import static java.util.concurrent.TimeUnit.SECONDS;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import java.util.function.UnaryOperator;

/** Runs a test's ranks as threads. */
final class World {
  /** Which ranks use TCP. */
  enum Links {
    SHM,
    TCP,
    /** The last rank does, so with three or more a communicator has both kinds. */
    MIXED
  }

  interface Body<T> {
    void run(T argument) throws Exception;
  }

  private World() {}

  static void run(int size, Links links, Body<Communicator> body) {
    run(size, links, builder -> builder, body);
  }

  static void run(
      int size,
      Links links,
      UnaryOperator<Communicator.Builder> settings,
      Body<Communicator> body) {
    try (Rendezvous meeting = Rendezvous.create()) {
      threads(
          size,
          rank -> {
            boolean tcp = links == Links.TCP || (links == Links.MIXED && rank == size - 1);
            Communicator.Builder builder =
                builder(meeting, rank, size).transport(tcp ? Transport.TCP : Transport.AUTO);
            try (Communicator world = settings.apply(builder).open()) {
              body.run(world);
            }
          });
    }
  }

  /** Runs a rank for each letter of {@code hosts}, which names its host. */
  static void onHosts(
      String hosts, Transport transport, String algorithm, Body<Communicator> body) {
    try (Rendezvous meeting = Rendezvous.create()) {
      threads(
          hosts.length(),
          rank -> {
            Communicator.Builder builder = builder(meeting, rank, hosts.length());
            builder.hostId(hosts.substring(rank, rank + 1)).transport(transport);
            try (Communicator world = builder.algorithm(algorithm).open()) {
              body.run(world);
            }
          });
    }
  }

  static void onHosts(String hosts, Body<Communicator> body) {
    onHosts(hosts, Transport.AUTO, "auto", body);
  }

  static Communicator.Builder builder(Rendezvous meeting, int rank, int size) {
    return Communicator.builder(meeting).rank(rank, size).timeout(Duration.ofSeconds(60));
  }

  /** Runs {@code body} with each index on a thread of its own, and reports every failure. */
  static void threads(int count, Body<Integer> body) {
    List<FutureTask<Integer>> tasks = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int index = i;
      FutureTask<Integer> task =
          new FutureTask<>(
              () -> {
                body.run(index);
                return index;
              });
      tasks.add(task);
      Thread thread = new Thread(task, "rank-" + i);
      thread.setDaemon(true);
      thread.start();
    }
    AssertionError failures = new AssertionError("a rank failed");
    for (FutureTask<Integer> task : tasks) {
      try {
        task.get(120, SECONDS);
      } catch (ExecutionException e) {
        failures.addSuppressed(e.getCause());
      } catch (InterruptedException | TimeoutException e) {
        throw new AssertionError("a rank hangs", e);
      }
    }
    if (failures.getSuppressed().length != 0) {
      throw failures;
    }
  }
}
