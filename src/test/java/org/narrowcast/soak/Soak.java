package org.narrowcast.soak;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/**
 * Runs one job after another, and kills or cuts off ranks of most. The ranks that survive are
 * threads of this process, so whatever they leak adds up here. {@code scripts/soak} runs it.
 */
final class Soak {
  /** A cut takes the host timeout, so several run side by side, while other jobs run in turn. */
  private static final int CUTS_IN_A_ROUND = 10;

  private static final int KILLS_IN_A_ROUND = 10;
  private static final int MOST_CALLS = 8000;
  private static final int MOST_CALLS_AFTER_LOSS = 40;

  /** What this process holds between two communicators. */
  private record Holdings(long residentKib, long descriptors, long threads, long segments) {
    static Holdings now() throws IOException {
      System.gc();
      String status = Files.readString(Path.of("/proc/self/status"));
      return new Holdings(
          Long.parseLong(status.replaceFirst("(?s).*VmRSS:\\s*(\\d+).*", "$1")),
          entriesOf("/proc/self/fd"),
          entriesOf("/proc/self/task"),
          Files.readAllLines(Path.of("/proc/self/maps")).stream()
              .filter(line -> line.contains("memfd:narrowcast"))
              .count());
    }

    private static long entriesOf(String folder) throws IOException {
      try (Stream<Path> entries = Files.list(Path.of(folder))) {
        return entries.count();
      }
    }
  }

  private Soak() {}

  /** Takes the least number of losses to survive, and a seed. */
  public static void main(String[] args) throws Exception {
    long leastLosses = Long.parseLong(args[0]);
    Random random = new Random(Long.parseLong(args[1]));
    List<Holdings> samples = new ArrayList<>();
    Tally tally = new Tally();
    List<Victim> onCables = new ArrayList<>();
    while (onCables.size() < CUTS_IN_A_ROUND) {
      onCables.add(Victim.startOnCable(onCables.size()));
    }
    while (tally.losses() < leastLosses || samples.size() < 4) {
      runRound(onCables, random, tally);
      samples.add(Holdings.now());
      System.err.println(tally + "; " + samples.get(samples.size() - 1));
    }
    System.out.println(tally);
    requireFlat("resident KiB", samples, Holdings::residentKib, 4096);
    requireFlat("descriptors", samples, Holdings::descriptors, 0);
    requireFlat("threads", samples, Holdings::threads, 4);
    requireFlat("mapped segments", samples, Holdings::segments, 0);
  }

  private static void runRound(List<Victim> onCables, Random random, Tally tally) throws Exception {
    List<FutureTask<?>> cuts = new ArrayList<>();
    for (Victim victim : onCables) {
      // Of three ranks or more, the survivors are a majority.
      Plan plan = Plan.draw(random, 3, 1, true, MOST_CALLS_AFTER_LOSS);
      Random own = new Random(random.nextLong());
      FutureTask<?> cut =
          new FutureTask<>(
              () -> {
                new Lifetime(plan, List.of(victim), tally).runAndCut(own);
                return plan;
              });
      cuts.add(cut);
      Thread thread = new Thread(cut, "cut");
      thread.setDaemon(true);
      thread.start();
    }
    for (int job = 0; job < KILLS_IN_A_ROUND; job++) {
      List<Victim> victims = new ArrayList<>(List.of(Victim.start()));
      if (job % 2 == 0) {
        new Lifetime(Plan.draw(random, 2, 1, false, MOST_CALLS), victims, tally).run();
      }
      if (job % 4 == 0) {
        victims.add(Victim.start());
      }
      Plan plan =
          Plan.draw(random, victims.size() + 1, victims.size(), true, MOST_CALLS_AFTER_LOSS);
      new Lifetime(plan, victims, tally).runAndKill(random);
    }
    for (FutureTask<?> cut : cuts) {
      cut.get(1, TimeUnit.MINUTES);
    }
  }

  /** Compares the lows of the last quarter and the second, which comes after the warming up. */
  private static void requireFlat(
      String what, List<Holdings> samples, ToLongFunction<Holdings> measure, long slack) {
    int quarter = samples.size() / 4;
    long early =
        samples.stream().skip(quarter).limit(quarter).mapToLong(measure).min().orElseThrow();
    long late = samples.stream().skip(3L * quarter).mapToLong(measure).min().orElseThrow();
    System.out.println(what + ": " + early + ", then " + late);
    if (late > early + slack) {
      throw new AssertionError("the " + what + " grew");
    }
  }
}
