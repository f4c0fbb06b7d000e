package org.narrowcast.djl;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/** Checks that the ranks describe a thing alike, so that all of them throw or none does. */
final class Agreement {
  private static final String SEPARATOR = "\0";

  private Agreement() {}

  /**
   * Compares each rank's facts with rank 0's.
   *
   * @throws IllegalArgumentException on every rank, with the first difference
   */
  static void require(Communicator world, String subject, List<String> facts) {
    byte[] mine = String.join(SEPARATOR, facts).getBytes(UTF_8);
    long[] sizes = world.allGather(mine.length);
    try (Tensor sent = Tensor.zeros(DataType.UINT8, Device.CPU, mine.length);
        Tensor all = Tensor.zeros(DataType.UINT8, Device.CPU, Arrays.stream(sizes).sum())) {
      sent.copyFrom(mine);
      world.allGather(sent, all, sizes);
      String[] first = factsIn(all.slice(0, sizes[0]));
      long offset = sizes[0];
      for (int rank = 1; rank < sizes.length; rank++) {
        String[] other = factsIn(all.slice(offset, offset + sizes[rank]));
        offset += sizes[rank];
        int at = Arrays.mismatch(first, other);
        if (at >= 0) {
          throw new IllegalArgumentException(
              "the %s differs between ranks: rank 0 has %s where rank %d has %s"
                  .formatted(subject, factAt(first, at), rank, factAt(other, at)));
        }
      }
    }
  }

  private static String[] factsIn(Tensor bytes) {
    return new String(bytes.toByteArray(), UTF_8).split(SEPARATOR, -1);
  }

  private static String factAt(String[] facts, int index) {
    return index < facts.length ? facts[index] : "nothing more";
  }
}
