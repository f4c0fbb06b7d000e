package org.narrowcast.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.narrowcast.cli.Checkpoint.listing;
import static org.narrowcast.cli.Checkpoint.numbers;
import static org.narrowcast.cli.Checkpoint.spread;
import static org.narrowcast.cli.Checkpoint.values;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.Device;

/** The names and configs that loaders expect. {@code test_loaders.py} runs the loaders. */
class ModelFolderTest {
  private static final String UP = "model.layers.0.mlp.gate_proj";
  private static final String DOWN = "model.layers.0.mlp.down_proj";
  private static final String ROUTER = "model.layers.0.mlp.gate";
  private static final String CONFIG =
      "{\"dtype\": \"bfloat16\", \"eps\": 0.00001, \"theta\": 10000.0, \"limit\": [0, Infinity]}";

  @TempDir Path root;
  private Path in;
  private Path out;

  @BeforeEach
  void saveModel() throws IOException {
    in = Files.createDirectory(root.resolve("model"));
    out = root.resolve("out");
    new Checkpoint()
        .with("model.embed_tokens.weight", "bfloat16", spread(128, 1), 2, 64)
        .with(UP + ".weight", "bfloat16", spread(256, 2), 4, 64)
        .with(DOWN + ".weight", "bfloat16", spread(256, 3), 4, 64)
        .with(ROUTER + ".weight", "bfloat16", spread(128, 4), 2, 64)
        .with("model.norm.weight", "bfloat16", spread(64, 5))
        .with("lm_head.weight", "bfloat16", spread(128, 6), 2, 64)
        .save(in.resolve("model.safetensors"));
    Files.writeString(in.resolve("config.json"), CONFIG);
  }

