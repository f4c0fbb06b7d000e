package org.narrowcast.tensors;

import static org.assertj.core.api.Assertions.assertThat;
import static org.narrowcast.DataType.BFLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.FLOAT64;
import static org.narrowcast.DataType.FLOAT8_E4M3FN;
import static org.narrowcast.DataType.INT64;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.narrowcast.CudaStream;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Order;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;
import org.narrowcast.testing.Devices;
import org.narrowcast.testing.NeedsGpu;

/** The thread count and the instruction set are fixed for a process, so this starts others. */
class SameBitsTest {
  private static final int COUNT = 2_200_003;

  @Test
  @Timeout(300)
  void threadsAndInstructionSetsChangeNoBit() throws IOException, InterruptedException {
    String expected = checksums(Device.CPU);

    assertThat(checksumsWith(Map.of("NARROWCAST_THREADS", "1"))).isEqualTo(expected);
    assertThat(
            checksumsWith(Map.of("NARROWCAST_THREADS", "5", "NARROWCAST_CPU_TARGET", "portable")))
        .isEqualTo(expected);
  }

  @Test
  @NeedsGpu
  @SuppressWarnings("try") // The scope only has to be open.
  void aGpuRepeatsItsBitsOnAnyStream() {
    String expected = checksums(Devices.GPU);

    try (CudaStream stream = CudaStream.create(Devices.GPU);
        CudaStream.Scope scope = stream.use()) {
      assertThat(checksums(Devices.GPU)).isEqualTo(expected);
    }
  }

  public static void main(String[] args) {
    System.out.print(checksums(Device.CPU));
  }

  private static String checksumsWith(Map<String, String> environment)
      throws IOException, InterruptedException {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    ProcessBuilder builder =
        new ProcessBuilder(
            java, "-cp", System.getProperty("java.class.path"), SameBitsTest.class.getName());
    builder.environment().putAll(environment);
    Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(process.waitFor()).isZero();
    return output;
  }

  private static String checksums(Device device) {
    double[] values =
        new SplittableRandom(1).doubles(COUNT, -1, 1).map(x -> 9 * x * x * x).toArray();
    List<Object> results = new ArrayList<>();
    for (DataType type : List.of(FLOAT8_E4M3FN, BFLOAT16, FLOAT32, FLOAT64)) {
      try (Tensor input = Tensor.zeros(type, device, COUNT);
          Tensor sums = Tensor.zeros(type == FLOAT64 ? FLOAT64 : FLOAT32, device, COUNT);
          Tensor top = Tensor.zeros(type, device, 500);
          Tensor indices = Tensor.zeros(INT64, device, COUNT)) {
        Consumer<Tensor> note = tensor -> results.add(Arrays.hashCode(tensor.toByteArray()));
        input.copyFrom(values);
        results.addAll(
            List.of("\n" + type, Tensors.sum(input), Tensors.norm(input), Tensors.argmax(input)));
        results.add(Arrays.hashCode(Tensors.histogram(input, 100, -1, 1)));
        Tensors.inclusiveScan(input, sums, Reduction.sum());
        note.accept(sums);
        results.add(Tensors.dot(input, sums));
        Tensors.reduceRows(
            input.slice(0, 1000 * 2001).reshape(1000, 2001), sums.slice(0, 1000), Reduction.avg());
        note.accept(sums.slice(0, 1000));
        Tensors.topK(input, top, indices.slice(0, 500), Order.DESCENDING);
        note.accept(indices.slice(0, 500));
        Tensors.argsort(input, indices, Order.ASCENDING);
        note.accept(indices);
        Tensors.sort(input);
        note.accept(input);
      }
    }
    return results.toString();
  }
}
