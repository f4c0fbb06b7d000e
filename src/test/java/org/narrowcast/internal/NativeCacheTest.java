package org.narrowcast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URI;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.bytedeco.javacpp.Loader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NativeCacheTest {
  private final String jarName = UUID.randomUUID() + ".jar";

  @TempDir Path folder;

  private URL pack(String contents) throws IOException {
    Path jar = Files.createDirectory(folder.resolve(contents)).resolve(jarName);
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(jar))) {
      ZipEntry entry = new ZipEntry("library.so");
      entry.setTime(1_700_000_000_000L);
      zip.putNextEntry(entry);
      zip.write(contents.getBytes(UTF_8));
    }
    return URI.create("jar:" + jar.toUri() + "!/library.so").toURL();
  }

  @Test
  void aBuildWithTheSameNameSizeAndTimeReplacesTheCachedOne() throws IOException {
    URL old = pack("old");
    URL rebuilt = pack("new");
    Path cached = Loader.cacheResource(old).toPath();
    try {
      NativeCache.refresh(rebuilt);
      assertThat(Loader.cacheResource(rebuilt)).hasContent("new");
    } finally {
      Files.delete(cached);
      Files.delete(cached.getParent());
      // The JDK keeps them open, and Windows deletes no open jar.
      for (URL jar : List.of(old, rebuilt)) {
        ((JarURLConnection) jar.openConnection()).getJarFile().close();
      }
    }
  }
}
