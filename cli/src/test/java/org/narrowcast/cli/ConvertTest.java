package org.narrowcast.cli;

import static java.lang.Double.NaN;
import static java.lang.Double.POSITIVE_INFINITY;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.narrowcast.cli.Checkpoint.bytes;
import static org.narrowcast.cli.Checkpoint.listing;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.spread;
import static org.narrowcast.cli.Checkpoint.values;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.TensorFile;

class ConvertTest {
  @TempDir Path folder;
  private Path in;
  private Path out;

  @BeforeEach
  void nameFiles() {
    in = folder.resolve("the input.safetensors");
    out = folder.resolve("the output.safetensors");
  }

  private void saveModel() throws IOException {
    new Checkpoint()
        .with("a.weight", "float32", numbers(448, -224, 0.875, 0), 2, 2)
        .with("a.bias", "float32", numbers(0.1, 7))
        .with("head/weight", "float32", numbers(1, 2), 1, 2)
        .with("steps", "int64", numbers(1001))
        .with("phase", "complex64", numbers(1, 2))
        .save(in);
  }

  @Test
  void floatsAreCastAndTheRestIsCopied() throws IOException {
    saveModel();
    assertThat(Run.of("convert", in, out, "--to", "BF16", "--except", "head*").succeeds())
        .contains("2 tensors as bfloat16, 3 tensors copied", "steps: integer", "phase: complex");
    assertThat(listing(out))
        .isEqualTo(
            "['a.weight' (bfloat16 [2, 2]), 'a.bias' (bfloat16 [2]), 'head/weight' (float32 [1, 2]),"
                + " 'steps' (int64 [1]), 'phase' (complex64 [1])]");
    assertThat(values(out, "a.bias")).containsExactly(0.10009765625, 7);
    assertThat(values(out, "steps")).containsExactly(1001);
    try (TensorFile file = TensorFile.open(out)) {
      assertThat(file.metadata()).containsEntry("format", "pt").hasSize(1);
    }
  }

  @Test
  void aSchemeLeavesVectorsAloneUnlessAsked() throws IOException {
    saveModel();
    Run.of("convert", in, out, "--to", "e4m3fn/row", "--only", "[a-c].*").succeeds();
    assertThat(listing(out)).contains("'a.weight_scale' (float32 [2, 1]), 'a.bias' (float32");
    assertThat(values(out, "a.weight")).containsExactly(448, -224, 448, 0);
    assertThat(values(out, "a.weight_scale")).containsExactly(1, 1 / 512.0);
    for (List<String> asking : List.of(List.of("--vectors"), List.of("--only", "a.bias"))) {
      Run.of("convert", in, out, "--to", "e4m3fn/tensor", asking).succeeds();
      assertThat(values(out, "a.bias_scale")).containsExactly(1 / 64.0);
    }
  }

  @Test
  void scalesAreAppliedOrKeptButNeverDropped() throws IOException {
    new Checkpoint()
        .with("w", "e4m3fn", numbers(1, 2, 3, 4), 2, 2)
        .with("w_scale", "float32", numbers(0.5, 10), 2, 1)
        .with("v", "e4m3fn", numbers(1, 2, 3), 1, 3)
        .with("v_scale", "float32", numbers(0.1, 1, 1, 1))
        .save(in);
    Run.of("convert", in, out, "--to", "bf16").fails(1, "'v'", "cannot be applied");
    assertThat(out).doesNotExist();
    Run.of("convert", in, out, "--to", "bf16", "--except", "v").succeeds();
    assertThat(listing(out))
        .isEqualTo("['w' (bfloat16 [2, 2]), 'v' (e4m3fn [1, 3]), 'v_scale' (float32 [4])]");
    assertThat(values(out, "w")).containsExactly(0.5, 1, 30, 40);
    Run.of("convert", in, folder.resolve("w.npy"), "--only", "w", "--to", "int8/row")
        .fails(1, "scales of 'w'");
  }

  @Test
  void aTensorThatWouldPassForAScaleStopsTheConversion() throws IOException {
    new Checkpoint()
        .with("x", "float32", numbers(1, 2), 1, 2)
        .with("x_scale", "float32", numbers(3))
        .save(in);
    Run.of("convert", in, out, "--to", "e4m3fn").fails(1, "'x_scale' would be taken for the scale");
    Run.of("convert", in, out, "--to", "fp16").succeeds();
    assertThat(values(out, "x")).containsExactly(1, 2);
  }

