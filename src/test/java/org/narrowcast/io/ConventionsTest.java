package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.io.LogicalTensor.Kind;

/** Each expected value is its maker's formula, on a {@link Shard}'s own reading of the bytes. */
class ConventionsTest {
  private static final String FP8 = "{'quant_method': 'fp8', 'weight_block_size': [128, 128]}";

  @TempDir Path folder;

  private void configure(String quantization) throws IOException {
    Files.writeString(
        folder.resolve("config.json"),
        ("{'quantization_config': " + quantization + "}").replace('\'', '"'));
  }

  private static String compressedTensors(String weights) {
    return "{'quant_method': 'compressed-tensors', 'config_groups': {'g': {'weights': {%s}}}}"
        .formatted(weights);
  }

  private TensorFile open(Shard shard) throws IOException {
    return TensorFile.open(shard.save(folder.resolve("model.safetensors")));
  }

  /** Reads the file's first tensor whole, and then in pieces of one row and of three. */
  private void assertValues(Shard shard, String name, String shape, IntToDoubleFunction formula)
      throws IOException {
    try (TensorFile file = open(shard);
        Tensor whole = file.tensor(name).orElseThrow().read()) {
      LogicalTensor tensor = file.tensors().get(0);
      assertThat(tensor.values())
          .isEqualTo(TensorEntry.of(name, DataType.FLOAT32, Shard.shape(shape)));
      float[] expected = new float[(int) whole.count()];
      for (int i = 0; i < expected.length; i++) {
        expected[i] = (float) formula.applyAsDouble(i) + 0f;
      }
      assertThat(withoutMinusZeros(whole)).isEqualTo(expected);
      long row = whole.shape()[whole.shape().length - 1];
      for (long step : new long[] {row, 3 * row}) {
        try (Tensor pieces = Tensor.zeros(DataType.FLOAT32, Device.CPU, whole.count())) {
          for (long at = 0; at < whole.count(); at += step) {
            tensor.read(at, pieces.slice(at, Math.min(at + step, whole.count())));
          }
          assertThat(withoutMinusZeros(pieces)).isEqualTo(expected);
        }
      }
      assertThat(file.tensors().stream().skip(1)).allMatch(other -> other.kind() == Kind.SCALE);
    }
  }

  private static float[] withoutMinusZeros(Tensor tensor) {
    float[] values = tensor.toFloatArray();
    for (int i = 0; i < values.length; i++) {
      values[i] += 0f;
    }
    return values;
  }

  private void assertRefused(Shard shard, String... words) throws IOException {
    try (TensorFile file = open(shard)) {
      LogicalTensor tensor = file.tensors().get(0);
      assertThatThrownBy(tensor::read)
          .isInstanceOf(IOException.class)
          .hasMessageContainingAll(words);
      assertThatThrownBy(() -> file.scaled(tensor.name())).hasMessageContainingAll(words);
      assertThat(tensor.stored()).containsExactlyInAnyOrderElementsOf(file.entries());
    }
  }

  @ParameterizedTest
  @CsvSource({
    "m.weight, m.weight_scale F32, m.input_scale F32",
    "m.weight, m.qscale_weight BF16 1, m.qscale_act BF16 1",
    "m.weight, m.scale_weight F32, m.scale_input F32; scaled_fp8 F8_E4M3 2",
    "m.up_proj, m.up_proj_weight_scale F32, m.up_proj_input_scale F32"
  })
  void oneScaleMultipliesUnderEachOfItsNames(String name, String scale, String others)
      throws IOException {
    Shard shard = Shard.of(name + " F8_E4M3 4x8;" + scale + ";" + others);
    float factor = shard.at(scale.split(" ", -1)[0], 0);
    assertValues(shard, name, "4x8", i -> shard.at(name, i) * factor);
    try (TensorFile file = open(shard)) {
      assertThat(file.tensors().get(0).inputScales())
          .extracting(TensorEntry::name)
          .containsExactly(others.split(" ", -1)[0]);
    }
  }

  @ParameterizedTest
  @CsvSource({"m.weight_scale_inv, F32", "m.scale, F8_E8M0", "m.scale, E8M0_AS_U8"})
  void deepSeeksTilesAreRaggedAndStartAgainInEachExpert(String scale, String type)
      throws IOException {
    Shard shard = Shard.of("m.weight F8_E4M3 2x130x136;" + scale + " " + type + " 2x2x2");
    assertValues(
        shard,
        "m.weight",
        "2x130x136",
        i ->
            shard.at("m.weight", i)
                * shard.at(scale, i / 136 / 130 * 4 + i / 136 % 130 / 128 * 2 + i % 136 / 128));
  }

