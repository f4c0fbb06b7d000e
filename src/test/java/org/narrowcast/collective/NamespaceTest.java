package org.narrowcast.collective;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Two network namespaces, joined by a cable and to nothing else, stand for two hosts. */
class NamespaceTest {
  private static final String PREFIX = "narrowcast-test-" + ProcessHandle.current().pid() + "-";

  @BeforeEach
  void makeHosts() throws Exception {
    assumeTrue(
        Job.succeeds("ip netns add " + PREFIX + 0)
            && Job.succeeds("ip netns add " + PREFIX + 1)
            && Job.succeeds(
                "ip link add cable netns %s0 type veth peer name cable netns %s1"
                    .formatted(PREFIX, PREFIX)),
        "needs iproute2 and the privilege to make network namespaces");
    for (int host = 0; host < 2; host++) {
      ip(host, "link set lo up");
      ip(host, "link set cable up");
    }
  }

  @AfterEach
  void removeHosts() throws Exception {
    Job.succeeds("ip netns delete " + PREFIX + 0);
    Job.succeeds("ip netns delete " + PREFIX + 1);
  }

  /** In the last case the first host knows the meeting by a loopback address. */
  @ParameterizedTest
  @CsvSource({
    "10.9.0.%d/24, 10.9.0.1:29500, 10.9.0.1:29500",
    "fd09::%d/64 nodad, [fd09::1]:29500, [fd09::1]:29500",
    "10.9.0.%d/24, 0.0.0.0:29500, 10.9.0.1:29500"
  })
  void hostsMixTransportsAndACutCableEndsAtTheTimeout(String address, String near, String far)
      throws Exception {
    for (int host = 0; host < 2; host++) {
      String command = "ip -n %s%d address add %s dev cable";
      assumeTrue(Job.succeeds(command.formatted(PREFIX, host, address.formatted(host + 1))));
    }
    try (Job job = new Job()) {
      for (int rank = 0; rank < 3; rank++) {
        job.start(
            List.of("ip", "netns", "exec", PREFIX + rank / 2),
            Map.of(
                "NARROWCAST_RANK",
                "" + rank,
                "NARROWCAST_SIZE",
                "3",
                "NARROWCAST_RENDEZVOUS",
                rank < 2 ? near : far,
                "NARROWCAST_TOKEN",
                "open sesame"));
      }
      job.expectOk(0, 1, 2);
      job.all("join 60");
      job.all("sum 1000003");
      job.tell("shared", 0, 2);
      assertThat(job.answer(0)).endsWith("ok 1");
      assertThat(job.answer(2)).endsWith("ok 0");

      job.all("join 2");
      job.all("loop");
      ip(1, "link set cable down");
      long since = System.currentTimeMillis();
      job.expectFailure(new int[] {0, 1}, since, 2500, "timed out", "Check that rank 2");
      job.expectFailure(new int[] {2}, since, 2500, "rank 2 timed out");
    }
  }

  private static void ip(int host, String command) throws Exception {
    assertThat(Job.succeeds("ip -n " + PREFIX + host + " " + command)).as(command).isTrue();
  }
}
