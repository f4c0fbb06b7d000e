package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.Device.CPU;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.narrowcast.internal.Call;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;
import org.narrowcast.testing.Oracle;
import org.narrowcast.testing.Real;

class TensorTest {
  @OnEveryDevice
  void slicesAndViewsShareTheirOwnersMemoryAndItsEnd(Device device) {
    Tensor owner = Tensor.zeros(DataType.BFLOAT16, device, 2, 3);
    Tensor slice = owner.slice(1, 4);
    slice.copyFrom(new float[] {1, 2, 3});
    slice.close();
    assertThat(owner.reshape(3, 2).toFloatArray()).containsExactly(0, 1, 2, 3, 0, 0);
    assertThat(slice.view(DataType.UINT16).toLongArray()).containsExactly(0x3F80, 0x4000, 0x4040);
    owner.close();
    owner.close();
    assertThatIllegalStateException()
        .isThrownBy(slice::toFloatArray)
        .withMessage("Tensor(bfloat16 [2, 3] on " + device + ") is closed");
    assertThatIllegalStateException().isThrownBy(() -> owner.slice(0, 1));
    assertThatIllegalStateException().isThrownBy(() -> owner.to(FLOAT32));
  }

  @OnEveryDevice
  void positionsPastTwoToThe32Work(Device device) {
    long far = (1L << 32) + 5;
    try (Tensor big = Tensor.zeros(DataType.FLOAT8_E4M3FN, device, far + 3)) {
      big.slice(far, far + 2).copyFrom(new float[] {1.5f, -2});
      assertThat(big.slice(far - 1, far + 3).toFloatArray()).containsExactly(0, 1.5f, -2, 0);
      assertThat(big.slice(5, 7).toFloatArray()).containsExactly(0, 0);
      assertThatIllegalArgumentException()
          .isThrownBy(big::toByteArray)
          .withMessageContaining("slices");
    }
  }

  @OnEveryDevice
  void tooLittleMemoryIsReportedAndHarmsNothing(Device device) {
    assertThatThrownBy(() -> Tensor.zeros(FLOAT32, device, 1L << 44))
        .isInstanceOf(OutOfMemoryError.class)
        .hasMessageContaining("70368744177664 bytes");
    try (Tensor small = Codes.of(FLOAT32, 1).on(device);
        Tensor cast = small.to(DataType.FLOAT16)) {
      assertThat(cast.toFloatArray()).containsExactly(1);
    }
  }

  @OnEveryDevice
  void castsCrossDevices(Device device) {
    Codes tile = Codes.random(FLOAT32, 1009, new Random(1));
    int count = 2_100_001;
    Codes halves = tile.castTo(DataType.FLOAT16, Cast.DEFAULT);
    try (Tensor floats = tile.repeatedTo(count).on(CPU);
        Tensor there = Tensor.zeros(DataType.FLOAT16, device, count)) {
      there.copyFrom(floats);
      floats.copyFrom(there);
      halves
          .castTo(FLOAT32, Cast.DEFAULT)
          .repeatedTo(count)
          .assertHeldBy(floats, i -> "there and back");
    }
  }

