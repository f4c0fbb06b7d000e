package org.narrowcast.testing;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

/** Hands out slices with a fence of known bytes on each side, and checks the fences when closed. */
public final class Arena implements AutoCloseable {
  private static final byte FENCE = (byte) 0xA5;
  private static final int ELEMENTS_AFTER = 80;

  private record Fenced(Tensor owner, int begin, int end) {}

  private final Device device;
  private final List<Fenced> all = new ArrayList<>();

  public Arena(Device device) {
    this.device = device;
  }

  /** Returns a slice that starts {@code offset} elements into its memory, filled with junk. */
  public Tensor junk(DataType type, int count, int offset) {
    int begin = (int) type.byteSize(offset);
    int end = begin + (int) type.byteSize(count);
    Tensor owner = Tensor.zeros(DataType.UINT8, device, end + type.byteSize(ELEMENTS_AFTER));
    all.add(new Fenced(owner, begin, end));
    byte[] fence = new byte[(int) owner.count()];
    Arrays.fill(fence, FENCE);
    owner.copyFrom(fence);
    if ((long) count * type.bits() % 8 != 0) {
      return Tensor.wrapAddress(owner.address() + begin, type, device, () -> {}, count);
    }
    return owner.slice(begin, end).view(type);
  }

  public Tensor holding(Codes codes, int offset) {
    Tensor slice = junk(codes.type(), codes.count(), offset);
    slice.copyFrom(codes.bytes());
    return slice;
  }

  @Override
  public void close() {
    for (Fenced fenced : all) {
      try (Tensor owner = fenced.owner) {
        assertIntact(owner.slice(0, fenced.begin));
        assertIntact(owner.slice(fenced.end, owner.count()));
      }
    }
  }

  private static void assertIntact(Tensor fence) {
    byte[] expected = new byte[(int) fence.count()];
    Arrays.fill(expected, FENCE);
    assertThat(fence.toByteArray()).as("the bytes beside a slice").isEqualTo(expected);
  }
}
