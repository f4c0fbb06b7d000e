package org.narrowcast.soak;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.util.Scanner;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** A process that plays one rank of each lifetime, until it is killed. */
final class Victim {
  private static final int KILLED = 128 + 9;

  private final Process process;
  private final PrintStream orders;

  private Victim(Process process) {
    this.process = process;
    orders = new PrintStream(process.getOutputStream(), true, UTF_8);
  }

  static Victim start() throws IOException {
    Victim victim =
        new Victim(
            new ProcessBuilder(
                    System.getProperty("java.home") + "/bin/java",
                    "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC",
                    "-XX:-UsePerfData",
                    "--enable-native-access=ALL-UNNAMED",
                    "-cp",
                    System.getProperty("java.class.path"),
                    Victim.class.getName())
                .redirectError(Redirect.INHERIT)
                .start());
    victim.awaitIdle();
    return victim;
  }

  void play(Rendezvous meeting, Plan plan) {
    orders.printf(
        "%s %d %d %d %d %d%n",
        meeting, plan.seed(), plan.size(), plan.victim(), plan.tcpRanks(), plan.calls());
  }

  void awaitIdle() throws IOException {
    if (process.getInputStream().read() < 0) {
      throw new AssertionError("the victim failed");
    }
  }

  void kill() throws InterruptedException {
    if (process.destroyForcibly().waitFor() != KILLED) {
      throw new AssertionError("the victim had failed before it was killed");
    }
  }

  public static void main(String[] args) {
    // So that a kill does not mostly fall into the loading of the library.
    Communicator.fromEnvironment().close();
    Scanner in = new Scanner(System.in, UTF_8);
    while (true) {
      System.out.println();
      if (!in.hasNext()) {
        return;
      }
      Rendezvous meeting = Rendezvous.parse(in.next());
      Plan plan = new Plan(in.nextLong(), in.nextInt(), in.nextInt(), in.nextInt(), in.nextInt());
      try (Communicator world = plan.join(meeting, plan.victim())) {
        Calls.make(world, plan, () -> {});
      }
    }
  }
}