  /** Every shape here spans several pieces, and has ragged blocks where the scheme allows. */
  @ParameterizedTest
  @CsvSource({
    "e4m3fn/tensor, 701, 777",
    "e4m3b15/row, 701, 777",
    "int8/100, 701, 777",
    "e4m3fn/128x128, 701, 777",
    "e5m2fnuz/3x5, 701, 777",
    "mxfp8, 701, 777",
    "mxfp4, 701, 778",
    "mxfp4, 1, 600001",
    "int8/row, 1, 600001",
    "e4m3fn/7, 1, 600001",
    "int8/row, 3, 300001",
    "nvfp4, 701, 778",
    "nvfp4, 1, 600001",
    "mxfp6-e2m3, 701, 780",
    "mxfp6-e3m2, 1, 600001"
  })
  void piecesGiveTheBitsOfOneCallOnTheWholeTensor(String name, long rows, long columns)
      throws IOException {
    checkAgainstOneCall(name, rows, columns, "cpu");
  }

  @ParameterizedTest
  @Tag("gpu")
  @ValueSource(strings = {"e4m3fn/tensor", "e4m3fn/128x128", "mxfp6-e2m3", "mxfp4", "nvfp4"})
  void aGpuGivesTheSameBits(String name) throws IOException {
    assumeTrue(Device.cudaCount() > 0, "needs a GPU");
    checkAgainstOneCall(name, 701, 780, "cuda");
  }

  private void checkAgainstOneCall(String name, long rows, long columns, String device)
      throws IOException {
    new Checkpoint().with("w", "bfloat16", spread(rows * columns, 1), rows, columns).save(in);
    Path back = folder.resolve("back.npz");
    String report = Run.of("convert", in, out, "--to", name, "--device", device).succeeds();
    Run.of("convert", out, back, "--to", "float64", "--device", device).succeeds();
    try (TensorFile file = TensorFile.open(in);
        Tensor whole = file.read("w");
        QuantizedTensor expected = Quantization.parse(name).quantize(whole);
        Tensor restored = expected.to(DataType.FLOAT64)) {
      assertThat(bytes(out, "w")).isEqualTo(expected.codes().toByteArray());
      assertThat(bytes(out, name.matches(".*\\dx\\d.*") ? "w_scale_inv" : "w_scale"))
          .isEqualTo(expected.scales().toByteArray());
      assertThat(bytes(back, "w")).isEqualTo(restored.toByteArray());
      double[] before = whole.toDoubleArray();
      double[] after = restored.toDoubleArray();
      long flushed =
          IntStream.range(0, before.length).filter(i -> before[i] != 0 && after[i] == 0).count();
      assertThat(report).contains(" " + Text.count(flushed) + " flushed");
    }
  }

  @ParameterizedTest
  @CsvSource({"float32, 778", "float32, 768", "bfloat16, 768", "float16, 768"})
  void clipsAreCountedAgainstEachBlocksOwnScale(String type, int columns) throws IOException {
    new Checkpoint().with("w", type, spread(701L * columns, 4), 701, columns).save(in);
    double[] values = values(in, "w");
    long clipped = 0;
    for (int from = 0, to; from < values.length; from = to) {
      to = from + Math.min(32, columns - from % columns);
      double[] block = Arrays.stream(values, from, to).map(Math::abs).toArray();
      double limit = Math.scalb(1.5, Math.getExponent(Arrays.stream(block).max().orElseThrow()));
      clipped += Arrays.stream(block).filter(x -> x > limit).count();
    }
    assertThat(Run.of("convert", in, out, "--to", "mxfp4").succeeds())
        .contains(" " + Text.count(clipped) + " clipped");
  }

