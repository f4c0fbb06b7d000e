package org.narrowcast.djl;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Block;
import ai.djl.nn.core.Linear;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Quantization;
import org.narrowcast.io.TensorFile;

class DjlCheckpointsTest {
  @AutoClose private final NDManager manager = NDManager.newBaseManager();
  @TempDir private Path folder;

  @Test
  void scaledFp8AndBfloat16LoadAsFloats() throws IOException {
    NDList arrays = DjlCheckpoints.load(foreignCheckpoint(), manager);

    assertThat(arrays).extracting(NDArray::getName).containsExactly("fc.weight", "fc.bias");
    assertThat(arrays.get("fc.weight").getShape()).isEqualTo(new Shape(1, 2));
    assertThat(arrays.get("fc.weight").toFloatArray()).containsExactly(4, -2);
    assertThat(arrays.get("fc.bias").toFloatArray()).containsExactly(3.5f);
  }

  @Test
  void aBlockLoadsInPlaceUnderOtherNames() throws IOException {
    Block block = linear(2, 1);
    NDArray weight = weightOf(block);

    DjlCheckpoints.load(foreignCheckpoint(), block, name -> "fc." + name);

    assertThat(weight.toFloatArray()).containsExactly(4, -2);
    assertThat(weight.hasGradient()).isTrue();
  }

  @Test
  void aBlockThatDoesNotFitIsLeftAsItWas() throws IOException {
    Path file = foreignCheckpoint();
    Block block = linear(2, 1);
    float[] before = weightOf(block).toFloatArray();

    assertThatIOException()
        .isThrownBy(() -> DjlCheckpoints.load(file, block))
        .withMessageContainingAll("no tensor \"weight\"", "fc.weight");
    assertThatIOException()
        .isThrownBy(() -> DjlCheckpoints.load(file, block, name -> "fc.weight"))
        .withMessageContaining("does not fit a parameter of shape (1)");
    assertThat(weightOf(block).toFloatArray()).isEqualTo(before);
    assertThatIllegalStateException()
        .isThrownBy(() -> DjlCheckpoints.load(file, Linear.builder().setUnits(1).build()))
        .withMessageContaining("initialize");
  }

  @ParameterizedTest
  @CsvSource({
    "bf16, bfloat16, bfloat16, 0.004",
    "e4m3, e4m3fn, e4m3fn, 0.07",
    "int8/128, int8, float32, 0.004",
    "e4m3/128x128, e4m3fn, float32, 0.07",
    "mxfp8, e4m3fn, float32, 0.07",
    "mxfp6-e2m3, e2m3fn, float32, 0.07",
    "nvfp4, e2m1fn, float32, 0.2"
  })
  void aSavedBlockIsNarrowAndComesBackClose(
      String scheme, String weightType, String biasType, float error) throws IOException {
    Path path = folder.resolve("model.safetensors");
    Block saved = linear(160, 3);
    Block loaded = linear(160, 3);

    DjlCheckpoints.save(path, saved, Quantization.parse(scheme));
    DjlCheckpoints.load(path, loaded);

    try (TensorFile file = TensorFile.open(path)) {
      assertThat(file.find("weight").orElseThrow().typeName()).isEqualTo(weightType);
      assertThat(file.find("bias").orElseThrow().typeName()).isEqualTo(biasType);
    }
    NDArray original = weightOf(saved);
    assertThat(weightOf(loaded).sub(original).abs().max().getFloat())
        .isLessThan(error * original.abs().max().getFloat());
  }

  @Test
  void aListKeepsItsIntegersAndNeedsNames() throws IOException {
    Path path = folder.resolve("list.safetensors");
    NDArray steps = manager.create(new long[][] {{1L << 60}});
    Quantization scheme = Quantization.parse("e4m3/row");

    assertThatIllegalArgumentException()
        .isThrownBy(() -> DjlCheckpoints.save(path, new NDList(steps), scheme))
        .withMessageContaining("setName");
    steps.setName("steps");
    DjlCheckpoints.save(path, new NDList(steps), scheme);

    assertThat(DjlCheckpoints.load(path, manager).get("steps").toLongArray())
        .containsExactly(1L << 60);
  }

