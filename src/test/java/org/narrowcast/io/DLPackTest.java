package org.narrowcast.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.internal.NativeLibrary;
import org.narrowcast.testing.NeedsGpu;

/** Reads and writes DLManagedTensorVersioned by the offsets and the numbers of dlpack.h. */
class DLPackTest {
  private static final int MAJOR = 0;
  private static final int FLAGS = 24;
  private static final int DATA = 32;
  private static final int DEVICE_TYPE = 40;
  private static final int DEVICE_ID = 44;
  private static final int NDIM = 48;
  private static final int CODE = 52;
  private static final int BITS = 53;
  private static final int LANES = 54;
  private static final int SHAPE = 56;
  private static final int STRIDES = 64;
  private static final int BYTE_OFFSET = 72;
  private static final int SIZE = 80;

  /** The struct, then three sides, then three strides. */
  private final ByteBuffer foreign =
      ByteBuffer.allocateDirect(SIZE + 48).order(ByteOrder.nativeOrder());

  /**
   * Describes float32 of shape [2, 1, 2] with no deleter, from the second value of {@code data}.
   */
  private long describe(Tensor data, long... strides) {
    long address = NativeLibrary.addressOf(foreign);
    foreign.putInt(MAJOR, 1).putLong(DATA, data.address()).putLong(BYTE_OFFSET, 4);
    foreign.putInt(DEVICE_TYPE, data.device().isCuda() ? 2 : 1).putInt(NDIM, 3);
    foreign.put(CODE, (byte) 2).put(BITS, (byte) 32).putShort(LANES, (short) 1);
    foreign
        .putLong(SHAPE, address + SIZE)
        .putLong(STRIDES, strides.length == 0 ? 0 : address + SIZE + 24);
    foreign
        .slice(SIZE, 48)
        .order(ByteOrder.nativeOrder())
        .asLongBuffer()
        .put(new long[] {2, 1, 2})
        .put(strides);
    return address;
  }

  private static long[] sidesAt(ByteBuffer struct, int field) {
    long[] sides = new long[struct.getInt(NDIM)];
    NativeLibrary.bytesAt(struct.getLong(field), 8 * sides.length).asLongBuffer().get(sides);
    return sides;
  }

  @Test
  void anImportSharesMemoryFromItsByteOffset() {
    try (Tensor data = Tensor.of(0f, 1, 2, 3, 4);
        Tensor strided = DLPack.fromAddress(describe(data, 2, 99, 1));
        Tensor compact = DLPack.fromAddress(describe(data))) {
      assertThat(strided.shape()).containsExactly(2, 1, 2);
      assertThat(strided.toFloatArray()).containsExactly(1, 2, 3, 4);
      compact.copyFrom(new float[] {5, 6, 7, 8});
      assertThat(data.toFloatArray()).containsExactly(0, 5, 6, 7, 8);
    }
  }

  @Test
  void whatCannotBeSharedIsRefused() {
    try (Tensor data = Tensor.of(0f, 1, 2, 3, 4)) {
      long transposed = describe(data, 1, 1, 2);
      assertThatThrownBy(() -> DLPack.fromAddress(transposed))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("strides [1, 1, 2] is not contiguous");
      assertRefused(data, MAJOR, 2, "version 2");
      assertRefused(data, DEVICE_TYPE, 10, "neither the CPU nor");
      assertRefused(data, NDIM, 65, "65 dimensions");
      assertRefused(data, CODE, 15, "code 15");
      assertRefused(data, LANES, 4, "4 lanes");
      assertRefused(data, SIZE + 7, 0x80, "negative");
      assertThatThrownBy(() -> DLPack.fromAddress(0)).hasMessageContaining("null");
    }
  }

  private void assertRefused(Tensor data, int field, int value, String cause) {
    long address = describe(data);
    foreign.put(field, (byte) value);
    assertThatThrownBy(() -> DLPack.fromAddress(address)).hasMessageContaining(cause);
  }

