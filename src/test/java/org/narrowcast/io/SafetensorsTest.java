package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.io.Samples.SIX;
import static org.narrowcast.io.Samples.bytes;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.header;
import static org.narrowcast.io.Samples.safetensors;
import static org.narrowcast.io.Samples.tensor;
import static org.narrowcast.io.Samples.values;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

class SafetensorsTest {
  @TempDir Path folder;

  private TensorFile open(byte[] contents) throws IOException {
    return TensorFile.open(Files.write(folder.resolve("a file.safetensors"), contents));
  }

  @ParameterizedTest
  @CsvSource({
    "BOOL, 01, 1",
    "I8, ff, -1",
    "U8, ff, 255",
    "I16, feff, -2",
    "U16, 0080, 32768",
    "I32, fdffffff, -3",
    "U32, 00000080, 2147483648",
    "I64, fcffffffffffffff, -4",
    "U64, 0500000000000000, 5",
    "F16, 003e, 1.5",
    "BF16, c03f, 1.5",
    "F32, 0000c03f, 1.5",
    "F64, 000000000000f83f, 1.5",
    "F8_E4M3, 3c, 1.5",
    "F8_E5M2, 3e, 1.5",
    "F8_E4M3FNUZ, 44, 1.5",
    "F8_E5M2FNUZ, 42, 1.5",
    "F8_E8M0, 80, 2"
  })
  void readsAScalarOfEachDtype(String dtype, String hex, float expected) throws IOException {
    byte[] data = HexFormat.of().parseHex(hex);
    try (TensorFile file =
        open(safetensors(header(tensor("x", dtype, "", 0, data.length)), data))) {
      assertThat(file.entries().get(0).shape()).isEmpty();
      assertThat(values(file, "x")).containsExactly(expected);
    }
  }

  @Test
  void fourBitValuesArePackedLowBitsFirst() throws IOException {
    try (TensorFile file =
        open(safetensors(header(tensor("x", "F4", "4", 0, 2)), bytes(0x21, 0x43)))) {
      assertThat(values(file, "x")).containsExactly(0.5f, 1, 1.5f, 2);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{%s}",
        "{%s}     ",
        " {%s}\n",
        "{'__metadata__':{},%s}",
        "{%s,'__metadata__':null}"
      })
  void paddingAndEmptyMetadataChangeNothing(String form) throws IOException {
    String header = form.replace("%s", tensor("x", "F32", "2,3", 0, 24));
    try (TensorFile file = open(safetensors(header, floats(SIX)))) {
      assertThat(values(file, "x")).containsExactly(SIX);
      assertThat(file.metadata()).isEmpty();
    }
  }

  @Test
  void writesThisExactFile() throws IOException {
    Path path = folder.resolve("out.safetensors");
    try (Tensor floats = Tensor.of(0.25f, -0.5f);
        Tensor narrow = floats.to(DataType.FLOAT8_E4M3B15);
        Tensor pair = Tensor.zeros(DataType.COMPLEX32, Device.CPU, 1, 1)) {
      Map<String, Tensor> tensors = new LinkedHashMap<>();
      tensors.put("n", narrow);
      tensors.put("f", floats);
      tensors.put("c", pair);
      Safetensors.write(path, tensors, Map.of("format", "pt"));
    }
    String header =
        header(
            "'__metadata__':{'format':'pt','narrowcast.type.n':'e4m3b15',"
                + "'narrowcast.type.c':'complex32','narrowcast.shape.c':'[1, 1]'}",
            tensor("n", "U8", "2", 12, 14),
            tensor("f", "F32", "2", 0, 8),
            tensor("c", "U8", "4", 8, 12));
    String padded = header + " ".repeat(-header.length() & 7);
    assertThat(path)
        .hasBinaryContent(
            safetensors(padded, floats(0.25f, -0.5f), new byte[4], bytes(0x68, 0xF0)));
  }

