package org.narrowcast.io;

import static java.nio.ByteOrder.BIG_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.io.Samples.SIX;
import static org.narrowcast.io.Samples.bytes;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.npy;
import static org.narrowcast.io.Samples.values;
import static org.narrowcast.io.Samples.zip;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;

class NpyTest {
  @TempDir Path folder;

  private Path save(byte[] contents) throws IOException {
    return Files.write(folder.resolve("x.npy"), contents);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void readsEveryVersion(int version) throws IOException {
    String header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }";
    try (Tensor array = Npy.read(save(npy(version, header, floats(SIX))))) {
      assertThat(array.shape()).containsExactly(2, 3);
      assertThat(array.toFloatArray()).containsExactly(SIX);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{\"shape\":(2,3),\"descr\":\"<f4\",\"fortran_order\":False}",
        "{'descr': '=f4', 'fortran_order': False, 'shape': (2L, 3L,), }      "
      })
  void readsOtherWritersHeaders(String header) throws IOException {
    try (Tensor array = Npy.read(save(npy(1, header, floats(SIX))))) {
      assertThat(array.shape()).containsExactly(2, 3);
    }
  }

  @Test
  void fortranOrderAndBigEndianComeOutRowMajorFromAnyOffset() throws IOException {
    float[] columnMajor = new float[24];
    float[] rowMajor = new float[24];
    for (int i = 0; i < 24; i++) {
      rowMajor[i] = i;
      columnMajor[i / 12 + 2 * (i / 4 % 3) + 6 * (i % 4)] = i;
    }
    String header = "{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3, 4), }";
    try (TensorFile file = TensorFile.open(save(npy(1, header, floats(BIG_ENDIAN, columnMajor))));
        Tensor middle = Tensor.zeros(DataType.FLOAT32, Device.CPU, 10)) {
      assertThat(values(file, "x")).containsExactly(rowMajor);
      file.readBytes("x", 4 * 7, middle);
      assertThat(middle.toFloatArray()).containsExactly(Arrays.copyOfRange(rowMajor, 7, 17));
    }
  }

  @Test
  void bigEndianComplexSwapsEachPart() throws IOException {
    try (Tensor array = Npy.read(save(npy(">c8", "3,", floats(BIG_ENDIAN, SIX))))) {
      assertThat(array.toByteArray()).isEqualTo(floats(SIX));
    }
  }

  @Test
  void longDoubleIsFloat80WhateverItsPadding() throws IOException {
    byte[] oneAndAHalf = bytes(0, 0, 0, 0, 0, 0, 0, 0xC0, 0xFF, 0x3F, 9, 9, 9, 9, 9, 9);
    try (Tensor array = Npy.read(save(npy("<f16", "", oneAndAHalf)))) {
      assertThat(array.type()).isEqualTo(DataType.FLOAT80);
      assertThat(array.toDoubleArray()).containsExactly(1.5);
    }
  }

  @Test
  void plainBytesNeedATypeOfTheirSize() throws IOException {
    Path path = save(npy("<V2", "1,", bytes(0xC0, 0x3F)));
    assertThatThrownBy(() -> Npy.read(path)).hasMessageContainingAll("x.npy", "<V2", "--from");
    assertThatThrownBy(() -> Npy.read(path, DataType.FLOAT8_E4M3FN))
        .hasMessageContaining("16 bits");
    try (Tensor array = Npy.read(path, DataType.BFLOAT16)) {
      assertThat(array.toFloatArray()).containsExactly(1.5f);
    }
  }

  @Test
  void integersMayStandForBitsButFloatsMayNot() throws IOException {
    try (Tensor array = Npy.read(save(npy("<u2", "1,", bytes(0xC0, 0x3F))), DataType.BFLOAT16)) {
      assertThat(array.toFloatArray()).containsExactly(1.5f);
    }
    Path half = save(npy("<f2", "1,", bytes(0, 0x3E)));
    assertThatThrownBy(() -> Npy.read(half, DataType.BFLOAT16))
        .hasMessageContaining("holds float16, not bfloat16");
  }

  @Test
  void writesWhatNumpyWrites() throws IOException {
    String header = "{'descr': '<f4', 'fortran_order': False, 'shape': (6,), }";
    byte[] expected = npy(1, header + " ".repeat(117 - header.length()), floats(SIX));
    Path archive = folder.resolve("out.npz");
    try (Tensor six = Tensor.of(SIX)) {
      Npy.write(folder.resolve("out.npy"), six);
      Npy.writeArchive(archive, Map.of("a/b", six));
    }
    assertThat(folder.resolve("out.npy")).hasBinaryContent(expected);
    try (ZipFile zip = new ZipFile(archive.toFile())) {
      assertThat(zip.getInputStream(zip.getEntry("a/b.npy"))).hasBinaryContent(expected);
    }
    assertThat(Samples.namesIn(folder)).containsExactly("out.npy", "out.npz");
  }

  @Test
  void anArchivesMembersCanBeReadInAnyOrder() throws IOException {
    byte[] archive =
        zip(
            Map.of(
                "a.npy", npy("<f4", "2, 3", floats(SIX)), "b.npy", npy("|u1", "2,", bytes(4, 5))));
    try (TensorFile file = TensorFile.open(Files.write(folder.resolve("x.npz"), archive));
        Tensor one = Tensor.of(0f)) {
      assertThat(values(file, "b")).containsExactly(4, 5);
      for (int i : new int[] {3, 5, 1, 2}) {
        file.readBytes("a", 4L * i, one);
        assertThat(one.toFloatArray()).containsExactly(SIX[i]);
      }
    }
  }

  @Test
  void headerlessBinaryIsAVectorOfTheGivenType() throws IOException {
    // These bytes start like a pickle.
    Path path = Files.write(folder.resolve("dump.bin"), bytes(0x80, 0x02, 0xC0, 0x3F));
    try (TensorFile file = TensorFile.open(path, DataType.UINT8)) {
      assertThat(values(file, "dump")).containsExactly(128, 2, 192, 63);
    }
    assertThatThrownBy(() -> TensorFile.open(path, DataType.FLOAT64))
        .hasMessageContainingAll("dump.bin", "4 bytes", "float64");
  }

  @Test
  void anArchivesNumbersAreReadAndTheRestIsListed() throws IOException {
    Map<String, byte[]> members =
        Map.of(
            "w.npy", Samples.npy("<f4", "1,", Samples.floats(3)),
            "names.npy", Samples.npy("<U1", "1,", new byte[4]),
            "when.npy", Samples.npy("<M8[ns]", "1,", new byte[8]),
            "settings.npy", Samples.npy("|O", "1,", new byte[5]),
            "rows.npy", Samples.npy(1, "{'descr': [('a', '<f4')], 'shape': (1,)}", new byte[4]),
            "note.json", new byte[2],
            "extra.pkl", new byte[20]);
    try (TensorFile file =
        TensorFile.open(Files.write(folder.resolve("x.npz"), Samples.zip(members)))) {
      assertThat(file.entries()).hasSize(1);
      assertThat(Samples.values(file, "w")).containsExactly(3);
      assertThat(file.skipped())
          .containsOnlyKeys("names", "when", "settings", "rows", "note.json", "extra.pkl");
    }
  }

  @Test
  void theFirstOfSeveralArraysIsReadButOtherBytesAreDamage() throws IOException {
    byte[] first = Samples.npy("<f4", "1,", Samples.floats(3));
    Path path = Files.write(folder.resolve("x.npy"), Samples.join(first, first));
    try (TensorFile file = TensorFile.open(path)) {
      assertThat(Samples.values(file, "x")).containsExactly(3);
      assertThat(file.skipped()).containsValue("further arrays after the first");
    }
    Files.write(path, Samples.join(first, Samples.floats(4, 5)));
    assertThatThrownBy(() -> Npy.read(path)).hasMessageContaining("needs 4 bytes");
  }

  @Test
  void theHintForF1NamesE5m2() throws IOException {
    Path path = Files.write(folder.resolve("x.npy"), Samples.npy("<f1", "1,", new byte[1]));
    assertThatThrownBy(() -> Npy.read(path)).hasMessageContaining("--from e5m2");
  }
}