  @Test
  void readOnlyHoldsBothWays() {
    ByteBuffer bytes =
        ByteBuffer.allocateDirect(4).asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN);
    try (Tensor original = Tensor.wrap(bytes, DataType.FLOAT32)) {
      long address = DLPack.toAddress(original);
      assertThat(NativeLibrary.bytesAt(address, SIZE).getLong(FLAGS)).isEqualTo(1);
      try (Tensor imported = DLPack.fromAddress(address)) {
        assertThatThrownBy(() -> imported.copyFrom(new float[] {1}))
            .hasMessageContaining("read-only");
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "bool, 6, 8", "int16, 0, 16", "uint64, 1, 64", "float16, 2, 16", "float128, 2, 128",
    "bfloat16, 4, 16", "complex32, 5, 32", "complex128, 5, 128", "e3m4, 7, 8", "e4m3ieee, 8, 8",
    "e4m3b11fnuz, 9, 8", "e4m3fn, 10, 8", "e4m3fnuz, 11, 8", "e5m2, 12, 8", "e5m2fnuz, 13, 8",
    "e8m0fnu, 14, 8", "e2m3fn, 15, 6", "e3m2fn, 16, 6", "e2m1fn, 17, 4"
  })
  void eachTypeHasItsCode(String name, int code, int bits) {
    try (Tensor tensor = Tensor.zeros(DataType.parse(name), Device.CPU, 2, 3)) {
      long address = DLPack.toAddress(tensor);
      ByteBuffer struct = NativeLibrary.bytesAt(address, SIZE);
      assertThat(struct.get(CODE)).isEqualTo((byte) code);
      assertThat(struct.get(BITS)).isEqualTo((byte) bits);
      assertThat(sidesAt(struct, SHAPE)).containsExactly(2, 3);
      assertThat(sidesAt(struct, STRIDES)).containsExactly(3, 1);
      try (Tensor back = DLPack.fromAddress(address)) {
        assertThat(back.type()).isEqualTo(tensor.type());
        assertThat(back.address()).isEqualTo(tensor.address());
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"e4m3b15, 'uint8 [2, 4]'", "float80, 'uint8 [2, 4, 16]'", "e2m1fn, 'e2m1fn [2, 4]'"})
  void typesWithNoCodeTravelAsBytesAndFourBitsInPairs(String name, String arrival) {
    try (Tensor tensor = Tensor.zeros(DataType.parse(name), Device.CPU, 2, 4)) {
      long address = DLPack.toAddress(tensor);
      assertThat(NativeLibrary.bytesAt(address, SIZE).get(LANES))
          .isEqualTo((byte) (name.equals("e2m1fn") ? 2 : 1));
      try (Tensor back = DLPack.fromAddress(address)) {
        assertThat(back.toString()).contains(arrival);
      }
    }
  }

  @Test
  void memoryIsReleasedOnceWhenTheOwnerAndEveryConsumerHaveLetGo() {
    AtomicInteger releases = new AtomicInteger();
    try (Tensor memory = Tensor.of(1f, 2f)) {
      Tensor owner =
          Tensor.wrapAddress(
              memory.address(), DataType.FLOAT32, Device.CPU, releases::incrementAndGet, 2);
      long first = DLPack.toAddress(owner);
      Tensor second = DLPack.fromAddress(DLPack.toAddress(owner.slice(1, 2)));
      owner.close();
      assertThatThrownBy(() -> DLPack.toAddress(owner)).isInstanceOf(IllegalStateException.class);
      CompletableFuture.runAsync(() -> DLPack.deleteAddress(first)).join();
      assertThat(releases).hasValue(0);
      assertThat(second.toFloatArray()).containsExactly(2);
      second.close();
      second.close();
      assertThat(releases).hasValue(1);
    }
  }

  @Test
  void scalarsAndEmptyTensorsKeepTheirShapes() {
    for (long[] shape : new long[][] {{}, {0, 3}}) {
      try (Tensor tensor = Tensor.zeros(DataType.BFLOAT16, Device.CPU, shape);
          Tensor back = DLPack.fromAddress(DLPack.toAddress(tensor))) {
        assertThat(back.shape()).isEqualTo(shape);
      }
    }
  }

  @Test
  @NeedsGpu
  void aGpuTensorIsSharedBothWays() {
    Tensor back;
    try (Tensor host = Tensor.of(0f, 1, 2, 3, 4);
        Tensor data = host.to(Device.cuda(0));
        Tensor narrow = data.to(DataType.FLOAT8_E4M3FN);
        Tensor imported = DLPack.fromAddress(describe(data, 2, 2, 1))) {
      assertThat(imported.device()).isEqualTo(Device.cuda(0));
      imported.copyFrom(new float[] {5, 6, 7, 8});
      assertThat(data.toFloatArray()).containsExactly(0, 5, 6, 7, 8);

      long address = DLPack.toAddress(narrow);
      ByteBuffer struct = NativeLibrary.bytesAt(address, SIZE);
      assertThat(struct.getInt(DEVICE_TYPE)).isEqualTo(2);
      assertThat(struct.getInt(DEVICE_ID)).isZero();
      assertThat(struct.getLong(DATA)).isEqualTo(narrow.address());
      back = DLPack.fromAddress(address);
    }
    try (back) {
      assertThat(back.toFloatArray()).containsExactly(0, 1, 2, 3, 4);
    }
  }
}