  @ParameterizedTest
  @EnumSource(DataType.class)
  void everyTypeKeepsItsBitsNamesAndShapes(DataType type) throws IOException {
    byte[] bits = new byte[(int) type.byteSize(12)];
    new Random(type.id()).nextBytes(bits);
    Tensor twelve =
        Tensor.wrap(
            ByteBuffer.allocateDirect(bits.length).order(ByteOrder.LITTLE_ENDIAN).put(bits).flip(),
            type);
    String odd = "poids/\u91cd\u307f \"<&>\\\n\ud83d\ude00";
    Map<String, Tensor> tensors =
        Map.of(
            odd,
            twelve.reshape(4, 3),
            "",
            twelve.slice(0, 0).reshape(0, 3),
            "s",
            Tensor.zeros(type, Device.CPU));
    Path path = folder.resolve("out.safetensors");
    Safetensors.write(path, tensors, Map.of(odd, odd));

    try (TensorFile file = TensorFile.open(path);
        Tensor read = file.read(odd)) {
      assertThat(file.entries())
          .containsExactlyInAnyOrder(
              TensorEntry.of(odd, type, 4, 3),
              TensorEntry.of("", type, 0, 3),
              TensorEntry.of("s", type));
      assertThat(read.toByteArray()).isEqualTo(bits);
      assertThat(file.metadata()).isEqualTo(Map.of(odd, odd));
    }
  }

  @Test
  void sixBitTensorsAreReadAndCopied() throws IOException {
    byte[] original =
        safetensors(header(tensor("x", "F6_E3M2", "4", 0, 3)) + " ".repeat(6), bytes(1, 2, 3));
    Path copy = folder.resolve("copy.safetensors");
    try (TensorFile file = open(original);
        Tensor bytes = Tensor.zeros(DataType.UINT8, Device.CPU, 3);
        TensorFileWriter writer =
            TensorFileWriter.createLike(file, copy, FileFormat.SAFETENSORS, file.entries())) {
      try (Tensor values = file.read("x")) {
        // The codes are 1, 8, 48 and 0.
        assertThat(values.toFloatArray()).containsExactly(0.0625f, 0.5f, -2, 0);
      }
      file.readBytes("x", 0, bytes);
      writer.writeBytes("x", 0, bytes);
      writer.commit();
    }
    assertThat(new String(Files.readAllBytes(copy), UTF_8))
        .contains(tensor("x", "F6_E3M2", "4", 0, 3).replace('\'', '"'))
        .endsWith("\1\2\3");
  }

  @Test
  void readsPastFourGibibytes() throws IOException {
    long hole = (1L << 32) + 8;
    byte[] start =
        safetensors(
            header(
                tensor("hole", "U8", "" + hole, 0, hole),
                tensor("x", "F32", "6", hole, hole + 24)));
    Path path = Files.write(folder.resolve("sparse.safetensors"), start);
    try (RandomAccessFile sparse = new RandomAccessFile(path.toFile(), "rw")) {
      sparse.seek(start.length + hole - 1);
      sparse.write(7);
      sparse.write(floats(SIX));
    }
    try (TensorFile file = TensorFile.open(path);
        Tensor last = Tensor.zeros(DataType.UINT8, Device.CPU, 2)) {
      assertThat(values(file, "x")).containsExactly(SIX);
      file.readBytes("hole", hole - 2, last);
      assertThat(last.toByteArray()).containsExactly(0, 7);
    }
  }

  @Test
  void aFileThatShrinksWhileOpenIsAnErrorAndNoCrash() throws IOException {
    try (TensorFile file = open(safetensors(header(tensor("x", "F32", "6", 0, 24)), floats(SIX)))) {
      Files.write(file.path(), new byte[9]);
      assertThatThrownBy(() -> file.read("x"))
          .isInstanceOf(IOException.class)
          .hasMessageContaining("truncated");
    }
  }

  @Test
  void misuseIsRefused() throws IOException {
    TensorFile file = open(safetensors(header(tensor("x", "F32", "6", 0, 24)), floats(SIX)));
    try (file;
        Tensor two = Tensor.of(0f, 0f)) {
      assertThatThrownBy(() -> file.read("y")).hasMessageContaining("has no tensor 'y'");
      for (long offset : List.of(-4L, 2L, 20L, Long.MAX_VALUE - 3)) {
        assertThatThrownBy(() -> file.readBytes("x", offset, two))
            .isInstanceOf(IllegalArgumentException.class);
      }
    }
    assertThatThrownBy(() -> file.read("x")).isInstanceOf(IllegalStateException.class);
  }
}
