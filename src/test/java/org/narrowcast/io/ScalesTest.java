package org.narrowcast.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.io.Samples.bytes;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.header;
import static org.narrowcast.io.Samples.safetensors;
import static org.narrowcast.io.Samples.tensor;
import static org.narrowcast.io.Shard.shape;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.QuantizationOracle;

class ScalesTest {
  @TempDir Path folder;

  private TensorFile open(byte[] contents) throws IOException {
    return TensorFile.open(Files.write(folder.resolve("x.safetensors"), contents));
  }

  @ParameterizedTest
  @CsvSource({
    "300x200, '', e4m3fn/tensor",
    "300x200, 1, e4m3fn/tensor",
    "300x200, 300, e4m3fn/row",
    "300x300, 300x1, e4m3fn/row",
    "300x200, 3x2, e4m3fn/128x128",
    "256x256, 2x1x2x1, e4m3fn/128x128",
    "2x200x128, 2x2x1, e4m3fn/128x128",
    "576x7168, 5x56, e4m3fn/128x128",
    "100x256, 1x2, e4m3fn/100x128",
    "4x256, 4x2, e4m3fn/128",
    "4x288, 4x3, e4m3fn/128",
    "4x960, 4x10, e4m3fn/96",
    "300x200, 1x200, e4m3fn/300x1",
    "256, 8, e4m3fn/32",
    "8x256x256, 8x2x2, e4m3fn/128x128",
    "8x10x20, 8, e4m3fn/10x20",
    "8x10x20, 8x10x1, e4m3fn/row",
    "16x3x5x5, 16x1x1x1, e4m3fn/15x5",
    // Two readings, and shapes that fit nothing.
    "8x4, 4,",
    "4x96, 4x2,",
    "4x100, 4x9,",
    "4x8, 5,",
    "4x8, 4x0,",
    "2x3x8, 2x9x1,",
    "4x8, 4x1x1,"
  })
  void theShapesTellTheScheme(String codes, String scales, @Nullable String expected) {
    Tiling found = Tiling.fromShapes(shape(codes), shape(scales), 128);
    assertThat(found == null ? null : "e4m3fn/" + found.blockName()).isEqualTo(expected);
  }

  @ParameterizedTest
  @CsvSource({
    "w_scale, F32, 0000003f00000040",
    "w_scale_inv, BF16, 003f0040",
    "w_scale, U8, 7e80",
    "w_scale, F8_E8M0, 7e80"
  })
  void scalesOfEitherNameAndAnyTypeMultiply(String name, String dtype, String hex)
      throws IOException {
    byte[] scales = HexFormat.of().parseHex(hex);
    String header =
        header(
            tensor("w", "F8_E4M3", "2,2", 0, 4), tensor(name, dtype, "2,1", 4, 4 + scales.length));
    try (TensorFile file = open(safetensors(header, bytes(0x38, 0x40, 0xB8, 0x44), scales));
        QuantizedTensor codes = file.readScaled("w");
        Tensor values = codes.to(DataType.FLOAT32)) {
      assertThat(values.toFloatArray()).containsExactly(0.5f, 1, -2, 6);
    }
  }

  @Test
  void aZeroPointDoesNotFitAQuantizedTensor() throws IOException {
    String header =
        header(
            tensor("w", "I8", "1", 0, 1),
            tensor("w_zero_point", "I8", "1", 1, 2),
            tensor("w_scale", "F32", "", 2, 6));
    try (TensorFile file = open(safetensors(header, bytes(1, 2), floats(1)))) {
      assertThatThrownBy(() -> file.scaled("w"))
          .hasMessageContainingAll("no scheme describes", "w_zero_point");
    }
  }

