package org.narrowcast.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.namesIn;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Tensor;

class TensorFileWriterTest {
  private static final List<TensorEntry> PAIR = List.of(TensorEntry.of("x", DataType.FLOAT32, 2));

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource(FileFormat.class)
  void anUnfinishedFileLeavesNoTrace(FileFormat format) throws IOException {
    try (TensorFileWriter writer =
            TensorFileWriter.create(folder.resolve("out"), format, PAIR, Map.of());
        Tensor one = Tensor.of(1f)) {
      writer.writeBytes("x", 4, one);
      writer.writeBytes("x", 4, one);
      assertThatThrownBy(writer::commit).hasMessageContaining("byte 0 of tensor 'x'");
    }
    assertThat(namesIn(folder)).isEmpty();
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs POSIX permissions")
  void anOldFileStaysUntilTheCommitAndPassesOnItsPermissions() throws IOException {
    Path old = Files.writeString(folder.resolve("old"), "old");
    Files.setPosixFilePermissions(old, PosixFilePermissions.fromString("rw-r-----"));
    try (TensorFileWriter writer =
            TensorFileWriter.create(old, FileFormat.HEADERLESS, PAIR, Map.of());
        Tensor pair = Tensor.of(1f, 2f)) {
      writer.writeBytes("x", 4, pair.slice(1, 2));
      writer.writeBytes("x", 0, pair.slice(0, 1));
      assertThat(old).hasContent("old");
      writer.commit();
      assertThatThrownBy(() -> writer.write("x", pair)).isInstanceOf(IllegalStateException.class);
    }
    assertThat(old).hasBinaryContent(floats(1, 2));
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(old)))
        .isEqualTo("rw-r-----");
    assertThat(namesIn(folder)).containsExactly("old");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
  void aLinkIsReplacedAndWhatItNamesIsLeftAlone() throws IOException {
    Path blob = Files.writeString(folder.resolve("blob"), "shared");
    Files.setPosixFilePermissions(blob, PosixFilePermissions.fromString("r--------"));
    Path link = Files.createSymbolicLink(folder.resolve("link"), blob);
    Safetensors.write(link, Map.of());
    assertThat(blob).hasContent("shared");
    assertThat(Safetensors.read(link)).isEmpty();
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(link)))
        .isEqualTo("rw-------");
  }

  @Test
  void whatAFormatCannotHoldIsRefusedAtTheStart() {
    ScaledEntry scaled = ScaledEntry.of("w", Quantization.parse("int8/row"), 2, 2);
    assertThatThrownBy(() -> create(FileFormat.NPZ, scaled.codes(), scaled.scales()))
        .hasMessageContaining("scales of 'w'");
    assertThatThrownBy(() -> create(FileFormat.NPY)).hasMessageContaining("one tensor, not 0");
    assertThatThrownBy(() -> create(FileFormat.NPY, TensorEntry.of("w", DataType.FLOAT4_E2M1FN, 2)))
        .hasMessageContaining("packed");
    assertThatThrownBy(() -> create(FileFormat.SAFETENSORS, PAIR.get(0), PAIR.get(0)))
        .hasMessageContaining("two tensors");
    assertThatThrownBy(
            () -> create(FileFormat.SAFETENSORS, TensorEntry.of("__metadata__", DataType.BOOL)))
        .hasMessageContaining("reserves");
    assertThat(folder).isEmptyDirectory();
  }

  private void create(FileFormat format, TensorEntry... entries) throws IOException {
    TensorFileWriter.create(folder.resolve("out"), format, List.of(entries), Map.of()).close();
  }

  @Test
  void onlyARegularFileInAnExistingFolderIsReplaced() {
    assertThatThrownBy(() -> Safetensors.write(folder, Map.of()))
        .hasMessageContaining("not a regular file");
    assertThatThrownBy(() -> Safetensors.write(folder.resolve("no/out"), Map.of()))
        .hasMessageContaining("its folder does not exist");
  }
}