  @Test
  void aConfigDecidesWhereShapesLeaveDoubt() throws IOException {
    Shard shard = Shard.of("m.weight F8_E4M3 2x288; m.weight_scale F32 2x3");
    assertRefused(shard, "'m.weight'", "'m.weight_scale'", "more than one");
    for (int group : new int[] {96, 128}) {
      configure(compressedTensors("'strategy': 'group', 'group_size': " + group));
      assertValues(
          shard,
          "m.weight",
          "2x288",
          i -> shard.at("m.weight", i) * shard.at("m.weight_scale", i / 288 * 3 + i % 288 / group));
    }
    configure(compressedTensors("'strategy': 'group', 'group_size': 32"));
    assertRefused(shard, "do not fit", "config.json", "1x32");
  }

  @ParameterizedTest
  @CsvSource({"m.scale, F8_E8M0", "m.weight_scale_inv, F8_E8M0", "m.weight_scale_inv, F32"})
  void int8HoldsPairsOfE2m1OnlyIfTheConfigSaysSo(String scale, String type) throws IOException {
    Shard shard = Shard.of("m.weight I8 4x32;" + scale + " " + type + " 4x2");
    assertRefused(shard, "int8 or pairs of e2m1", scale);
    configure(FP8);
    assertValues(
        shard, "m.weight", "4x64", i -> shard.nibble("m.weight", i) * shard.at(scale, i / 32));
  }

  @Test
  void zeroPointsAreSubtracted() throws IOException {
    Shard shard = Shard.of("m.weight I8 4x8; m.weight_scale BF16 4x2; m.weight_zero_point I8 4x2");
    assertValues(
        shard,
        "m.weight",
        "4x8",
        i ->
            (shard.at("m.weight", i) - shard.at("m.weight_zero_point", i / 4))
                * shard.at("m.weight_scale", i / 4));
    configure(compressedTensors("'symmetric': false"));
    assertRefused(Shard.of("m.weight I8 4x8; m.weight_scale BF16 4x1"), "zero points");
  }

  @Test
  void compressedTensorsPacksTheLowNibbleFirst() throws IOException {
    Shard mx = Shard.of("m.weight_packed U8 4x32; m.weight_scale E8M0_AS_U8 4x2");
    IntToDoubleFunction formula =
        i -> mx.nibble("m.weight_packed", i) * mx.at("m.weight_scale", i / 32);
    assertValues(mx, "m.weight", "4x64", formula);
    try (TensorFile file = open(mx);
        QuantizedTensor codes = file.readScaled("m.weight");
        Tensor values = codes.to(DataType.FLOAT32)) {
      assertThat(values.toFloatArray()[255]).isEqualTo((float) formula.applyAsDouble(255));
    }
  }

  @Test
  void aGlobalScaleDividesAndASecondScaleMultiplies() throws IOException {
    Shard ct =
        Shard.of(
            "m.weight_packed U8 4x32; m.weight_scale F8_E4M3 4x4; m.weight_global_scale F32 1");
    assertValues(
        ct,
        "m.weight",
        "4x64",
        i ->
            ct.nibble("m.weight_packed", i)
                * (ct.at("m.weight_scale", i / 16) / ct.at("m.weight_global_scale", 0)));
    Shard nv = Shard.of("m.weight U8 4x32; m.weight_scale F8_E4M3 4x4; m.weight_scale_2 F32");
    assertValues(nv, "m.weight", "4x64", i -> nvfp4(nv, i, i / 16));
  }

  private static float nvfp4(Shard shard, int nibble, int scale) {
    return shard.nibble("m.weight", nibble)
        * (shard.at("m.weight_scale", scale) * shard.at("m.weight_scale_2", 0));
  }

  private static int tiled(int row, int block, int paddedBlocks) {
    return (row / 128 * (paddedBlocks / 4) + block / 4) * 512
        + row % 32 * 16
        + row % 128 / 32 * 4
        + block % 4;
  }

  @Test
  void onlyAMarkerOrAConfigTellsComfyUisNvfp4FromModelOpts() throws IOException {
    String tensors = "m.weight U8 256x64; m.weight_scale F8_E4M3 256x8; m.weight_scale_2 F32";
    Shard plain = Shard.of(tensors);
    assertRefused(plain, "ModelOpt", "ComfyUI");
    IntToDoubleFunction comfy = i -> nvfp4(plain, i ^ 1, tiled(i / 128, i % 128 / 16, 8));
    String layers = "{'layers': {'m': {'format': 'nvfp4'}}}";
    assertValues(
        Shard.of(tensors).text("m.comfy_quant", "{'format': 'nvfp4'}"),
        "m.weight",
        "256x128",
        comfy);
    assertValues(
        Shard.of(tensors).metadata("_quantization_metadata", layers), "m.weight", "256x128", comfy);
    Files.writeString(folder.resolve("hf_quant_config.json"), "{\"quantization\": {}}");
    assertValues(plain, "m.weight", "256x128", i -> nvfp4(plain, i, i / 16));
  }

