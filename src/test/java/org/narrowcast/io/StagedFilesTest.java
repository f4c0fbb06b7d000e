package org.narrowcast.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The change replaces two files, adds one and removes one, in six renames. */
class StagedFilesTest {
  private static final String ODD = OS.WINDOWS.isCurrentOs() ? "b %é" : "b %\n";
  private static final Map<String, String> OLD = Map.of("a", "old", ODD, "old", "gone", "old");
  private static final Map<String, String> NEW = Map.of("a", "new", ODD, "new", "more", "new");

  @TempDir Path root;
  private Path folder;
  private final List<Journal.Change> changes = new ArrayList<>();

  /** Like {@code kill -9}, it runs none of the handlers of a failure. */
  private static final class Killed extends Error {
    private static final long serialVersionUID = 1;
  }

  @BeforeEach
  void stage() throws IOException {
    folder = Files.createDirectory(root.resolve("model"));
    for (String name : OLD.keySet()) {
      Files.writeString(folder.resolve(name), "old");
    }
    for (String name : List.of("a", ODD, "more")) {
      String id = "a" + changes.size();
      changes.add(new Journal.Change(folder.resolve(name), id, OLD.containsKey(name), 3));
      Files.writeString(Journal.temporary(folder.resolve(name), id), "new");
    }
    changes.add(new Journal.Change(folder.resolve("gone"), "f", true, Journal.REMOVED));
  }

  private Map<String, String> contents() throws IOException {
    Map<String, String> contents = new TreeMap<>();
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.toList()) {
        contents.put(file.getFileName().toString(), Files.readString(file));
      }
    }
    return contents;
  }

  private void killAfter(int renames) {
    AtomicInteger left = new AtomicInteger(renames);
    Journal.Mover dying =
        (from, to) -> {
          Files.move(from, to);
          if (left.decrementAndGet() == 0) {
            throw new Killed();
          }
        };
    assertThatThrownBy(() -> Journal.apply(folder, changes, dying)).isInstanceOf(Killed.class);
  }

  @Test
  void aChangeLeavesOnlyTheNewFiles() throws IOException {
    Journal.apply(folder, changes, Files::move);
    assertThat(contents()).isEqualTo(NEW);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6})
  void aRenameThatFailsLeavesTheOldFiles(int failing) throws IOException {
    AtomicInteger left = new AtomicInteger(failing);
    Journal.Mover mover =
        (from, to) -> {
          if (left.decrementAndGet() == 0) {
            throw new IOException("busy");
          }
          Files.move(from, to);
        };
    assertThatThrownBy(() -> Journal.apply(folder, changes, mover))
        .hasMessageContainingAll("busy", "as it was");
    assertThat(contents()).isEqualTo(OLD);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3, 4, 5, 6})
  void aKillShowsNoMixAndIsUndone(int renames) throws IOException {
    killAfter(renames);
    Map<String, String> visible = contents();
    visible.keySet().removeIf(name -> name.startsWith("."));
    assertThat(visible.values().stream().distinct()).hasSizeLessThan(2);
    StagedFiles.recover(folder);
    assertThat(contents()).isEqualTo(OLD);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4})
  void theOldFilesReturnEvenIfTheTemporariesWereDeleted(int renames) throws IOException {
    killAfter(renames);
    for (Journal.Change change : changes) {
      Files.deleteIfExists(change.fresh());
    }
    StagedFiles.recover(folder);
    assertThat(contents()).isEqualTo(OLD);
  }

  @Test
  void aKillAfterTheLastLineIsFinished() throws IOException {
    killAfter(6);
    Path journal = folder.resolve(Journal.NAME);
    Files.writeString(journal, Files.readString(journal) + "done\n");
    StagedFiles.recover(folder);
    assertThat(contents()).isEqualTo(NEW);
  }

  @Test
  void aFileThatWasPutThereSinceIsNotOverwritten() throws IOException {
    killAfter(3);
    Files.writeString(folder.resolve("a"), "downloaded again");
    assertThatThrownBy(() -> StagedFiles.recover(folder)).hasMessageContaining("cut short");
    assertThat(folder.resolve("a")).hasContent("downloaded again");
    Files.delete(folder.resolve("a"));
    StagedFiles.recover(folder);
    assertThat(contents()).isEqualTo(OLD);
  }

  @Test
  void aListCannotReachOutsideItsFolder() throws IOException {
    Path other = Files.writeString(root.resolve("other"), "abc");
    Files.writeString(folder.resolve(Journal.NAME), "1 false 3 ..%2Fother\nready\n");
    assertThatThrownBy(() -> StagedFiles.recover(folder)).hasMessageContaining("outside");
    assertThat(other).hasContent("abc");
  }
}
