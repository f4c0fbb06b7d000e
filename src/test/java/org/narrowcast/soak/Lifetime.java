package org.narrowcast.soak;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** One job, from its join to its close, as the ranks that survive see it. */
final class Lifetime {
  private static final int HANG_SECONDS = 30;

  private final Plan plan;
  private final List<Victim> victims;
  private final Tally tally;
  private final List<FutureTask<?>> survivors = new ArrayList<>();
  private final CountDownLatch yetToJoin;
  private final AtomicLong callsOfAll = new AtomicLong();

  Lifetime(Plan plan, List<Victim> victims, Tally tally) {
    this.plan = plan;
    this.victims = victims;
    this.tally = tally;
    yetToJoin = new CountDownLatch(plan.size() - victims.size());
  }

  /** Every call must succeed. */
  void run() throws Exception {
    try (Rendezvous meeting = Rendezvous.create()) {
      start(meeting);
      awaitSurvivors();
    }
    for (Victim victim : victims) {
      victim.awaitIdle();
    }
  }

  /** The join must fail on all, or the survivors must shrink and go on with right results. */
  void runAndKill(Random random) throws Exception {
    long killed = 0;
    try (Rendezvous meeting = Rendezvous.create()) {
      start(meeting);
      if (random.nextInt(5) != 0) {
        awaitJoin();
      }
      for (Victim victim : victims) {
        // A second kill falls into the shrink after the first, or around it.
        pause(random, killed == 0 ? 200 : 20);
        victim.kill();
        killed = System.nanoTime();
      }
      // A rank that dies before it calls the rendezvous is only late, until its launcher gives up.
      yetToJoin.await(100, MILLISECONDS);
    }
    try {
      awaitSurvivors();
      tally.countKills(victims.size(), NANOSECONDS.toMillis(System.nanoTime() - killed));
    } catch (ExecutionException failure) {
      for (FutureTask<?> survivor : survivors) {
        requireFailedJoin(survivor);
      }
      tally.countKillInJoin();
    }
  }

  private void awaitJoin() throws IOException, InterruptedException {
    if (!yetToJoin.await(HANG_SECONDS, SECONDS)) {
      throw new AssertionError("a join hangs in " + plan);
    }
    for (Victim victim : victims) {
      victim.awaitJoin();
    }
  }

  /** The survivors must shrink and go on, and the victim, which is alive, must not. */
  void runAndCut(Random random) throws Exception {
    Victim victim = victims.get(0);
    try (Rendezvous meeting = Rendezvous.create(victim.nearEndOfCable())) {
      start(meeting);
      awaitJoin();
    }
    pause(random, 200);
    victim.setCable("down");
    long cut = System.nanoTime();
    awaitSurvivors();
    tally.countCut(NANOSECONDS.toMillis(System.nanoTime() - cut));
    victim.setCable("up");
    victim.awaitIdle();
  }

  /** From a thousandth of the longest to all of it, with each factor of ten as likely. */
  private static void pause(Random random, int longestMillis) {
    LockSupport.parkNanos((long) (1e3 * longestMillis * Math.pow(1000, random.nextDouble())));
  }

  private void start(Rendezvous meeting) {
    Iterator<Victim> idle = victims.iterator();
    for (int rank = 0; rank < plan.size(); rank++) {
      if (plan.isVictim(rank)) {
        idle.next().play(meeting, plan, rank);
        continue;
      }
      int mine = rank;
      FutureTask<?> survivor = new FutureTask<>(() -> survive(meeting, mine), null);
      survivors.add(survivor);
      Thread thread = new Thread(survivor, "rank " + rank);
      thread.setDaemon(true);
      thread.start();
    }
  }

  private void survive(Rendezvous meeting, int rank) {
    Communicator world = plan.join(meeting, rank);
    yetToJoin.countDown();
    Player.play(world, plan, callsOfAll::incrementAndGet);
  }

  private void awaitSurvivors() throws ExecutionException, InterruptedException {
    for (FutureTask<?> survivor : survivors) {
      await(survivor);
    }
    tally.countLifetime(callsOfAll.get() / survivors.size());
  }

  private void requireFailedJoin(FutureTask<?> survivor) throws Exception {
    try {
      await(survivor);
    } catch (ExecutionException failure) {
      if (failure.getCause() instanceof CollectiveException
          && yetToJoin.getCount() == survivors.size()) {
        return;
      }
      throw new AssertionError("a survivor failed in " + plan, failure);
    }
  }

  private void await(FutureTask<?> survivor) throws ExecutionException, InterruptedException {
    try {
      survivor.get(HANG_SECONDS, SECONDS);
    } catch (TimeoutException hang) {
      throw new AssertionError("a rank hangs in " + plan, hang);
    }
  }
}
