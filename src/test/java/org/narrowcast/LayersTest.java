package org.narrowcast;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The rules on who may depend on {@code internal}, and how. They need no native code. */
class LayersTest {
  /** A hook hides a dependency from the compiler, and is empty until some other class is loaded. */
  @Test
  void internalHasNoStaticHook() throws Exception {
    List<Field> fields = new ArrayList<>();
    for (Path file : filesUnder("target/classes/org/narrowcast/internal", ".class")) {
      String name =
          "org.narrowcast.internal." + file.getFileName().toString().replace(".class", "");
      Class<?> type = Class.forName(name, false, LayersTest.class.getClassLoader());
      fields.addAll(List.of(type.getDeclaredFields()));
    }
    assertThat(fields).filteredOn(LayersTest::canHoldAHook).isEmpty();
  }

  /** The command shows that the public API is enough to build it. */
  @Test
  void theCommandLineUsesOnlyThePublicApi() throws IOException {
    for (Path file : filesUnder("cli/src/main/java", ".java")) {
      assertThat(Files.readAllLines(file))
          .as("%s", file)
          .filteredOn(line -> line.matches(".*narrowcast[./]internal.*"))
          .isEmpty();
    }
  }

  private static boolean canHoldAHook(Field field) {
    Class<?> type = field.getType();
    boolean isOpenToOthersCode = type.isInterface() || type == Object.class;
    return Modifier.isStatic(field.getModifiers())
        && (type == AtomicReference.class
            || (isOpenToOthersCode && !Modifier.isFinal(field.getModifiers())));
  }

  private static List<Path> filesUnder(String folder, String suffix) throws IOException {
    try (Stream<Path> all = Files.walk(Path.of(folder))) {
      List<Path> files = all.filter(file -> file.toString().endsWith(suffix)).toList();
      assertThat(files).as(folder).isNotEmpty();
      return files;
    }
  }
}
