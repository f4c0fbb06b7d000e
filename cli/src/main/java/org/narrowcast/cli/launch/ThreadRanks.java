package org.narrowcast.cli.launch;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** Runs ranks as threads of this process. */
public final class ThreadRanks {
  private ThreadRanks() {}

  /** Gives each rank its builder, waits for all, and throws a failure if there was one. */
  public static void run(int count, Consumer<Communicator.Builder> body) {
    try (Rendezvous meeting = Rendezvous.create()) {
      List<CompletableFuture<?>> ranks = new ArrayList<>();
      for (int rank = 0; rank < count; rank++) {
        Communicator.Builder builder = Communicator.builder(meeting).rank(rank, count);
        ranks.add(
            CompletableFuture.runAsync(
                () -> body.accept(builder), task -> new Thread(task).start()));
      }
      CompletableFuture.allOf(ranks.toArray(CompletableFuture[]::new)).join();
    } catch (CompletionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e.getCause() instanceof RuntimeException cause ? cause : e;
    }
  }
}
