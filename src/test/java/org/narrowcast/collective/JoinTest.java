package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.collective.World.Links;

class JoinTest {
  @Test
  void outsideAnyLauncherTheWorldHasOneRank() {
    try (Communicator world = Communicator.fromEnvironment()) {
      assertThat(world.allGather(5)).containsExactly(5);
      assertThat(world).hasToString("rank 0 of 1");
    }
  }

  @Test
  void aRendezvousTravelsAsTextOrSerializedAndServesWorldAfterWorld() throws Exception {
    try (Rendezvous meeting = Rendezvous.create()) {
      assertThat(meeting.toString()).matches("\\p{XDigit}{32}@127\\.0\\.0\\.1:\\d+");
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
        out.writeObject(meeting);
      }
      try (var in = new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray()));
          Rendezvous copy = (Rendezvous) in.readObject()) {
        joinAndCount(copy, 2);
      }
      joinAndCount(Rendezvous.parse(" " + meeting + "\n"), 3);
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Rendezvous.parse("secret@nowhere"))
        .withMessageContaining("TOKEN@HOST:PORT")
        .withMessageNotContaining("secret");
  }

  @ParameterizedTest
  @ValueSource(strings = {"::1", "[::1]", "localhost", "127.0.0.2"})
  void ranksMeetAtAnyAddressOfTheHost(String host) {
    Rendezvous meeting;
    try {
      meeting = Rendezvous.create(host);
    } catch (CollectiveException e) {
      meeting = abort("this machine cannot listen at " + host);
    }
    try (Rendezvous open = meeting) {
      joinAndCount(open, 3);
    }
  }

  @Test
  void aRankListensAndIsCalledWhereItIsTold() {
    World.run(
        2,
        Links.TCP,
        builder -> builder.bindHost("127.0.0.3").advertisedHost("127.0.0.3"),
        Communicator::barrier);
    everyJoinFails(
        2,
        (meeting, rank) ->
            World.builder(meeting, rank, 2).transport(Transport.TCP).advertisedHost("127.0.0.4"),
        "rank 1 cannot reach rank 0 at 127.0.0.4");
  }

  @Test
  void strangersDoNotDisturbAJoin() throws IOException {
    List<Socket> strangers = new ArrayList<>();
    try (Rendezvous meeting = Rendezvous.create()) {
      int port = Integer.parseInt(meeting.address().replaceFirst(".*:", ""));
      // More idle connections than a gate holds, and garbage of several lengths.
      for (int i = 0; i < 200; i++) {
        strangers.add(new Socket(InetAddress.getLoopbackAddress(), port));
        strangers.get(i).getOutputStream().write(Samples.bytes(i, i % 4 * i));
      }
      assertThatThrownBy(World.builder(Rendezvous.parse("wrong@" + meeting.address()), 0, 2)::open)
          .isInstanceOf(CollectiveException.class)
          .hasMessageContaining("has another token");
      joinAndCount(meeting, 2);
    } finally {
      for (Socket stranger : strangers) {
        stranger.close();
      }
    }
  }

  @Test
  void confusedRanksAllLearnWhy() {
    everyJoinFails(3, (meeting, i) -> World.builder(meeting, i / 2, 3), "rank 0 joined twice");
    everyJoinFails(2, (meeting, i) -> World.builder(meeting, i, 2 + i), "world size");
    everyJoinFails(
        2,
        (meeting, i) ->
            World.builder(meeting, i, 2).transport(i == 0 ? Transport.SHM : Transport.TCP),
        "rank 0 asks for shared memory, but rank 1 asks for TCP");
    everyJoinFails(
        1,
        (meeting, i) -> World.builder(meeting, 1, 3).timeout(Duration.ofSeconds(1)),
        "ranks 0, 2 never joined");
  }

  @Test
  void aClosedRendezvousOrAnInterruptEndsAJoin() {
    Rendezvous meeting = Rendezvous.create();
    Thread.currentThread().interrupt();
    assertThatThrownBy(World.builder(meeting, 0, 2)::open).hasMessageContaining("interrupted");
    assertThat(Thread.interrupted()).isTrue();
    meeting.close();
    assertThatThrownBy(World.builder(meeting, 0, 2)::open)
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("Keep the rendezvous open");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs /dev/fd")
  void closedCommunicatorsLeaveNoDescriptor() {
    World.run(3, Links.MIXED, Communicator::barrier);
    int before = descriptors();
    for (int i = 0; i < 20; i++) {
      World.run(3, Links.MIXED, world -> world.split(0, 0).close());
    }
    assertThat(descriptors()).isLessThan(before + 10);
  }

  private static int descriptors() {
    return Objects.requireNonNull(new File("/dev/fd").list()).length;
  }

  private interface Applicant {
    Communicator.Builder builder(Rendezvous meeting, int index);
  }

  private static void everyJoinFails(int count, Applicant applicant, String cause) {
    try (Rendezvous meeting = Rendezvous.create()) {
      World.threads(
          count,
          index ->
              assertThatThrownBy(applicant.builder(meeting, index)::open)
                  .isInstanceOf(CollectiveException.class)
                  .hasMessageContaining(cause));
    }
  }

  private static void joinAndCount(Rendezvous meeting, int size) {
    World.threads(
        size,
        rank -> {
          try (Communicator world =
              World.builder(meeting, rank, size).transport(Transport.TCP).open()) {
            assertThat(world.allGather(1)).hasSize(size).containsOnly(1);
          }
        });
  }
}