  /** With no white space, and single quotes. */
  private static String config(Path folder) throws IOException {
    return Files.readString(folder.resolve("config.json")).replaceAll("\\s", "").replace('"', '\'');
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          e4m3fn/2x32   | weight' (e4m3fn [4, 64])       | _inv' (float32 [2, 2]) | 'weight_block_size':[2,32]
          e4m3fn/row    | weight' (e4m3fn [4, 64])       | ' (bfloat16 [4, 1])    | 'strategy':'channel'
          e4m3fn/tensor | weight' (e4m3fn [4, 64])       | ' (bfloat16 [1])       | 'strategy':'tensor'
          int8/row      | weight' (int8 [4, 64])         | ' (bfloat16 [4, 1])    | 'format':'int-quantized'
          mxfp8         | weight' (e4m3fn [4, 64])       | ' (uint8 [4, 2])       | 'format':'mxfp8-quantized'
          mxfp4         | weight_packed' (uint8 [4, 32]) | ' (uint8 [4, 2])       | 'mxfp4-pack-quantized'
          nvfp4         | weight_packed' (uint8 [4, 32]) | ' (e4m3fn [4, 4])      | 'nvfp4-pack-quantized'
          """)
  void linearLayersTakeTheLoadersNamesAndDequantizingRestoresTheConfig(
      String scheme, String codes, String scales, String setting) throws IOException {
    assertThat(Run.of("convert", in, out, "--to", scheme).succeeds())
        .contains(
            "2 tensors as " + scheme, "model.embed_tokens.weight", "not the weight of a linear")
        .doesNotContain("note");
    assertThat(listing(out)).contains(UP + "." + codes, UP + ".weight_scale" + scales);
    assertThat(config(out)).contains(setting, "['model.embed_tokens','" + ROUTER + "','lm_head']");
    Path again = root.resolve("again");
    Run.of("convert", out, again, "--to", scheme).succeeds();
    assertThat(again.resolve("model.safetensors"))
        .hasSameBinaryContentAs(out.resolve("model.safetensors"));
    assertThat(config(again)).isEqualTo(config(out));
    Run.of("convert", out, out, "--to", "bf16").succeeds();
    assertThat(listing(out)).isEqualTo(listing(in));
    assertThat(config(out)).isEqualTo(config(in));
  }

  @ParameterizedTest
  @Tag("gpu")
  @ValueSource(strings = {"e4m3fn/row", "mxfp4", "nvfp4"})
  void aGpuWritesAndReadsTheSameFolder(String scheme) {
    assumeTrue(Device.cudaCount() > 0, "needs a GPU");
    Path fromGpu = root.resolve("gpu");
    Path source = in;
    for (String to : new String[] {scheme, "float32"}) {
      Run.of("convert", source, fromGpu, "--to", to, "--device", "cuda").succeeds();
      Run.of("convert", source, out, "--to", to).succeeds();
      assertThat(fromGpu.resolve("model.safetensors"))
          .hasSameBinaryContentAs(out.resolve("model.safetensors"));
      source = out;
    }
  }

  /** Codes that were made for a scale and stored beside its rounding would be off by more. */
  @ParameterizedTest
  @CsvSource({"bfloat16, 1", "float16, 1", "float16, 0.00001"})
  void codesAreMadeForTheScaleAsItIsStored(String type, double size) throws IOException {
    int columns = 777;
    double[] weights =
        Arrays.stream(spread(401L * columns, 7)).map(x -> (float) (x * size)).toArray();
    new Checkpoint()
        .with(UP + ".weight", "float32", weights, 401, columns)
        .save(in.resolve("model.safetensors"));
    Files.writeString(in.resolve("config.json"), "{\"torch_dtype\": \"" + type + "\"}");
    Run.of("convert", in, out, "--to", "int8/row").succeeds();
    double[] codes = values(out, UP + ".weight");
    double[] scales = values(out, UP + ".weight_scale");
    double worst = 0;
    for (int i = 0; i < weights.length; i++) {
      worst = Math.max(worst, Math.abs(weights[i] / scales[i / columns] - codes[i]));
    }
    assertThat(worst).isBetween(0.49, 0.5001);
  }

  @Test
  void nvfp4sGlobalScaleIsTheOuterScalesReciprocal() throws IOException {
    double[] weights = new double[16];
    weights[0] = 6 * 448 / 64.0;
    weights[1] = -weights[0] / 4;
    new Checkpoint()
        .with(UP + ".weight", "bfloat16", weights, 1, 16)
        .save(in.resolve("model.safetensors"));
    Run.of("convert", in, out, "--to", "nvfp4").succeeds();
    assertThat(listing(out)).contains(UP + ".weight_global_scale' (float32 [1])");
    assertThat(values(out, UP + ".weight_global_scale")).containsExactly(64);
    Run.of("convert", out, out, "--to", "bf16").succeeds();
    assertThat(values(out, UP + ".weight")).isEqualTo(weights);
  }

  /** Each layer's largest weight is 2,688 times the outer scale that it would have alone. */
  @ParameterizedTest
  @CsvSource({"bfloat16, 65536", "float16, 32768"})
  void nvfp4sGlobalScaleIsAPowerOfTwoThatJoinedLayersShare(String type, double finest)
      throws IOException {
    Checkpoint model = new Checkpoint();
    Map<String, Double> outerScales =
        Map.of("q_proj", 1 / 500.0, "k_proj", 1 / 100.0, "v_proj", 1e-6, "o_proj", 1e-5);
    outerScales.forEach(
        (layer, outer) -> {
          double[] weights = new double[16];
          weights[3] = (float) (-2688 * outer);
          model.with("a." + layer + ".weight", "float32", weights, 1, 16);
        });
    model.save(in.resolve("model.safetensors"));
    Files.writeString(in.resolve("config.json"), "{\"dtype\": \"" + type + "\"}");
    Run.of("convert", in, out, "--to", "nvfp4").succeeds();
    for (String layer : outerScales.keySet()) {
      assertThat(values(out, "a." + layer + ".weight_global_scale"))
          .as(layer)
          .containsExactly(layer.equals("o_proj") ? finest : 64);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "mixtral, m.experts.0.w1, nvfp4, misreads or refuses experts as nvfp4",
    "mixtral, m.experts.0.w1, mxfp4,",
    "mixtral, m.experts.0.other, mxfp4, skips experts",
    "llama4_text, m.q_proj, e4m3fn/row, Llama 4",
    "llama4_text, m.q_proj, e4m3fn/128x128,",
    "falcon, m.dense, mxfp4, cannot load falcon",
    "falcon, m.dense, mxfp8,",
    "gemma3, vision_tower.fc1, mxfp4, in a vision tower",
    "t5, m.wo, int8/row, not the weight of a linear layer"
  })
  void whatTransformersCannotLoadIsKeptOrAnnounced(
      String modelType, String layer, String scheme, String words) throws IOException {
    new Checkpoint()
        .with(UP + ".weight", "bfloat16", spread(64, 1), 2, 32)
        .with(layer + ".weight", "bfloat16", spread(64, 2), 2, 32)
        .save(in.resolve("model.safetensors"));
    Files.writeString(in.resolve("config.json"), "{\"model_type\": \"" + modelType + "\"}");
    String report = Run.of("convert", in, out, "--to", scheme).succeeds();
    if (words == null) {
      assertThat(report).contains("2 tensors as " + scheme).doesNotContain("note");
    } else {
      assertThat(report).contains(words);
    }
  }

  @Test
  void theConfigsCheckpointIsTakenFromAFolderWithTwo() throws IOException {
    new Checkpoint()
        .with("layers.0.wq.weight", "bfloat16", numbers(1, 2), 1, 2)
        .save(in.resolve("consolidated.safetensors"));
    assertThat(Run.of("convert", in, out, "--to", "mxfp8").succeeds())
        .contains("2 tensors as mxfp8", "not copied: consolidated.safetensors");
    Files.delete(in.resolve("config.json"));
    Run.of("convert", in, out, "--to", "mxfp8").fails(1, "name a file");
  }

  @Test
  void aConfigThatIsLeftInAReusedFolderIsPointedOut() throws IOException {
    Run.of("convert", in, out, "--to", "mxfp8").succeeds();
    Path file = in.resolve("model.safetensors");
    assertThat(Run.of("convert", file, out + "/", "--to", "float16").succeeds())
        .contains("config.json is unchanged");
    Files.delete(out.resolve("model.safetensors"));
    Path index = out.resolve("model.safetensors.index.json");
    assertThat(Run.of("convert", file, index, "--to", "float16").succeeds())
        .contains("config.json is unchanged");
  }

  @Test
  void sideFilesThatAreLeftInAReusedFolderArePointedOut() throws IOException {
    Run.of("convert", in, out, "--to", "mxfp8").succeeds();
    Files.writeString(out.resolve("old_template.jinja"), "");
    assertThat(Run.of("convert", in, out, "--to", "mxfp8").succeeds().lines())
        .anyMatch(line -> line.endsWith("not this model's: old_template.jinja"));
  }

  @Test
  void aConfigThatWasEditedByHandIsWrittenAsStandardJson() throws IOException {
    Files.writeString(in.resolve("config.json"), "{\"a\": [\"//,]\", 2,], // why\n}");
    Run.of("convert", in, out, "--to", "mxfp8").succeeds();
    assertThat(config(out)).startsWith("{'a':['//,]',2],'quantization_config'");
  }

  @Test
  void onlyAFullNameWidensTheChoice() throws IOException {
    Run.of("convert", in, out, "--to", "mxfp8", "--only", "*", "--vectors", "--except", DOWN + "*")
        .succeeds();
    assertThat(listing(out)).containsOnlyOnce("_scale");
    assertThat(config(out)).contains("'" + DOWN + "','" + ROUTER);
    assertThat(
            Run.of("convert", in, out, "--to", "mxfp8", "--only", "*", "--only", "lm_head.weight")
                .succeeds())
        .contains("3 tensors as mxfp8", "may not dequantize lm_head");
    assertThat(config(out)).contains("'targets':['Linear','lm_head']", ROUTER + "']");
    Run.of("convert", in, out, "--to", "mxfp8", "--only", "*embed*").fails(1, "--only");
  }

  @Test
  void aLayerOfRaggedTilesAndARoutersNameDoNotMisleadTransformers() throws IOException {
    Run.of("convert", in, out, "--to", "e4m3fn/3x32").fails(1, "whole blocks");
    Run.of("convert", in, out, "--to", "e4m3fn/128x128").succeeds();
    assertThat(config(out))
        .contains("'modules_to_not_convert':['model.embed_tokens','" + ROUTER + "$'");
  }

  @Test
  void aNamedFileIsNotAModel() throws IOException {
    Path file = in.resolve("model.safetensors");
    assertThat(Run.of("convert", file, file, "--to", "mxfp8").succeeds())
        .contains("5 tensors as mxfp8", "config.json is unchanged");
    assertThat(in.resolve("config.json")).hasContent(CONFIG);
  }

  @Test
  void anotherSchemeIsAnnounced() throws IOException {
    assertThat(Run.of("convert", in, out, "--to", "e5m2/16").succeeds())
        .contains("only Narrowcast");
    assertThat(config(out)).contains("{'narrowcast_scheme':'e5m2/16'}");
    Run.of("convert", out, out, "--to", "float32").succeeds();
    assertThat(config(out)).isEqualTo(config(in).replace("bfloat16", "float32"));
  }

  @Test
  void aConfigStaysTrueOfWhatIsLeftQuantized() throws IOException {
    Run.of("convert", in, out, "--to", "mxfp4").succeeds();
    Run.of("convert", out, out, "--to", "int8/row", "--except", UP + "*").fails(1, UP, "both");
    Run.of("convert", out, out, "--to", "bf16", "--except", UP + "*").succeeds();
    assertThat(config(out)).contains("mxfp4-pack-quantized", "'lm_head','" + DOWN + "']");
    Run.of("convert", out, out, "--to", "e4m3fn/row").succeeds();
    assertThat(config(out)).contains("float-quantized").doesNotContain("mxfp4", DOWN);
  }

  @Test
  void anEmbeddingThatWasQuantizedBecomesPlain() throws IOException {
    new Checkpoint()
        .with("model.embed_tokens.weight", "e4m3fn", numbers(1, 2), 1, 2)
        .with("model.embed_tokens.weight_scale", "float32", numbers(3))
        .with(UP + ".weight", "bfloat16", numbers(1, 2), 1, 2)
        .save(in.resolve("model.safetensors"));
    Files.writeString(in.resolve("hf_quant_config.json"), "{}");
    Run.of("convert", in, in, "--to", "e4m3fn/tensor").succeeds();
    assertThat(values(in, "model.embed_tokens.weight")).containsExactly(3, 6);
    assertThat(in.toFile().list()).containsOnly("config.json", "model.safetensors");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
  void sideFilesAreCopiedButNotOtherWeightsOrTheOutputItself() throws IOException {
    Files.createSymbolicLink(
        in.resolve("tokenizer.model"), Files.writeString(root.resolve("blob"), "tokens"));
    for (String name : new String[] {"1_Pooling/config.json", "original/0.pth", ".git/HEAD"}) {
      Files.createDirectories(in.resolve(name).getParent());
      Files.writeString(in.resolve(name), name);
    }
    Files.writeString(in.resolve("pytorch_model.bin"), "old");
    Path inside = in.resolve("fp8");
    for (int run = 0; run < 2; run++) {
      assertThat(Run.of("convert", in, inside, "--to", "e4m3fn/row").succeeds())
          .contains("not copied: original, pytorch_model.bin");
      assertThat(inside.toFile().list())
          .containsOnly("1_Pooling", "config.json", "model.safetensors", "tokenizer.model");
    }
    assertThat(inside.resolve("1_Pooling/config.json")).hasContent("1_Pooling/config.json");
    assertThat(inside.resolve("tokenizer.model")).hasContent("tokens");
    assertThat(Files.isSymbolicLink(inside.resolve("tokenizer.model"))).isFalse();
  }
}