  @Test
  void theScalesOfScalesAreNotIgnored() throws IOException {
    String header =
        header(
            tensor("w", "I8", "1", 0, 1),
            tensor("w_scale", "F8_E4M3", "1", 1, 2),
            tensor("w_scale_scale", "F32", "", 2, 6));
    try (TensorFile file = open(safetensors(header, bytes(1, 0x38), floats(4)))) {
      assertThatThrownBy(() -> file.scaled("w"))
          .hasMessageContainingAll("cannot be applied", "w_scale_scale");
    }
  }

  @Test
  void aWideTensorHasNoScalesWhateverItsNeighboursAreCalled() throws IOException {
    String header = header(tensor("w", "F32", "", 0, 4), tensor("w_scale", "F32", "", 4, 8));
    try (TensorFile file = open(safetensors(header, floats(1, 2)))) {
      assertThat(file.scaled("w")).isEmpty();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "e4m3fn/tensor, w_scale, ''", "int8/row, w_scale, 130x1", "e5m2/48, w_scale, 130x2",
    "e4m3b15/128x128, w_scale_inv, 2x1", "mxfp4, w_scale, 130x3", "mxfp8-ocp, w_scale, 130x3"
  })
  void aWrittenSchemeIsReadBack(String name, String scaleName, String scaleShape)
      throws IOException {
    Quantization scheme = Quantization.parse(name);
    ScaledEntry entry = ScaledEntry.of("w", scheme, 130, 96);
    Path path = folder.resolve("x.safetensors");
    try (QuantizedTensor zeros = QuantizedTensor.zeros(scheme, Device.CPU, 130, 96);
        TensorFileWriter writer =
            TensorFileWriter.create(
                path, FileFormat.SAFETENSORS, List.of(entry.codes(), entry.scales()), Map.of())) {
      writer.write("w", zeros.codes());
      writer.write(scaleName, zeros.scales());
      writer.commit();
    }
    try (TensorFile file = TensorFile.open(path)) {
      ScaledEntry read = file.scaled("w").orElseThrow();
      assertThat(read.scheme()).isEqualTo(scheme);
      assertThat(read.scales().shape()).isEqualTo(shape(scaleShape));
      assertThat(file.metadata()).isEmpty();
    }
  }

  /** A vector of 37 codes ends within a byte, so it is stored as bytes. */
  @ParameterizedTest
  @CsvSource({"nvfp4, 128x64", "nvfp4, 2x3x40", "nvfp4, 37", "mxfp6-e2m3, 5x44", "mxfp6-e3m2, 37"})
  void packedSchemesKeepTheirBitsAndValues(String name, String sides) throws IOException {
    Quantization scheme = Quantization.parse(name);
    ScaledEntry entry = ScaledEntry.ofStack("w", scheme, shape(sides));
    Path path = folder.resolve("x.safetensors");
    float[] values = new float[(int) entry.codes().count()];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) Math.sin(i) * i;
    }
    QuantizationOracle expected =
        QuantizationOracle.of(scheme, values, (int) shape(sides)[shape(sides).length - 1]);
    List<Codes> parts = Arrays.asList(expected.codes(), expected.scales(), expected.outerScale());
    try (TensorFileWriter writer =
        TensorFileWriter.create(path, FileFormat.SAFETENSORS, entry.entries(), Map.of())) {
      for (int i = 0; i < entry.entries().size(); i++) {
        try (Tensor part = parts.get(i).on(Device.CPU)) {
          writer.writeBytes(entry.entries().get(i).name(), 0, part);
        }
      }
      writer.commit();
    }
    try (TensorFile file = TensorFile.open(path);
        Tensor read = file.tensor("w").orElseThrow().read();
        QuantizedTensor stored = file.readScaled("w");
        Tensor restored = stored.to(DataType.FLOAT32)) {
      assertThat(file.tensors()).hasSize(1);
      assertThat(stored.scheme()).isEqualTo(scheme);
      expected.dequantized().assertHeldBy(read, i -> name);
      expected.dequantized().assertHeldBy(restored, i -> name);
    }
  }
}