  @Test
  void aWrappedBufferIsSharedFromItsPositionAtAnyAlignment() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(4 * 200 + 3).order(ByteOrder.LITTLE_ENDIAN);
    try (Tensor wrapped = Tensor.wrap(buffer.position(3), FLOAT32)) {
      buffer.putFloat(3 + 4 * 150, 1.5f);
      Reduction.sum().apply(List.of(wrapped, wrapped), wrapped);
      Reduction.prod().apply(List.of(wrapped, wrapped), wrapped);
      assertThat(wrapped.count()).isEqualTo(200);
      assertThat(buffer.getFloat(3 + 4 * 150)).isEqualTo(9);
    }
  }

  @Test
  void aBigEndianBufferServesOnlyTypesOfAByteOrLess() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(96).put(0, (byte) 7);
    try (Tensor bytes = Tensor.wrap(buffer, DataType.UINT8)) {
      assertThat(bytes.toLongArray()).startsWith(7, 0);
      for (DataType type : DataType.values()) {
        if (type.bits() <= 8) {
          Tensor.wrap(buffer, type).close();
          assertThat(bytes.view(type).toByteArray()).startsWith(7, 0);
          continue;
        }
        assertThatIllegalArgumentException()
            .isThrownBy(() -> Tensor.wrap(buffer, type))
            .withMessageContaining("order(ByteOrder.LITTLE_ENDIAN)");
        assertThatIllegalArgumentException()
            .isThrownBy(() -> bytes.slice(0, 32).view(type))
            .withMessageContaining("order(ByteOrder.LITTLE_ENDIAN)");
      }
    }
  }

  @Test
  void aClosedTensorSaysSoBeforeAnArrayIsMadeForIt() {
    // No heap would hold these arrays. The address is never read.
    Tensor huge = Tensor.wrapAddress(64, DataType.UINT8, Device.CPU, () -> {}, 1L << 40);
    huge.close();
    List<Runnable> reads =
        List.of(
            huge::toByteArray,
            huge::toFloatArray,
            huge::toDoubleArray,
            huge::toLongArray,
            huge::toBigDecimalArray);
    for (Runnable read : reads) {
      assertThatIllegalStateException().isThrownBy(read::run).withMessageContaining("is closed");
    }
  }

  @Test
  void buffersThatCannotServeAreRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.wrap(ByteBuffer.allocate(4), FLOAT32))
        .withMessageContaining("allocateDirect");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.wrap(ByteBuffer.allocateDirect(6), FLOAT32))
        .withMessageContaining("6 bytes");
    try (Tensor readOnly =
            Tensor.wrap(
                ByteBuffer.allocateDirect(4).asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN),
                FLOAT32);
        Tensor empty =
            Tensor.wrap(ByteBuffer.allocateDirect(0).order(ByteOrder.LITTLE_ENDIAN), FLOAT32)) {
      assertThat(readOnly.toFloatArray()).containsExactly(0);
      assertThat(empty.toFloatArray()).isEmpty();
      assertThatIllegalArgumentException()
          .isThrownBy(() -> readOnly.slice(0, 1).copyFrom(new float[1]))
          .withMessageContaining("read-only");
    }
  }

  @Test
  void badShapesAndRangesAreNamed() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.zeros(FLOAT32, CPU, 2, -1))
        .withMessageContaining("[2, -1]");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.zeros(FLOAT32, CPU, 1L << 40, 1L << 40))
        .withMessageContaining("2^48");
    try (Tensor nibbles = Tensor.zeros(DataType.FLOAT4_E2M1FN, CPU, 5)) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> nibbles.slice(2, 6))
          .withMessageContainingAll("[2, 6)", "[5]");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> nibbles.slice(0, 3))
          .withMessageContaining("split a byte");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> nibbles.reshape(2, 3))
          .withMessageContaining("[2, 3]");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> nibbles.copyFrom(new float[4]))
          .withMessageContainingAll("4 values", "has 5");
      assertThat(nibbles.slice(2, 5).byteSize()).isEqualTo(2);
    }
  }

  @Test
  void anAddressWrappedReadOnlyIsReadAndReleasedButNotWritten() {
    int[] releases = {0};
    try (Tensor owner = Tensor.of(1f, 2f)) {
      try (Tensor shared =
          Tensor.wrapReadOnlyAddress(owner.address(), FLOAT32, CPU, () -> releases[0]++, 2)) {
        assertThatIllegalArgumentException()
            .isThrownBy(() -> shared.slice(0, 1).copyFrom(new float[1]))
            .withMessageContaining("read-only");
        assertThat(shared.toFloatArray()).containsExactly(1, 2);
      }
      assertThat(releases).containsExactly(1);
    }
  }

  @Test
  void aMissingGpuIsExplained() {
    Device missing = Device.cuda(Device.cudaCount());
    assertThatThrownBy(() -> Tensor.zeros(FLOAT32, missing, 1))
        .isInstanceOf(UnsupportedOperationException.class)
        .hasMessageStartingWith(missing + " cannot be used: ");
  }

  @Test
  void aCloseDuringACallIsRefusedAndLosesNothing() {
    try (Tensor tensor = Tensor.of(1f)) {
      try (Call running = Call.begin()) {
        running.input(tensor.slice(0, 1));
        assertThatIllegalStateException()
            .isThrownBy(tensor::close)
            .withMessageContaining("while a running call uses it");
      }
      assertThat(tensor.toFloatArray()).containsExactly(1);
    }
  }

  @Test
  void closesThatRaceCallsNeverCrash() {
    for (int round = 0; round < 30; round++) {
      Tensor tensor = Tensor.zeros(FLOAT32, CPU, 1 << 20);
      CompletableFuture<Void> calls =
          CompletableFuture.runAsync(
              () -> {
                while (true) {
                  Reduction.sum().apply(List.of(tensor, tensor), tensor);
                  LockSupport.parkNanos(50_000);
                }
              });
      closeOnceIdle(tensor);
      assertThatThrownBy(calls::join)
          .cause()
          .isInstanceOf(IllegalStateException.class)
          .hasMessageEndingWith("is closed");
    }
  }

  @Test
  void memoryIsReleasedOnceWhenClosedOrForgotten() throws Exception {
    try (Tensor memory = Tensor.of(5f)) {
      AtomicInteger releases = new AtomicInteger();
      Tensor closed =
          Tensor.wrapAddress(memory.address(), FLOAT32, CPU, releases::incrementAndGet, 1);
      closed.close();
      closed.close();
      assertThat(releases).hasValue(1);

      CountDownLatch forgotten = new CountDownLatch(1);
      Tensor slice =
          Tensor.wrapAddress(memory.address(), FLOAT32, CPU, releases::incrementAndGet, 1)
              .slice(0, 1);
      Tensor.wrapAddress(memory.address(), FLOAT32, CPU, forgotten::countDown, 1);
      for (int i = 0; i < 100 && !forgotten.await(100, TimeUnit.MILLISECONDS); i++) {
        System.gc();
      }
      assertThat(forgotten.getCount()).isZero();
      assertThat(slice.toFloatArray()).containsExactly(5);
      assertThat(releases).as("a slice keeps its forgotten owner's memory").hasValue(1);
    }
  }

  @Test
  void complexTensorsReadAndWriteAsPairs() {
    try (Tensor complex = Tensor.zeros(DataType.COMPLEX32, CPU, 1)) {
      complex.copyFrom(new double[] {1, 2});
      Reduction.prod().apply(List.of(complex, complex), complex);
      assertThat(complex.toFloatArray()).containsExactly(-3, 4);
    }
  }

  @Test
  void decimalsRoundOnceInAndComeOutExact() {
    BigDecimal justPastATie = new BigDecimal(1 + 0x1p-8).add(new BigDecimal("1e-60"));
    BigDecimal[] values = {
      BigDecimal.ZERO,
      new BigDecimal("0.1"),
      new BigDecimal("-1e4000"),
      new BigDecimal("3e-4960"),
      justPastATie,
      new BigDecimal("18446744073709551615"),
      new BigDecimal("1e-999999999")
    };
    for (DataType type :
        List.of(
            DataType.FLOAT128,
            DataType.FLOAT80,
            DataType.FLOAT8_E4M3FN,
            DataType.BFLOAT16,
            DataType.UINT64)) {
      Codes expected =
          Codes.generate(
              type,
              values.length,
              i ->
                  Oracle.cast(
                      type, Real.of(i == 6 ? BigDecimal.ZERO : values[i]), Cast.DEFAULT, 0));
      try (Tensor tensor = Tensor.zeros(type, CPU, values.length)) {
        tensor.copyFrom(values);
        expected.assertHeldBy(tensor, i -> values[i].toString());
        if (type == DataType.BFLOAT16) {
          assertThatThrownBy(tensor::toBigDecimalArray)
              .isInstanceOf(ArithmeticException.class)
              .hasMessageContaining("value 2");
          continue;
        }
        BigDecimal[] read = tensor.toBigDecimalArray();
        for (int i = 0; i < read.length; i++) {
          assertThat(read[i]).isEqualByComparingTo(expected.valueAt(i).value());
        }
      }
    }
  }

  private static void closeOnceIdle(Tensor tensor) {
    while (true) {
      try {
        tensor.close();
        return;
      } catch (IllegalStateException inUse) {
        assertThat(inUse).hasMessageContaining("still open");
      }
    }
  }
}
