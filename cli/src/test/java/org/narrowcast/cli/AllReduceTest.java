package org.narrowcast.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;
import static org.narrowcast.cli.Checkpoint.bytes;
import static org.narrowcast.cli.Checkpoint.listing;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.spread;
import static org.narrowcast.cli.Checkpoint.values;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Reduction;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.text.Text;

@Timeout(180)
class AllReduceTest {
  private static final DataType NARROW = DataType.FLOAT8_E4M3B15;
  private static final List<Path> GRADIENTS =
      IntStream.range(0, 4)
          .mapToObj(rank -> Path.of("examples/gradients/rank-" + rank + ".safetensors"))
          .toList();

  @TempDir Path folder;
  private Path out;

  @BeforeEach
  void nameOutput() {
    out = folder.resolve("the result.safetensors");
  }

  /** The ranks print to their process's own output, so the command needs a process too. */
  private String launch(Object... arguments) throws IOException, InterruptedException {
    Path log = Files.createTempFile(folder, "report", ".txt");
    Process process =
        new ProcessBuilder(Run.command(arguments))
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    try {
      return new Run(process.waitFor(), Files.readString(log), Files.readString(log)).succeeds();
    } finally {
      process.destroy();
    }
  }

  @Test
  void averagesTheExampleGradientsAndReports() throws Exception {
    String report =
        launch(
            "allreduce",
            GRADIENTS,
            "--type",
            "e4m3b15",
            "--op",
            "avg",
            "--accumulate",
            "float32",
            "--out",
            out);

    double squaredError = 0;
    double squaredAverage = 0;
    long flushed = 0;
    for (String name : List.of("hidden.bias", "hidden.weight", "output.bias", "output.weight")) {
      double[] result = values(out, name);
      float[] narrowSum = new float[result.length];
      double[] average = new double[result.length];
      for (Path rank : GRADIENTS) {
        double[] input = values(rank, name);
        for (int i = 0; i < input.length; i++) {
          double narrow = NARROW.decode(NARROW.encode(input[i]));
          narrowSum[i] += (float) narrow;
          average[i] += input[i] / 4;
          flushed += input[i] != 0 && narrow == 0 ? 1 : 0;
        }
      }
      for (int i = 0; i < result.length; i++) {
        assertThat(result[i])
            .isEqualTo(NARROW.decode(NARROW.encode(narrowSum[i] / 4, Rounding.NEAREST_EVEN)));
        squaredError += (result[i] - average[i]) * (result[i] - average[i]);
        squaredAverage += average[i] * average[i];
      }
    }
    assertThat(listing(out)).contains("'hidden.weight' (e4m3b15 [32, 784])");
    assertThat(report.replaceAll(" +", " "))
        .contains(
            "ranks 4 processes, over shared memory", "code path cpu", "against the float64 average")
        .contains("inputs 0 clipped, " + Text.count(flushed) + " flushed");
    assertThat(figure(report, "error"))
        .isCloseTo(100 * Math.sqrt(squaredError / squaredAverage), withinPercentage(1));
    // Each rank sends between 1.5 and 3 times its 25,450 bytes, by the algorithm.
    assertThat(figure(report, "bytes sent")).isBetween(4 * 1.5 * 25_450, 4 * 3.0 * 25_450);
  }

  private static double figure(String report, String row) {
    return Double.parseDouble(
        report.replaceAll("(?s).*\n" + row + " +([\\d,.]+).*", "$1").replace(",", ""));
  }

  @Test
  void aWireGivesTheBitsOfOneCallAndSparesIntegers() throws Exception {
    Quantization wire = Quantization.parse("int8/100");
    List<Path> inputs = new ArrayList<>();
    List<QuantizedTensor> sent = new ArrayList<>();
    for (int rank = 0; rank < 2; rank++) {
      double[] values = spread(600_001, rank);
      inputs.add(
          new Checkpoint()
              .with("w", "float32", values)
              .with("n", "int64", numbers(1001))
              .save(folder.resolve(rank + ".safetensors")));
      try (Tensor tensor = Tensor.of(values)) {
        sent.add(wire.quantize(tensor));
      }
    }
    assertThat(
            launch(
                "allreduce", inputs, "--wire", wire, "--transport", "tcp", "--out", inputs.get(1)))
        .contains("over TCP");
    try (QuantizedTensor sum = QuantizedTensor.zeros(wire, Device.CPU, 600_001)) {
      Reduction.sum().applyQuantized(sent, sum);
      try (Tensor expected = sum.to(DataType.FLOAT32)) {
        assertThat(bytes(inputs.get(1), "w")).isEqualTo(expected.toByteArray());
      }
    }
    assertThat(values(inputs.get(1), "n")).containsExactly(2002);
    sent.forEach(QuantizedTensor::close);
  }

  @Test
  void writesWhatReduceWritesEvenInTwoPasses() throws Exception {
    List<Path> inputs = new ArrayList<>();
    for (int rank = 0; rank < 2; rank++) {
      inputs.add(
          new Checkpoint()
              .with("w", "bfloat16", spread(600_000, rank), 600, 1000)
              .save(folder.resolve(rank + ".safetensors")));
    }
    Path expected = folder.resolve("expected.safetensors");
    launch("allreduce", inputs, "--to", "e4m3fn/tensor", "--out", out);
    Run.of("reduce", inputs, "--to", "e4m3fn/tensor", "--out", expected).succeeds();
    assertThat(out).hasSameBinaryContentAs(expected);
  }

  /** The output's folder is the last thing that is checked. */
  @Test
  void everyWireAndAlgorithmInTheHelpPassesTheRehearsal() {
    Path nowhere = folder.resolve("no/out.npz");
    for (String wire : new Names.Wires()) {
      for (String algorithm : List.of("allpairs", "rsag")) {
        Run.of("allreduce", GRADIENTS, "--wire", wire, "--algorithm", algorithm, "--out", nowhere)
            .fails(1, "its folder does not exist");
      }
    }
  }

  @Test
  void mistakesAreFoundBeforeAnyRankStarts() {
    Run.of("allreduce", GRADIENTS, "--out", out, "--type", "bf16", "--wire", "bf16")
        .fails(2, "not both");
    Run.of("allreduce", GRADIENTS, "--out", out, "--type", "e2m1fn").fails(1, "e2m1fn");
    Run.of("allreduce", GRADIENTS, "--out", out, "--wire", "int8/row").fails(1, "int8/128");
    Run.of("allreduce", GRADIENTS, "--out", out, "--algorithm", "fastest").fails(1, "allpairs");
    Run.of("allreduce", GRADIENTS, "none", "--out", out).fails(1, "none: no such file");
    assertThat(folder).isEmptyDirectory();
  }
}
