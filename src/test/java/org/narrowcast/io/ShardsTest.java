package org.narrowcast.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.narrowcast.io.Samples.bytes;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.header;
import static org.narrowcast.io.Samples.namesIn;
import static org.narrowcast.io.Samples.safetensors;
import static org.narrowcast.io.Samples.tensor;
import static org.narrowcast.io.Samples.values;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.DataType;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;

class ShardsTest {
  private static final String INDEX = "m.safetensors.index.json";

  @TempDir Path root;
  private Path folder;

  @BeforeEach
  void writeCodesAndScalesInDifferentShards() throws IOException {
    folder = Files.createDirectory(root.resolve("in"));
    Files.write(
        folder.resolve("1.safetensors"),
        safetensors(
            header("'__metadata__':{'part':'1'}", tensor("w", "I8", "2,1", 0, 2)), bytes(3, 4)));
    Files.write(
        folder.resolve("2.safetensors"),
        safetensors(
            header(
                "'__metadata__':{'part':'2'}",
                tensor("w_scale", "F32", "", 0, 4),
                tensor("b", "F32", "1", 4, 8)),
            floats(0.5f, 7)));
    writeIndex("1.safetensors");
  }

  private void writeIndex(String shardOfW) throws IOException {
    Files.writeString(
        folder.resolve(INDEX),
        """
        {"metadata": {"total_size": NaN, "total_parameters": 3},
         "weight_map": {"w": "%s", "w_scale": "2.safetensors", "b": "./2.safetensors"}}
        """
            .formatted(shardOfW));
  }

  @Test
  void aFolderAndItsIndexAreOneCheckpoint() throws IOException {
    for (Path path : new Path[] {folder, folder.resolve(INDEX)}) {
      try (TensorFile file = TensorFile.open(path);
          QuantizedTensor codes = file.readScaled("w");
          Tensor weights = codes.to(DataType.FLOAT32)) {
        assertThat(values(file, "b")).containsExactly(7);
        assertThat(weights.toFloatArray()).containsExactly(1.5f, 2);
      }
    }
  }

  @Test
  void oneShardDoesNotPassItsCodesOffAsValues() throws IOException {
    try (TensorFile file = TensorFile.open(folder.resolve("1.safetensors"))) {
      assertThatThrownBy(() -> file.scaled("w"))
          .hasMessageContainingAll("'w'", "another shard, 2.safetensors", INDEX);
    }
  }

  @Test
  void aCopyKeepsTheShardsAndTheirMetadataAndPutsScalesWithCodes() throws IOException {
    Path copy = root.resolve("out");
    copy(folder, copy);
    assertThat(namesIn(copy)).containsExactly("1.safetensors", "2.safetensors", INDEX);
    assertThat(copy.resolve(INDEX))
        .content()
        .contains(
            "\"total_size\": 10,", "\"total_parameters\": 3\n", "\"w_scale\": \"1.safetensors\"");
    try (TensorFile second = TensorFile.open(copy.resolve("2.safetensors"))) {
      assertThat(second.metadata()).containsEntry("part", "2");
      assertThat(values(second, "b")).containsExactly(7);
    }
  }

  @Test
  void namingAnIndexReplacesOnlyAnIndexAndItsOwnShards() throws IOException {
    Path config = Files.writeString(folder.resolve("config.json"), "{}");
    Path other = Files.writeString(folder.resolve("other.json"), "{\"weight_map\": {}}");
    try (TensorFile file = TensorFile.open(folder)) {
      assertThatThrownBy(() -> startCopy(file, config)).hasMessageContaining("no weight_map");
      for (Path index : new Path[] {other, folder.resolve("new.json")}) {
        assertThatThrownBy(() -> startCopy(file, index))
            .hasMessageContaining("1.safetensors: exists, and is not a shard of " + index);
      }
      startCopy(file, folder.resolve(INDEX)).close();
    }
  }

  private static TensorFileWriter startCopy(TensorFile file, Path target) throws IOException {
    return TensorFileWriter.createLike(
        file, target, FileFormat.SHARDED_SAFETENSORS, file.entries());
  }

  private static void copy(Path source, Path target) throws IOException {
    try (TensorFile file = TensorFile.open(source);
        TensorFileWriter writer = startCopy(file, target)) {
      for (TensorEntry entry : file.entries()) {
        try (Tensor tensor = file.read(entry.name())) {
          writer.write(entry.name(), tensor);
        }
      }
      writer.commit();
    }
  }

  @Test
  void aReusedFolderKeepsNoStaleWeights() throws IOException {
    Path single = Files.createDirectory(root.resolve("single"));
    Shard.of("x F32").save(single.resolve("m.safetensors"));
    Path out = Files.createDirectory(root.resolve("out"));
    for (String name : List.of("model.safetensors", "m-00001-of-00009.safetensors", "notes.txt")) {
      Files.writeString(out.resolve(name), "old");
    }
    copy(folder, out);
    assertThat(namesIn(out)).containsExactly("1.safetensors", "2.safetensors", INDEX, "notes.txt");
    copy(single, out);
    assertThat(namesIn(out)).containsExactly("m.safetensors", "notes.txt");
  }

