package org.narrowcast.soak;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/**
 * Opens one communicator after another, and kills a rank of some. The ranks that survive are
 * threads of this process, so whatever they leak adds up here. {@code scripts/soak} runs it.
 */
final class Soak {
  private static final int KILL_ONE_IN = 5;
  private static final int SAMPLES = 40;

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

  /** Takes the least numbers of collectives and of lifetimes, and a seed. */
  public static void main(String[] args) throws Exception {
    long leastCollectives = Long.parseLong(args[0]);
    long leastLifetimes = Long.parseLong(args[1]);
    Random random = new Random(Long.parseLong(args[2]));
    int mostCalls = (int) (2 * leastCollectives / leastLifetimes);
    List<Holdings> samples = new ArrayList<>();
    Tally tally = new Tally();
    Victim victim = Victim.start();
    try {
      while (tally.collectives < leastCollectives || tally.lifetimes < leastLifetimes) {
        Lifetime lifetime = new Lifetime(Plan.draw(random, mostCalls), victim, tally);
        if (random.nextInt(KILL_ONE_IN) == 0) {
          lifetime.runAndKill(random);
          victim = Victim.start();
        } else {
          lifetime.run();
        }
        if (tally.lifetimes % Math.max(1, leastLifetimes / SAMPLES) == 0) {
          samples.add(Holdings.now());
          System.err.println(tally + "; " + samples.get(samples.size() - 1));
        }
      }
    } finally {
      victim.kill();
    }
    System.out.println(tally);
    requireFlat("resident KiB", samples, Holdings::residentKib, 4096);
    requireFlat("descriptors", samples, Holdings::descriptors, 0);
    requireFlat("threads", samples, Holdings::threads, 4);
    requireFlat("mapped segments", samples, Holdings::segments, 0);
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
