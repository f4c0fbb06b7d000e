package org.narrowcast.internal;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.JarURLConnection;
import java.net.URL;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;
import org.bytedeco.javacpp.Loader;
import org.jspecify.annotations.Nullable;

/**
 * Keeps JavaCPP's cache from serving another build's native code. JavaCPP tells files apart by the
 * jar's name and their size and time, and two reproducible builds often share all three.
 */
public final class NativeCache {
  private NativeCache() {}

  static void refresh() throws IOException {
    for (String variant : List.of("", "-gpu")) {
      for (String library : List.of("narrowcast", "jninarrowcast")) {
        URL resource = find(variant, System.mapLibraryName(library));
        if (resource != null) {
          refresh(resource);
        }
      }
    }
  }

  /**
   * Finds a file of this platform's native jar, whose variant is "" or "-gpu". It asks the class
   * loader, since as a module this class would search only its own jar.
   */
  public static @Nullable URL find(String variant, String library) {
    String folder = AbiPreset.class.getPackageName().replace('.', '/');
    return AbiPreset.class
        .getClassLoader()
        .getResource(folder + "/" + Loader.getPlatform() + variant + "/" + library);
  }

  /** Replaces a stale copy by renaming, which is safe while other JVMs do the same or run it. */
  static void refresh(URL resource) throws IOException {
    if (!(resource.openConnection() instanceof JarURLConnection jar)) {
      return;
    }
    Path cached = Loader.cacheResource(resource).toPath();
    if (checksumOf(cached) == jar.getJarEntry().getCrc()) {
      return;
    }
    Path fresh = cached.resolveSibling(UUID.randomUUID() + ".tmp");
    try (InputStream bytes = jar.getInputStream()) {
      Files.copy(bytes, fresh);
      Files.setLastModifiedTime(fresh, Files.getLastModifiedTime(cached));
      replace(cached, fresh);
    } finally {
      Files.deleteIfExists(fresh);
    }
  }

  private static void replace(Path cached, Path fresh) throws IOException {
    try {
      Files.move(fresh, cached, ATOMIC_MOVE);
    } catch (AccessDeniedException isLoaded) {
      // Windows lets a library that is loaded be renamed, but not replaced or deleted.
      Files.move(cached, cached.resolveSibling(UUID.randomUUID() + ".old"), ATOMIC_MOVE);
      Files.move(fresh, cached, ATOMIC_MOVE);
    }
  }

  private static long checksumOf(Path file) throws IOException {
    try (CheckedInputStream bytes =
        new CheckedInputStream(Files.newInputStream(file), new CRC32())) {
      bytes.transferTo(OutputStream.nullOutputStream());
      return bytes.getChecksum().getValue();
    }
  }
}