  @Test
  void weightsThatAreNotTheOldCheckpointsAreNeitherDeletedNorLeftBesideTheNew() throws IOException {
    Path out = Files.createDirectory(root.resolve("out"));
    Files.writeString(out.resolve("pytorch_model.bin"), "precious");
    assertThatThrownBy(() -> copy(folder, out)).hasMessageContaining("pytorch_model.bin");
    assertThat(namesIn(out)).containsExactly("pytorch_model.bin");
    Path rival = Files.writeString(folder.resolve("m.safetensors"), "precious");
    assertThatThrownBy(() -> copy(folder, folder)).hasMessageContaining("loaders prefer it");
    assertThat(rival).hasContent("precious");
  }

  @Test
  void aFileIsNotWrittenBesideShardsOfItsName() {
    Path file = folder.resolve(INDEX.replace(".index.json", ""));
    assertThatThrownBy(() -> Safetensors.write(file, Map.of()))
        .hasMessageContainingAll(INDEX, "give the folder");
    assertThat(file).doesNotExist();
  }

  @Test
  void openingUndoesAChangeThatWasCutShort() throws IOException {
    Files.move(folder.resolve("2.safetensors"), folder.resolve(".narrowcast-2.old"));
    Files.writeString(folder.resolve(".narrowcast-journal"), "2 true 9 2.safetensors\nready\n");
    try (TensorFile file = TensorFile.open(folder.resolve("2.safetensors"))) {
      assertThat(values(file, "b")).containsExactly(7);
    }
    assertThat(namesIn(folder)).containsExactly("1.safetensors", "2.safetensors", INDEX);
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs /dev/fd")
  void manyShardsTakeFewDescriptorsAndAreStillTheFilesThatWereOpened() throws IOException {
    StringJoiner shards = new StringJoiner(",", "{\"weight_map\": {", "}}");
    for (int i = 100; i < 400; i++) {
      Files.write(
          folder.resolve(i + ".safetensors"),
          safetensors(header(tensor("t" + i, "F32", "", 0, 4)), floats(i)));
      shards.add("\"t%d\": \"%d.safetensors\"".formatted(i, i));
    }
    Files.writeString(folder.resolve(INDEX), shards.toString());
    Path descriptors = Path.of("/dev/fd");
    int before = namesIn(descriptors).size();
    try (TensorFile file = TensorFile.open(folder);
        TensorFileWriter writer = startCopy(file, root.resolve("out"))) {
      assertThat(namesIn(descriptors)).hasSizeLessThan(before + 100);
      assertThatThrownBy(writer::commit).hasMessageContaining("not written");
      copy(folder, folder);
      assertThatThrownBy(() -> file.read("t399")).hasMessageContaining("has changed");
    }
    try (TensorFile file = TensorFile.open(folder)) {
      assertThat(values(file, "t399")).containsExactly(399);
    }
  }

  @Test
  void anEmptyIndexIsCalledEmpty() throws IOException {
    Files.writeString(folder.resolve(INDEX), "");
    assertThatThrownBy(() -> TensorFile.open(folder)).hasMessageContaining("the index is empty");
  }

  @Test
  @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
  void shardsMayBeLinksAsInADownloadCache() throws IOException {
    Path shard = folder.resolve("1.safetensors");
    Files.createSymbolicLink(shard, Files.move(shard, root.resolve("blob")));
    try (TensorFile file = TensorFile.open(folder)) {
      assertThat(values(file, "w")).containsExactly(3, 4);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "../1.safetensors, outside its folder",
    "a/../../1.safetensors, outside its folder",
    "/1.safetensors, outside its folder",
    "3.safetensors, 3.safetensors is missing",
    "2.safetensors, does not hold it",
    "a\\u0000b, not a file name"
  })
  void aWrongIndexIsRefused(String shard, String cause) throws IOException {
    writeIndex(shard);
    assertThatThrownBy(() -> TensorFile.open(folder))
        .isInstanceOf(IOException.class)
        .hasMessageContainingAll(INDEX, cause);
  }

  @Test
  void theIndexDecidesWhichTensorsThereAreAndWhereTheyComeFrom() throws IOException {
    String header =
        header(
            tensor("w", "I8", "1", 0, 1),
            tensor("b", "I8", "1", 1, 2),
            tensor("old", "I8", "", 2, 3));
    Files.write(folder.resolve("1.safetensors"), safetensors(header, bytes(3, 4, 5)));
    try (TensorFile file = TensorFile.open(folder)) {
      assertThat(file.entries()).extracting(TensorEntry::name).containsExactly("w", "w_scale", "b");
      assertThat(values(file, "b")).containsExactly(7);
    }
  }

  @Test
  void aScaleThatTheIndexLeavesOutIsNotIgnored() throws IOException {
    Shard.of("w I8 2x2; w_scale F32").save(folder.resolve("1.safetensors"));
    Files.writeString(folder.resolve(INDEX), "{\"weight_map\": {\"w\": \"1.safetensors\"}}");
    try (TensorFile file = TensorFile.open(folder)) {
      assertThatThrownBy(() -> file.scaled("w")).hasMessageContainingAll("w_scale", "not list");
    }
  }

  @Test
  void aFolderWithNoIndexMustHoldOneFile() throws IOException {
    Files.delete(folder.resolve(INDEX));
    assertThatThrownBy(() -> TensorFile.open(folder)).hasMessageContaining("no one index");
    Files.move(folder.resolve("1.safetensors"), folder.resolve("._2.safetensors"));
    try (TensorFile file = TensorFile.open(folder)) {
      assertThat(values(file, "b")).containsExactly(7);
    }
  }
}
