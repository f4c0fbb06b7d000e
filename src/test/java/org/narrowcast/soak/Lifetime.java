package org.narrowcast.soak;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** One communicator, from its join to its close, as the ranks that survive see it. */
final class Lifetime {
  private static final int HANG_SECONDS = 30;

  private final Plan plan;
  private final Victim victim;
  private final Tally tally;
  private final List<FutureTask<?>> survivors = new ArrayList<>();
  private final AtomicInteger joined = new AtomicInteger();
  private final AtomicLong callsOfAll = new AtomicLong();

  Lifetime(Plan plan, Victim victim, Tally tally) {
    this.plan = plan;
    this.victim = victim;
    this.tally = tally;
  }

  /** Every call must succeed. */
  void run() throws Exception {
    try (Rendezvous meeting = Rendezvous.create()) {
      start(meeting, plan);
      for (FutureTask<?> survivor : survivors) {
        await(survivor);
      }
    }
    victim.awaitIdle();
    count();
  }

  /** Every survivor must get an exception, and no wrong result before it. */
  void runAndKill(Random random) throws Exception {
    long killed;
    try (Rendezvous meeting = Rendezvous.create()) {
      start(meeting, plan.withoutEnd());
      // From 0.2 to 200 ms, with each factor of ten as likely.
      LockSupport.parkNanos((long) (2e5 * Math.pow(1000, random.nextDouble())));
      killed = System.nanoTime();
      victim.kill();
      // A rank that dies before it calls the rendezvous is only late, until its launcher gives up.
      for (int waited = 0; waited < 100 && !survivors.get(0).isDone(); waited++) {
        MILLISECONDS.sleep(1);
      }
    }
    for (FutureTask<?> survivor : survivors) {
      try {
        await(survivor);
        throw new AssertionError("a rank did not notice the kill in " + plan);
      } catch (ExecutionException failure) {
        if (!(failure.getCause() instanceof CollectiveException)) {
          throw failure;
        }
      }
    }
    long millis = NANOSECONDS.toMillis(System.nanoTime() - killed);
    tally.slowestFailureMillis = Math.max(tally.slowestFailureMillis, millis);
    if (joined.get() == 0) {
      tally.killsInJoins++;
    } else {
      tally.killsInCalls++;
    }
    count();
  }

  private void start(Rendezvous meeting, Plan agreed) {
    victim.play(meeting, agreed);
    for (int rank = 0; rank < agreed.size(); rank++) {
      if (rank != agreed.victim()) {
        int mine = rank;
        FutureTask<?> survivor = new FutureTask<>(() -> survive(meeting, agreed, mine), null);
        survivors.add(survivor);
        Thread thread = new Thread(survivor, "rank " + rank);
        thread.setDaemon(true);
        thread.start();
      }
    }
  }

  private void survive(Rendezvous meeting, Plan agreed, int rank) {
    try (Communicator world = agreed.join(meeting, rank)) {
      joined.incrementAndGet();
      Calls.make(world, agreed, callsOfAll::incrementAndGet);
    }
  }

  private void await(FutureTask<?> survivor) throws ExecutionException, InterruptedException {
    try {
      survivor.get(HANG_SECONDS, SECONDS);
    } catch (TimeoutException hang) {
      throw new AssertionError("a rank hangs in " + plan, hang);
    }
  }

  private void count() {
    tally.collectives += callsOfAll.get() / survivors.size();
    tally.lifetimes++;
  }
}