  @Test
  void anArrayThatWouldPassForScalesIsRefused() throws IOException {
    Path path = folder.resolve("list.safetensors");
    NDList arrays = layerAndScale(manager.create(new float[][] {{1, 2}}), 3);

    for (String scheme : new String[] {"e4m3", "int8/128x128"}) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> DjlCheckpoints.save(path, arrays, Quantization.parse(scheme)))
          .withMessageContaining("\"layer_scale\" would be read back as the scales of \"layer\"");
    }
    assertThat(path).doesNotExist();
    DjlCheckpoints.save(path, arrays, Quantization.parse("bf16"));
    assertThat(DjlCheckpoints.load(path, manager).get("layer").toFloatArray())
        .containsExactly(1, 2);
  }

  @Test
  void theScalesOfIntegerCodesAreNotNarrowed() throws IOException {
    Path path = folder.resolve("list.safetensors");
    NDList arrays = layerAndScale(manager.create(new byte[][] {{1, 2}}), 0.1f);

    DjlCheckpoints.save(path, arrays, Quantization.parse("e4m3/row"));

    assertThat(DjlCheckpoints.load(path, manager).singletonOrThrow().toFloatArray())
        .containsExactly(0.1f, 0.2f);
  }

  @Test
  void otherWritersScalesAreAppliedOrRefused() throws IOException {
    Path path = folder.resolve("list.safetensors");
    NDList arrays = layerAndScale(manager.create(new byte[][] {{1, 2}}), 0.1f);
    arrays.get(0).setName("fc.weight");

    arrays.get(1).setName("fc.qscale_weight");
    DjlCheckpoints.save(path, arrays, Quantization.parse("bf16"));
    assertThat(DjlCheckpoints.load(path, manager).singletonOrThrow().toFloatArray())
        .containsExactly(0.1f, 0.2f);

    arrays.get(1).setName("fc.SCB");
    DjlCheckpoints.save(path, arrays, Quantization.parse("bf16"));
    assertThatIOException()
        .isThrownBy(() -> DjlCheckpoints.load(path, manager))
        .withMessageContainingAll("fc.weight", "fc.SCB");
  }

  @Test
  void tilesStayWithinOneExpert() throws IOException {
    Path path = folder.resolve("list.safetensors");
    float[] weights = {448, 224, 448 * 0x1p-20f, 224 * 0x1p-20f};
    NDArray experts = manager.create(weights, new Shape(2, 1, 2));
    experts.setName("experts");

    DjlCheckpoints.save(path, new NDList(experts), Quantization.parse("e4m3fn/128x128"));

    assertThat(DjlCheckpoints.load(path, manager).get("experts").toFloatArray()).isEqualTo(weights);
  }

  private NDList layerAndScale(NDArray layer, float scale) {
    NDArray scales = manager.create(new float[][] {{scale}});
    layer.setName("layer");
    scales.setName("layer_scale");
    return new NDList(layer, scales);
  }

  /** The weight is the e4m3 codes of 1 and -0.5 with the scale 4, and the bias is 3.5. */
  private Path foreignCheckpoint() throws IOException {
    byte[] header =
        """
        {"fc.weight_scale": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
         "fc.weight": {"dtype": "F8_E4M3", "shape": [1, 2], "data_offsets": [4, 6]},
         "fc.bias": {"dtype": "BF16", "shape": [1], "data_offsets": [6, 8]}}
        """
            .getBytes(UTF_8);
    ByteBuffer file = ByteBuffer.allocate(16 + header.length).order(ByteOrder.LITTLE_ENDIAN);
    file.putLong(header.length).put(header).put(HexFormat.of().parseHex("0000804038b06040"));
    return Files.write(folder.resolve("foreign.safetensors"), file.array());
  }

  private Block linear(int inputs, int outputs) {
    Block block = Linear.builder().setUnits(outputs).build();
    block.initialize(manager, DataType.FLOAT32, new Shape(1, inputs));
    return block;
  }

  private static NDArray weightOf(Block block) {
    return block.getParameters().get("weight").getArray();
  }
}
