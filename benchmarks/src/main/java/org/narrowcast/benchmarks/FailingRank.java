package org.narrowcast.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.narrowcast.Reduction;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;

/**
 * One rank that sums without end, and shrinks after every failure. It prints when it has {@code
 * failed}, when it has first {@code summed} in a communicator, and when it {@code began} a fault
 * that its input has named. {@code harness/failures.py} runs it.
 */
public final class FailingRank {
  private static final int COUNT = 1 << 16;

  private final Queue<String> faults = new ConcurrentLinkedQueue<>();
  private final Thread caller = Thread.currentThread();
  private volatile Communicator world = Communicator.fromEnvironment();

  private FailingRank() {}

  /** Runs until it is killed, is told to close, or is cut off. */
  public static void main(String[] arguments) {
    FailingRank rank = new FailingRank();
    Thread reader =
        new Thread(
            () ->
                new BufferedReader(new InputStreamReader(System.in, UTF_8))
                    .lines()
                    .forEach(rank::begin));
    reader.setDaemon(true);
    reader.start();
    rank.run();
  }

  private void begin(String fault) {
    if (fault.equals("abort")) {
      print("began");
      world.abort();
    } else if (fault.equals("interrupt")) {
      print("began");
      caller.interrupt();
    } else {
      faults.add(fault);
    }
  }

  private void run() {
    while (true) {
      try {
        sum();
        print("summed");
        while (faults.isEmpty()) {
          sum();
        }
        print("began");
        if (faults.remove().equals("close")) {
          world.close();
          return;
        }
        world.barrier();
      } catch (CollectiveException failure) {
        print("failed");
        Thread.interrupted();
      }
      try {
        world = world.shrink();
      } catch (CollectiveException cutOff) {
        return;
      }
    }
  }

  private void sum() {
    float[] values = new float[COUNT];
    Arrays.fill(values, 1);
    world.allReduce(values, Reduction.sum());
    for (float value : values) {
      if (value != world.size()) {
        throw new IllegalStateException("the sum is " + value + " on " + world);
      }
    }
  }

  private static void print(String moment) {
    Instant now = Instant.now();
    System.out.println(moment + " " + (now.getEpochSecond() + now.getNano() / 1e9));
  }
}
