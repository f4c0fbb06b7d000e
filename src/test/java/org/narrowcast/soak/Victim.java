package org.narrowcast.soak;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import org.narrowcast.collective.CollectiveException;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** A process that plays one rank of each lifetime, until it is killed. */
final class Victim {
  private static final int KILLED = 128 + 9;
  private static final char IDLE = 'i';
  private static final char JOINED = 'j';

  private final Process process;
  private final PrintStream orders;
  private final String subnet;

  private Victim(List<String> prefix, String subnet) throws IOException {
    List<String> command = new ArrayList<>(prefix);
    command.add(System.getProperty("java.home") + "/bin/java");
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"));
    command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-Xmx64m"));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), Victim.class.getName()));
    process = new ProcessBuilder(command).redirectError(Redirect.INHERIT).start();
    orders = new PrintStream(process.getOutputStream(), true, UTF_8);
    this.subnet = subnet;
    awaitIdle();
  }

  static Victim start() throws IOException {
    return new Victim(List.of(), "");
  }

  /** Starts one in a network namespace of its own, with a cable of this number to ours. */
  static Victim startOnCable(int number) throws IOException, InterruptedException {
    Victim victim = new Victim(List.of("unshare", "--net"), "10.8." + number + ".");
    String near = "cable" + number;
    run("ip link add " + near + " type veth peer name cable netns " + victim.process.pid());
    run("ip address add " + victim.nearEndOfCable() + "/24 dev " + near);
    run("ip link set " + near + " up");
    victim.runThere("ip address add " + victim.subnet + "2/24 dev cable");
    victim.setCable("up");
    return victim;
  }

  String nearEndOfCable() {
    return subnet + "1";
  }

  void setCable(String state) throws IOException, InterruptedException {
    runThere("ip link set cable " + state);
  }

  void play(Rendezvous meeting, Plan plan, int rank) {
    orders.printf(
        "%s %d %d %d %d %d %b %d%n",
        meeting,
        rank,
        plan.seed(),
        plan.size(),
        plan.victims(),
        plan.tcpRanks(),
        plan.isDoomed(),
        plan.calls());
  }

  void awaitJoin() throws IOException {
    await(JOINED);
  }

  void awaitIdle() throws IOException {
    await(IDLE);
  }

  void kill() throws InterruptedException {
    if (process.destroyForcibly().waitFor() != KILLED) {
      throw new AssertionError("the victim had failed before it was killed");
    }
  }

  private void await(char state) throws IOException {
    for (int said = 0; said != state; ) {
      said = process.getInputStream().read();
      if (said < 0) {
        throw new AssertionError("the victim failed");
      }
    }
  }

  private void runThere(String command) throws IOException, InterruptedException {
    run("nsenter --net --target " + process.pid() + " " + command);
  }

  private static void run(String command) throws IOException, InterruptedException {
    if (new ProcessBuilder(command.split(" ", -1)).inheritIO().start().waitFor() != 0) {
      throw new IOException(command + " failed");
    }
  }

  public static void main(String[] args) {
    // So that a kill does not mostly fall into the loading of the library.
    Communicator.fromEnvironment().close();
    Scanner in = new Scanner(System.in, UTF_8);
    for (say(IDLE); in.hasNext(); say(IDLE)) {
      Rendezvous meeting = Rendezvous.parse(in.next());
      int rank = in.nextInt();
      Plan plan =
          new Plan(
              in.nextLong(),
              in.nextInt(),
              in.nextInt(),
              in.nextInt(),
              in.nextBoolean(),
              in.nextInt());
      try {
        Communicator world = plan.join(meeting, rank);
        say(JOINED);
        Player.play(world, plan, () -> {});
      } catch (CollectiveException failure) {
        // It is cut off, or the other victim's death has ended the join.
        if (!plan.isDoomed()) {
          throw failure;
        }
      }
    }
  }

  private static void say(char state) {
    System.out.print(state);
    System.out.flush();
  }
}
