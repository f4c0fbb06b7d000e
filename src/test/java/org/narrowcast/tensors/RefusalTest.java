package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.COMPLEX64;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT4_E2M1FN;
import static org.narrowcast.DataType.INT16;
import static org.narrowcast.DataType.INT64;

import java.util.List;
import java.util.Map;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.narrowcast.Device;
import org.narrowcast.Order;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Arena;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.Devices;
import org.narrowcast.testing.NeedsGpu;
import org.narrowcast.testing.OnEveryDevice;

class RefusalTest {
  @OnEveryDevice
  void badArgumentsAreNamed(Device device) {
    try (Arena arena = new Arena(device)) {
      Tensor six = arena.junk(BFLOAT16, 6, 0);
      Tensor two = arena.junk(BFLOAT16, 2, 0);
      Tensor nothing = six.slice(0, 0);
      Tensor indices = arena.junk(INT64, 6, 0);

      assertBad(() -> Tensors.histogram(six, 0, 0, 1), "1 to 16777216 bins, not 0");
      assertBad(() -> Tensors.histogram(six, Integer.MAX_VALUE, 0, 1), "bins, not 2147483647");
      assertBad(() -> Tensors.histogram(six, indices.slice(0, 0), 0, 1), "bins, not 0");
      assertBad(() -> Tensors.histogram(six, 4, 1, 1), "the range [1, 1) is empty");
      assertBad(
          () -> Tensors.histogram(six, 4, 0, Double.POSITIVE_INFINITY), "[0, inf) is not finite");
      assertBad(() -> Tensors.histogram(six, 4, Double.NaN, 1), "is not finite");
      assertBad(() -> Tensors.histogram(six, new double[] {0, 2, 1}), "bin 1 [2, 1) is empty");
      assertBad(() -> Tensors.histogram(six, two, 0, 1), "the counts must be int64, not bfloat16");
      assertBad(() -> Tensors.min(nothing), "the input is empty, so it has no min");
      assertBad(() -> Tensors.argmax(nothing), "no max");
      assertBad(() -> Tensors.mean(nothing), "no avg");
      assertBad(() -> Tensors.sum(six, two), "an output of size 1");
      assertBad(
          () -> Tensors.reduceRows(six.reshape(3, 2), two, Reduction.sum()), "an output of size 3");
      assertBad(() -> Tensors.sum(six, six.slice(0, 1)), "overlaps");
      assertBad(() -> Tensors.dot(six, two), "the sizes differ");
      assertBad(() -> Tensors.add(six, two, six), "the sizes differ");
      assertBad(
          () -> Tensors.inclusiveScan(six.slice(0, 5), six.slice(1, 6), Reduction.sum()),
          "overlaps");
      assertBad(() -> Tensors.argsort(two, indices, Order.ASCENDING), "an output of size 2");
      assertBad(() -> Tensors.topK(two, six, indices, Order.ASCENDING), "the first 6 of 2 keys");
      assertBad(
          () -> Tensors.topK(six, two, indices, Order.ASCENDING), "must be 6 of bfloat16, not 2");
      assertBad(() -> Tensors.sortByKey(six, six, Order.ASCENDING), "overlaps");
    }
  }

  @OnEveryDevice
  void badOffsetsAreNamedAndNothingIsWritten(Device device) {
    Map<String, double[]> cases =
        Map.of(
            "out of order: offset 1 is 4 and offset 2 is 3", new double[] {0, 4, 3},
            "offset 0 is -1, outside the input's 6 elements", new double[] {-1, 4, 5},
            "offset 2 is 7, outside", new double[] {0, 4, 7},
            "segment 1 is empty, so it has no max", new double[] {0, 4, 4},
            "needs 3 offsets, but there are 2", new double[] {0, 4});
    try (Arena arena = new Arena(device)) {
      Tensor six = arena.junk(BFLOAT16, 6, 0);
      Tensor output = arena.holding(Codes.of(FLOAT32, 1, 2), 0);
      cases.forEach(
          (message, offsets) ->
              assertBad(
                  () ->
                      Tensors.reduceSegments(
                          six, arena.holding(Codes.of(INT64, offsets), 0), output, Reduction.max()),
                  message));

      assertThat(output.toFloatArray()).containsExactly(1, 2);
    }
  }

  @OnEveryDevice
  void combinationsThatDoNotExistAreNamed(Device device) {
    try (Arena arena = new Arena(device)) {
      Tensor complex = arena.junk(COMPLEX64, 2, 0);
      Tensor two = arena.junk(BFLOAT16, 2, 0);

      assertMissing(
          () -> Tensors.sort(complex), "a sort takes real numbers of 8 to 64 bits, not complex64");
      assertMissing(() -> Tensors.max(complex), "not complex64");
      assertMissing(() -> Tensors.sum(complex), "its output must be complex");
      assertMissing(
          () -> Tensors.histogram(arena.junk(FLOAT4_E2M1FN, 2, 0), 1, 0, 1), "not e2m1fn");
      assertMissing(
          () -> Tensors.reduce(two, Reduction.sum().accumulateIn(BFLOAT16)), "at least 32 bits");
      assertMissing(
          () -> Tensors.reduce(two.view(INT16), Reduction.of(Reduction.Operator.BITWISE_OR)),
          "no bitwise-or along a tensor");
      assertMissing(() -> Tensors.inclusiveScan(two, two, Reduction.avg()), "a scan has no avg");
      assertMissing(
          () -> Tensors.inclusiveScan(two, two, Reduction.sum().exact()), "cannot be exact");
    }
  }

  @Test
  @NeedsGpu
  void tensorsOnDifferentDevicesAreRefused() {
    try (Tensor here = Tensor.zeros(INT64, Device.CPU, 1);
        Tensor there = Tensor.zeros(INT64, Devices.GPU, 1)) {
      List<ThrowingCallable> calls =
          List.of(
              () -> Tensors.sum(here, there),
              () -> Tensors.dot(there, here),
              () -> Tensors.inclusiveScan(there, here, Reduction.sum()),
              () -> Tensors.sortByKey(there, here, Order.ASCENDING),
              () -> Tensors.argsort(here, there, Order.ASCENDING),
              () -> Tensors.histogram(there, here, 0, 1),
              () -> Tensors.add(there, here, there));
      calls.forEach(call -> assertBad(call, "the devices differ"));
    }
  }

  private static void assertBad(ThrowingCallable call, String message) {
    assertThatThrownBy(call)
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }

  private static void assertMissing(ThrowingCallable call, String message) {
    assertThatThrownBy(call)
        .isInstanceOf(UnsupportedOperationException.class)
        .hasMessageContaining(message);
  }
}
