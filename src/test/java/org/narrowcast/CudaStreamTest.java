package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.testing.Devices.GPU;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.NeedsGpu;

@NeedsGpu
class CudaStreamTest {
  @Test
  void memoryOutlivesTheWorkQueuedOnIt() {
    int count = 1 << 24;
    try (CudaStream stream = CudaStream.create(GPU);
        CudaStream.Scope scope = stream.use();
        Tensor total = Tensor.zeros(FLOAT32, GPU, count)) {
      try (Tensor ones = Codes.of(FLOAT32, 1).repeatedTo(count).on(GPU)) {
        for (int i = 0; i < 300; i++) {
          Reduction.sum().apply(List.of(total, ones), total);
        }
      }
      try (CudaStream other = CudaStream.create(GPU);
          CudaStream.Scope inner = other.use();
          Tensor reused = Tensor.zeros(FLOAT32, GPU, count)) {
        assertThat(reused.slice(0, 1).toFloatArray()).containsExactly(0);
      }
      assertThat(total.slice(count - 2, count).toFloatArray()).containsExactly(300, 300);
    }
  }

  @Test
  void oneCallCoversMoreThanTwoToThe32Elements() {
    long count = (1L << 32) + 77;
    try (Tensor narrow = Tensor.zeros(DataType.FLOAT8_E4M3FN, GPU, count)) {
      narrow.slice(count - 2, count).copyFrom(new float[] {1, 3});
      Reduction.sum().wide().apply(List.of(narrow, narrow, narrow), narrow);
      try (Tensor halves = narrow.to(DataType.FLOAT16)) {
        assertThat(halves.slice(count - 3, count).toFloatArray()).containsExactly(0, 3, 9);
      }
    }
  }

  @Test
  void aStreamStaysOpenWhileItIsCurrent() {
    CudaStream stream = CudaStream.create(GPU);
    try (CudaStream.Scope scope = stream.use()) {
      assertThatIllegalStateException()
          .isThrownBy(stream::close)
          .withMessageContaining("still open");
    }
    stream.close();
    assertThatIllegalStateException()
        .isThrownBy(stream::synchronize)
        .withMessageContaining("is closed");
  }

  @Test
  void whatWouldFaultTheGpuIsRefused() {
    try (Tensor bytes = Tensor.zeros(DataType.UINT8, GPU, 16);
        Tensor onCpu = Tensor.of(1f, 2f)) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> bytes.slice(1, 9).view(FLOAT32).to(DataType.FLOAT16))
          .withMessageContaining("aligned to 4 bytes");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> Reduction.sum().apply(List.of(onCpu), bytes.slice(0, 2)))
          .withMessageContainingAll("cpu", "cuda:0");
    }
  }
}
