package org.narrowcast.spark;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.rpc.RpcEndpointRef;
import org.narrowcast.DataType;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.concurrent.Future;

/**
 * Brings large sums from the executors to the driver through a communicator, which takes a fraction
 * of the time that Spark's messages do. It is only a short cut: if it fails, as where a firewall
 * lets nothing but Spark through, the sums are still there to be asked for.
 */
final class DirectFetch {
  /** Below this many bytes, joining costs more than it saves. */
  private static final long LEAST_BYTES = 16 << 20;

  /** What a failure may cost. It is then not tried again for a while. */
  private static final Duration TIMEOUT = Duration.ofSeconds(3);

  private static final Duration PAUSE = Duration.ofMinutes(10);
  private static final Logger LOG = LoggerFactory.getLogger(DirectFetch.class);

  private static volatile long pausedUntilNanos = System.nanoTime();

  private DirectFetch() {}

  static boolean isWorthTrying(Pieces<?> pieces, int executors) {
    return executors * pieces.bytes() >= LEAST_BYTES && System.nanoTime() - pausedUntilNanos >= 0;
  }

  /** Runs on the driver, as rank 0. Returns whether it wrote the whole result. */
  static boolean fetch(List<RpcEndpointRef> executors, Pieces<?> pieces, SumResult<?> result) {
    Host host = Host.current();
    int size = executors.size() + 1;
    try (Rendezvous meeting = host.listen()) {
      List<Future<Object>> answers = new ArrayList<>();
      for (RpcEndpointRef executor : executors) {
        Object[] invitation = {meeting.toString(), answers.size() + 1, size};
        answers.add(Endpoint.ask(executor, invitation));
      }
      List<int[][]> sizes =
          answers.stream().map(answer -> (int[][]) Endpoint.await(answer)).toList();
      try (Communicator world = host.rank(meeting, 0, size).timeout(TIMEOUT).open();
          Region region = new Region()) {
        for (int chunk = 0; chunk < pieces.chunks(); chunk++) {
          result.finish(chunk, receive(world, sizes, chunk, region));
        }
        world.barrier();
      }
      return true;
    } catch (Exception e) { // Scala declares none of its exceptions.
      if (e instanceof InterruptedException) {
        throw e;
      }
      LOG.warn("Fetching sums by way of Spark for a while, which is slower: {}", e.toString());
      pausedUntilNanos = System.nanoTime() + PAUSE.toNanos();
      return false;
    }
  }

  /** Runs on an executor. Starts to send its sum, and returns the sizes of each chunk's pieces. */
  static int[][] accept(Object[] invitation, Pieces<?> pieces, PartialSum<?> sum) {
    int[][] sizes =
        IntStream.range(0, pieces.chunks()).mapToObj(sum::sizesOf).toArray(int[][]::new);
    Rendezvous meeting = Rendezvous.parse((String) invitation[0]);
    Communicator.Builder rank =
        Host.current().rank(meeting, (Integer) invitation[1], (Integer) invitation[2]);
    Region region = new Region(); // This loads the native code, before the driver's timeout runs.
    Daemons.start(
        "narrowcast-sum-sender",
        () -> {
          try (region;
              Communicator world = rank.timeout(TIMEOUT).open()) {
            send(world, sum, sizes, region);
          } catch (RuntimeException e) {
            LOG.debug("The driver will ask for this executor's sum again", e);
          }
        });
    return sizes;
  }

  private static void send(Communicator world, PartialSum<?> sum, int[][] sizes, Region region) {
    for (int chunk = 0; chunk < sizes.length; chunk++) {
      int bytes = IntStream.of(sizes[chunk]).sum();
      region.reserve(bytes);
      ByteBuffer message = region.bytes().clear();
      sum.putPieces(chunk, size -> message);
      world.send(region.view(0, bytes, DataType.UINT8), 0);
    }
    world.barrier();
  }

  private static List<ByteBuffer> receive(
      Communicator world, List<int[][]> sizes, int chunk, Region region) {
    region.reserve(sizes.stream().flatMapToInt(theirs -> IntStream.of(theirs[chunk])).sum());
    List<ByteBuffer> received = new ArrayList<>();
    int at = 0;
    for (int rank = 1; rank < world.size(); rank++) {
      int[] theirs = sizes.get(rank - 1)[chunk];
      world.receive(region.view(at, IntStream.of(theirs).sum(), DataType.UINT8), rank);
      for (int size : theirs) {
        received.add(region.bytes().slice(at, size).order(ByteOrder.LITTLE_ENDIAN));
        at += size;
      }
    }
    return received;
  }
}