  @Test
  void comfyUisScalesArePaddedAndTiled() throws IOException {
    Shard shard =
        Shard.of("m.weight U8 160x160; m.weight_scale E8M0_AS_U8 256x8")
            .text("m.comfy_quant", "{'format': 'mxfp8'}");
    assertValues(
        shard,
        "m.weight",
        "160x160",
        i -> shard.at("m.weight", i) * shard.at("m.weight_scale", tiled(i / 160, i % 160 / 32, 8)));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "{'format': 'int8_tensorwise', 'convrot': true} | rotated",
        "{'format': 'fp5'} | 'fp5' is unknown",
        "{'format': 'float8_e4m3fn'} | should hold e4m3fn",
        "{'format' | m.comfy_quant"
      })
  void aMarkerThatIsNotUnderstoodIsNotIgnored(String marker, String cause) throws IOException {
    assertRefused(
        Shard.of("m.weight I8 2x2; m.weight_scale F32").text("m.comfy_quant", marker), cause);
  }

  @Test
  void gptOssIsTransposedOnlyUnderTransformersNames() throws IOException {
    Shard own = Shard.of("m.w.blocks U8 2x5x2x16; m.w.scales E8M0_AS_U8 2x5x2");
    assertValues(
        own, "m.w", "2x5x64", i -> own.nibble("m.w.blocks", i) * own.at("m.w.scales", i / 32));
    Shard hf = Shard.of("m.p_blocks U8 2x5x2x16; m.p_scales E8M0_AS_U8 2x5x2");
    assertValues(
        hf,
        "m.p",
        "2x64x5",
        i -> {
          int stored = i / 320 * 320 + i % 5 * 64 + i % 320 / 5;
          return hf.nibble("m.p_blocks", stored) * hf.at("m.p_scales", stored / 32);
        });
  }

  @Test
  void aMatrixOfManyBandsIsTransposed() throws IOException {
    Shard shard = Shard.of("p_blocks U8 2100x2x16; p_scales E8M0_AS_U8 2100x2");
    assertValues(
        shard,
        "p",
        "64x2100",
        i -> {
          int stored = i % 2100 * 64 + i / 2100;
          return shard.nibble("p_blocks", stored) * shard.at("p_scales", stored / 32);
        });
  }

  @Test
  void modelOptsExpertsArePackedAndScaledAlongTheOtherAxis() throws IOException {
    Shard fp8 = Shard.of("m.p F8_E4M3 2x6x6; m.p_weight_scale F32 2x6");
    assertValues(
        fp8,
        "m.p",
        "2x6x6",
        i -> fp8.at("m.p", i) * fp8.at("m.p_weight_scale", i / 36 * 6 + i % 6));
    Shard fp4 = Shard.of("m.p U8 2x16x6; m.p_weight_scale F8_E4M3 2x2x6; m.p_weight_scale_2 F32");
    assertValues(
        fp4,
        "m.p",
        "2x32x6",
        i ->
            fp4.nibble("m.p", (i / 12 * 6 + i % 6) * 2 + i / 6 % 2)
                * (fp4.at("m.p_weight_scale", i / 96 * 6 + i % 6)
                    * fp4.at("m.p_weight_scale_2", 0)));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "l.weight._data F8_E4M3 4x4; l.weight._scale F32",
        "l._weight_qdata F8_E4M3 4x4; l._weight_scale F32",
        "l.weight F8_E4M3 4x4; l.w_scale F32",
        "l.weight F8_E4M3 4x4; l.weight_amax F32",
        "l.kernel F8_E4M3 4x4; l.scale F32",
        "l/kernel F8_E4M3 4x4; l/scale F32",
        "l/kernel F8_E4M3 4x4; l/kernel/scale F32",
        "l.weight F8_E4M3 4x4; l.weightScale F32",
        "q F8_E4M3 4x4; qScale F32",
        "q F8_E4M3 4x4; q::scale F32",
        "l.weight F8_E4M3 4x4; l.weight-scale F32",
        "l.weight F8_E4M3 4x4; l.weight_scale2 F32",
        "l.weight F8_E4M3 4x4; l.weight_sf F32",
        "l.w1 F8_E4M3 4x4; l.scale1 F32",
        "l.gate_up_proj F8_E4M3 2x4x4; l.gate_up_scale F32 2",
        "l.weight I8 4x4; l.SCB F32 4",
        "l.weight BF16 4x1; l.weight.absmax F32 1",
        "l.weight U8 4x4; l.weight_scale F32",
        "l.weight I8 4x4; l.weight_offset F32; l.weight_scale F32",
        "l.weight I8 4x4; l.weight_g_idx I32 4; l.weight_scale F32 4x2",
        "l.weight F8_E4M3 4x4; l.pre_quant_scale F32 4; l.weight_scale F32",
        "l.qweight I32 8x4; l.scales BF16 1x4; l.qzeros I32 1x1; l.g_idx I32 64",
        "l.weight_packed I32 4x4; l.weight_scale BF16 4x1; l.weight_shape I32 2",
        "l.weight F8_E4M3 8x4; l.weight_scale F32 4"
      })
  void whatLooksLikeAScaleUnderNoKnownConventionIsRefusedWithBothNames(String tensors)
      throws IOException {
    String[] words = tensors.split("[ ;]+", -1);
    assertRefused(Shard.of(tensors), "'" + words[0] + "'", "'" + words[3] + "'");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "{'quant_method': 'novel'} | 'novel'",
        "{'quant_method': 'compressed-tensors', 'transform_config': {'a': 1}} | rotated",
        "{ | config.json"
      })
  void aConfigThatIsNotUnderstoodIsNotIgnored(String config, String cause) throws IOException {
    configure(config);
    assertRefused(Shard.of("l.weight F8_E4M3 4x4; l.weight_scale F32"), cause);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "\uFEFF{\r\n\t'quantization_config': @\r\n}\r\n",
        "{'limit': [0.0, Infinity], 'a': NaN, 'b': 'NaN \\\\', 'quantization_config': @}",
        "{'quantization_config': null, 'quantization_config': @}",
        "{'quantization_config': null, 'text_config': {'quantization_config': @}}",
        "// by hand\n{'url': 'a//b/*,]', /* '\n */ 'a': [1, ], 'quantization_config': @, // }\n}",
        "{'compression_config': @}"
      })
  void aConfigIsReadAsPeopleSaveIt(String config) throws IOException {
    String text = config.replace("@", FP8).replace('\'', '"');
    String marked = text.startsWith("\uFEFF") ? text : "\uFEFF" + text;
    for (byte[] bytes : List.of(text.getBytes(UTF_8), marked.getBytes(UTF_16LE))) {
      Files.write(folder.resolve("config.json"), bytes);
      try (TensorFile file = open(Shard.of("m.weight I8 4x32; m.scale F8_E8M0 4x2"))) {
        assertThat(file.tensors().get(0).values().shape()).containsExactly(4, 64);
      }
    }
  }

  @Test
  void codesWhoseScalesAreMissingAreNotValues() throws IOException {
    assertRefused(
        Shard.of("w F8_E4M3 4x4").metadata("narrowcast.scheme.w", "e4m3fn/row"), "missing");
    configure(FP8);
    assertRefused(Shard.of("l.weight F8_E4M3 4x4"), "config.json", "missing");
  }

  @ParameterizedTest
  @CsvSource({
    "n.scale F8_E4M3 4; n.bias F8_E4M3 4,",
    "logit_scale F8_E4M3; text_projection F8_E4M3 4x4,",
    "l.weight F32 4x4; l.scale F32,",
    "a.weight F8_E4M3 4x4; a.k_scale F32, a.k_scale",
    "norm/scale F8_E4M3 4; dense/kernel F8_E4M3 4x4,",
    "l.weight F8_E4M3 4x4; l.upscaled F32,",
    "images U8 4x4; images_shape I32 2,"
  })
  void ordinaryParametersStayPlain(String tensors, @Nullable String scale) throws IOException {
    try (TensorFile file = open(Shard.of(tensors))) {
      assertThat(file.tensors())
          .hasSize(2)
          .allMatch(
              tensor -> tensor.kind() == (tensor.name().equals(scale) ? Kind.SCALE : Kind.PLAIN));
    }
  }

  @Test
  void aRecordedSchemeOutranksItsNeighboursAndOldTilesRunThroughAStack() throws IOException {
    configure(FP8);
    Shard shard =
        Shard.of("m.weight I8 2x3x4; m.weight_scale_inv F32 3x2")
            .metadata("narrowcast.scheme.m.weight", "int8/2x2");
    assertValues(
        shard,
        "m.weight",
        "2x3x4",
        i -> shard.at("m.weight", i) * shard.at("m.weight_scale_inv", i / 8 * 2 + i % 4 / 2));
  }

  @Test
  void aPieceThatSplitsARowIsRefused() throws IOException {
    try (TensorFile file = open(Shard.of("w I8 2x4; w_scale F32 2"));
        Tensor three = Tensor.of(0f, 0f, 0f)) {
      assertThatThrownBy(() -> file.tensors().get(0).read(0, three))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("grain is 4");
    }
  }
}
