package org.narrowcast.docs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Compiles each block of Java, and runs those that take nothing for granted. */
@Timeout(120)
class SnippetsIT {
  private static final String IMPORTS =
      """
      import ai.djl.ndarray.*; import ai.djl.ndarray.types.Shape; import ai.djl.nn.Block;
      import ai.djl.training.*; import ai.djl.training.dataset.*;
      import java.nio.*; import java.nio.file.*; import java.time.*;
      import java.util.*; import java.util.concurrent.*;
      import org.apache.spark.api.java.*; import org.apache.spark.sql.SparkSession;
      import org.bytedeco.cuda.cudart.*; import org.bytedeco.cuda.nccl.*;
      import org.bytedeco.javacpp.Pointer; import static org.bytedeco.cuda.global.nccl.*;
      import org.narrowcast.*; import org.narrowcast.collective.*; import org.narrowcast.cuda.*;
      import org.narrowcast.djl.*; import org.narrowcast.io.*; import org.narrowcast.spark.*;
      """;

  private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();

  /** Shared, so that the jars are indexed once. */
  @AutoClose
  private static final StandardJavaFileManager FILES =
      JAVAC.getStandardFileManager(null, null, null);

  @TempDir Path folder;

  static Stream<Block> snippets() throws IOException {
    return Page.all().stream().flatMap(page -> page.blocks("java"));
  }

  @ParameterizedTest
  @MethodSource("snippets")
  void works(Block snippet) throws Exception {
    Path source = folder.resolve(snippet.className().orElse("Snippet") + ".java");
    Files.writeString(source, sourceOf(snippet));
    StringWriter errors = new StringWriter();
    List<String> options = List.of("-proc:none", "-d", folder.toString());
    boolean compiled =
        JAVAC.getTask(errors, FILES, null, options, null, FILES.getJavaFileObjects(source)).call();
    assertThat(compiled)
        .withFailMessage(errors.toString().replace(source.toString(), snippet.page().toString()))
        .isTrue();
    if (snippet.className().isEmpty() && snippet.given().isEmpty()) {
      run();
    }
  }

  /** All that is added stands on the first line, so that errors have the page's line numbers. */
  private static String sourceOf(Block snippet) {
    String code = "\n".repeat(snippet.line()) + snippet.text();
    if (snippet.className().isPresent()) {
      return code;
    }
    String start =
        "%s public %s class Snippet implements Callable<Void> { %s public Void call() throws Exception {"
            .formatted(IMPORTS, snippet.given().isEmpty() ? "" : "abstract", snippet.given());
    return start.replace('\n', ' ') + code + "return null; } }";
  }

  private void run() throws Exception {
    try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()})) {
      ((Callable<?>) loader.loadClass("Snippet").getConstructor().newInstance()).call();
    }
  }
}
