package org.narrowcast;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class TensorOfTest {
  @Test
  void arraysKeepTheirTypeAndListedIntegersAreFloats() {
    try (Tensor listed = Tensor.of(1, 2);
        Tensor ints = Tensor.of(new int[] {Integer.MIN_VALUE, (1 << 24) + 1});
        Tensor longs = Tensor.of(new long[] {Long.MAX_VALUE})) {
      assertThat(listed.type()).isEqualTo(DataType.FLOAT32);
      assertThat(ints.type()).isEqualTo(DataType.INT32);
      assertThat(ints.toIntArray()).containsExactly(Integer.MIN_VALUE, (1 << 24) + 1);
      assertThat(longs.type()).isEqualTo(DataType.INT64);
      assertThat(longs.toLongArray()).containsExactly(Long.MAX_VALUE);
    }
  }

  @Test
  void aBufferIsCopiedFromItsPositionWhichStays() {
    Map<DataType, Buffer> buffers =
        Map.of(
            DataType.FLOAT32, FloatBuffer.wrap(new float[] {9, 1, -2, 9}).asReadOnlyBuffer(),
            DataType.FLOAT64, DoubleBuffer.wrap(new double[] {9, 1, -2, 9}),
            DataType.INT16, ShortBuffer.wrap(new short[] {9, 1, -2, 9}),
            DataType.INT32, ByteBuffer.allocateDirect(16).asIntBuffer().put(new int[] {9, 1, -2}),
            DataType.INT64, LongBuffer.wrap(new long[] {9, 1, -2, 9}));
    buffers.forEach(
        (type, buffer) -> {
          try (Tensor copy = Tensor.of(buffer.position(1).limit(3))) {
            assertThat(copy.type()).isEqualTo(type);
            assertThat(copy.toDoubleArray()).containsExactly(1, -2);
            assertThat(buffer.position()).isOne();
          }
        });
  }

  @Test
  void aLongBufferIsCopiedWhole() {
    int[] values = new Random(1).ints(700_001).toArray();
    try (Tensor copy = Tensor.of(IntBuffer.wrap(values).position(3))) {
      assertThat(copy.toIntArray()).isEqualTo(Arrays.copyOfRange(values, 3, values.length));
    }
  }

  @Test
  void heapBytesNeedATypeAndItsByteOrder() {
    ByteBuffer bytes = ByteBuffer.wrap(new byte[] {0, (byte) 0x80, 0x3F, 0, 0x40}).position(1);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(bytes))
        .withMessageContaining("Tensor.of(bytes, type)");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(bytes, DataType.BFLOAT16))
        .withMessageContaining("big-endian");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Tensor.of(bytes.order(LITTLE_ENDIAN), DataType.FLOAT64))
        .withMessageContaining("not a whole number");
    try (Tensor copy = Tensor.of(bytes, DataType.BFLOAT16)) {
      assertThat(copy.toFloatArray()).containsExactly(1, 2);
    }
  }
}