  @Test
  void stochasticRoundingDoesNotDependOnThePieces() throws IOException {
    double[] values = spread(600_001, 2);
    new Checkpoint().with("w", "float64", values).save(in);
    Run.of("convert", in, out, "--to", "e5m2", "--rounding", "stochastic", "--seed", 7).succeeds();
    try (Tensor whole = Tensor.of(values);
        Tensor expected = whole.to(DataType.FLOAT8_E5M2, Cast.of(Rounding.STOCHASTIC).seed(7))) {
      assertThat(bytes(out, "w")).isEqualTo(expected.toByteArray());
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          e4m3fn | 0 1e-9 -1e-9 1      | 0 clipped, 2 flushed to zero (50%), of 4 values
          e4m3fnuz | -0 -1e-9 1 2      | 0 clipped, 1 flushed to zero (25%), of 4 values
          e4m3fn | 448 465 -Infinity 1e-9 | 2 clipped (50%), 1 flushed to zero (25%), of 4
          e5m2   | Infinity 1e9 NaN 1  | 1 clipped (25%), 0 flushed to zero, 1 made infinite or NaN (25%), of 4
          e4m3b15fn | NaN 1            | 0 clipped, 0 flushed to zero, 1 NaN made finite (50%), of 2
          int8   | 300 -128 0.5 -129   | 2 clipped (50%), 1 flushed to zero (25%), of 4
          e2m1fn | 0.1 7 1             | 1 clipped (33.3%), 1 flushed to zero (33.3%), of 3
          mxfp4  | 7 6 0.1 0           | 1 clipped (25%), 1 flushed to zero (25%), of 4
          int8/2 | NaN 1 127 0.1       | 0 clipped, 1 flushed to zero (25%), 1 made infinite or NaN (25%), of 4
          complex32 | 1e9 1e-9         | 1 clipped (25%), 1 flushed to zero (25%)
          """)
  void saysWhatWasLost(String to, String numbers, String expected) throws IOException {
    double[] values = Arrays.stream(numbers.split(" ")).mapToDouble(Double::parseDouble).toArray();
    new Checkpoint().with("x", "float32", values, 1, values.length).save(in);
    assertThat(Run.of("convert", in, out, "--to", to).succeeds()).contains(expected);
  }

  @Test
  void theRoundingAndOverflowRulesApply() throws IOException {
    new Checkpoint().with("x", "float16", numbers(465, 1.1875, POSITIVE_INFINITY)).save(in);
    Run.of("convert", in, out, "--to", "e4m3", "--overflow", "non-finite").succeeds();
    assertThat(values(out, "x")).containsExactly(NaN, 1.25, NaN);
    Run.of("convert", in, out, "--to", "e4m3", "--rounding", "Toward_Zero").succeeds();
    assertThat(values(out, "x")).containsExactly(448, 1.125, 448);
    Run.of("convert", in, out, "--to", "half", "--overflow", "saturate").succeeds();
    assertThat(values(out, "x")).containsExactly(465, 1.1875, 65504);
    Run.of("convert", in, out, "--to", "mxfp8", "--rounding", "stochastic")
        .fails(2, "nearest-even");
  }

  @ParameterizedTest
  @ValueSource(strings = {"e4m3fn/tensor", "int8/row", "e4m3fn/128x128", "mxfp4", "float128"})
  void emptyTensorsAndScalarsSurvive(String to) throws IOException {
    new Checkpoint()
        .with("rows", "float32", numbers(), 0, 4)
        .with("columns", "float32", numbers(), 3, 0)
        .with("odd", "float32", numbers(0, 0, 0, 0, 0, 0), 2, 3)
        .save(in);
    Run.of("convert", in, out, "--to", to).succeeds();
    Run.of("convert", out, out, "--to", "float32").succeeds();
    assertThat(out).hasSameBinaryContentAs(in);
  }

  @Test
  void shardsStayShardsEvenInPlace() throws IOException {
    Path model = Files.createDirectory(folder.resolve("model-1.5"));
    new Checkpoint().with("w", "e4m3fn", numbers(1, 2), 1, 2).save(model.resolve("1.safetensors"));
    new Checkpoint()
        .with("w_scale_inv", "float32", numbers(3), 1, 1)
        .with("b", "float32", numbers(5))
        .save(model.resolve("2.safetensors"));
    Files.writeString(
        model.resolve("m.safetensors.index.json"),
        "{\"weight_map\": {\"w\": \"1.safetensors\", \"b\": \"2.safetensors\", \"w_scale_inv\": \"2.safetensors\"}}");
    Run.of("convert", model.resolve("1.safetensors"), out, "--to", "bf16")
        .fails(1, "another shard");
    for (Path target : List.of(out, folder.resolve("copy-1.5"), model)) {
      Run.of("convert", model, target, "--to", "bf16").succeeds();
      assertThat(listing(target)).isEqualTo("['w' (bfloat16 [1, 2]), 'b' (bfloat16 [1])]");
      assertThat(values(target, "w")).containsExactly(3, 6);
    }
    assertThat(folder.resolve("copy-1.5/2.safetensors")).exists();
  }

  @Test
  void oneTensorGoesThroughNumpyAndHeaderlessFiles() throws IOException {
    saveModel();
    Path npy = folder.resolve("steps.NPY");
    Path raw = folder.resolve("raw");
    Run.of("convert", in, npy, "--to", "bf16").fails(1, "one tensor, not 5", "--only");
    Run.of("convert", in, npy, "--to", "bf16", "--only", "steps").succeeds();
    Run.of("convert", npy, raw, "--to", "fp16").fails(1, "<V2", "--from");
    Run.of("convert", npy, raw, "--from", "bf16", "--to", "int16").succeeds();
    assertThat(raw).hasBinaryContent(new byte[] {(byte) 0xE8, 0x03});
    Run.of("convert", raw, out, "--from", "int16", "--to", "float").succeeds();
    assertThat(values(out, "raw")).containsExactly(1000);
    Run.of("convert", npy, folder + "/new/", "--from", "bf16", "--to", "float").succeeds();
    assertThat(folder.resolve("new").toFile().list()).containsExactly("steps.safetensors");
  }

  @Test
  void mistakesAreNamedAndHarmNothing() throws IOException {
    saveModel();
    Files.writeString(out, "precious");
    Run.of("convert", in, out).fails(2, "--to");
    Run.of("convert", in, out, "--to", "fp8").fails(2, "e4m3fn", "e5m2");
    Run.of("convert", in, out, "--to", "e8m0fnu").fails(2, "never cast to");
    Run.of("convert", in, out, "--to", "bf16", "--only", "weight").fails(1, "matches no tensor");
    Run.of("convert", in, out, "--to", "bf16", "--only", "phase").fails(1, "imaginary");
    Run.of("convert", in, out, "--to", "bf16", "--from", "e5m2").fails(1, "drop --from");
    Run.of("convert", in, out, "--to", "bf16", "--device", "cuda:99").fails(1, "cuda:99");
    Run.of("convert", in, folder.resolve("x.pt"), "--to", "bf16").fails(1, "cannot be written");
    Run.of("convert", folder.resolve("none"), out, "--to", "bf16").fails(1, "none: no such file");
    assertThat(out).hasContent("precious");
    assertThat(folder.toFile().list()).hasSize(2);
    assertThat(Run.of("convert", in, out, "--to", "bf16", "--except", "haed*").err())
        .contains("warning", "haed*");
  }

  @Test
  void theInputIsReplacedOnlyIfItIsNamed() throws IOException {
    saveModel();
    byte[] before = Files.readAllBytes(in);
    Run.of("convert", in, "", "--to", "bf16").fails(2, "the path is empty");
    Run.of("convert", "", out, "--to", "bf16").fails(2, "the path is empty");
    Run.of("convert", in, "-", "--to", "bf16").fails(2, "name a file");
    Run.of("convert", in, folder, "--to", "bf16").fails(1, "would replace the input");
    Run.of("reduce", in, in, "--out", folder + "/.").fails(1, "would replace the input");
    assertThat(in).hasBinaryContent(before);
  }

  @Test
  void whatIsNotReadIsListedAndNeverOverwritten() throws IOException {
    saveModel();
    Path npy = folder.resolve("two.npy");
    Run.of("convert", in, npy, "--to", "float32", "--only", "a.bias").succeeds();
    Files.write(npy, Files.readAllBytes(npy), StandardOpenOption.APPEND);
    assertThat(Run.of("inspect", npy).succeeds()).contains("not read", "further arrays");
    assertThat(Run.of("convert", npy, out, "--to", "bf16").succeeds()).contains("left out");
    Run.of("convert", npy, npy, "--to", "fp16").fails(1, "would lose");
  }

  @Test
  void aRuleThatWouldBeIgnoredIsRefused() throws IOException {
    saveModel();
    Run.of("convert", in, out, "--to", "bf16", "--seed", 3).fails(2, "--rounding stochastic");
    Run.of("convert", in, out, "--to", "int8", "--rounding", "nearest-even").fails(2, "truncates");
    Run.of("convert", in, out, "--to", "int8", "--rounding", "toward-zero").succeeds();
  }
}
