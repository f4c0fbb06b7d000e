package org.narrowcast.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.Pointer;
import org.jspecify.annotations.Nullable;

/** Loads the native library, and reads the memory that it points to. */
public final class NativeLibrary {
  private static volatile boolean isLoaded;

  private NativeLibrary() {}

  /**
   * Loads the library on first use. If that fails it throws the reason, and tries again next time.
   */
  public static void require() {
    if (!isLoaded) {
      load();
    }
  }

  /** Returns the address of a direct buffer's position. */
  public static long addressOf(ByteBuffer direct) {
    require();
    return new Pointer(direct.slice()).address();
  }

  /** Returns a little-endian buffer over native memory, which it does not keep alive. */
  public static ByteBuffer bytesAt(long address, int length) {
    ByteBuffer bytes =
        length == 0 ? ByteBuffer.allocateDirect(0) : new View(address, length).asBuffer();
    return bytes.order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Returns the UTF-8 text that starts at {@code pointer} and ends at a zero byte. */
  public static String textAt(BytePointer pointer) {
    return pointer.getString(UTF_8);
  }

  /** An interrupt breaks the lock on JavaCPP's cache, so it is put off until the load is over. */
  private static synchronized void load() {
    boolean wasInterrupted = Thread.interrupted();
    try {
      while (!isLoaded) {
        LinkageError failure = tryToLoad();
        if (failure == null) {
          isLoaded = true;
        } else if (Thread.interrupted()) {
          wasInterrupted = true;
        } else {
          throw new UnsupportedOperationException(explain(failure), failure);
        }
      }
    } finally {
      if (wasInterrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private static @Nullable LinkageError tryToLoad() {
    try {
      NativeCache.refresh();
      Loader.load(Abi.class);
      Abi.ncast_last_error();
      return null;
    } catch (IOException e) {
      return new LinkageError(e.toString(), e);
    } catch (LinkageError e) {
      return e;
    }
  }

  private static String explain(LinkageError failure) {
    String platform = Loader.getPlatform();
    String jar = "org.narrowcast:narrowcast with the classifier " + platform;
    if (!Platform.CLASSIFIERS.contains(platform)) {
      return "Narrowcast has native code for "
          + String.join(", ", Platform.CLASSIFIERS)
          + ", but not for "
          + platform
          + ". Only DataType's single values work here.";
    }
    // Compared without a dotted name, which a relocating tool would rewrite too.
    if (!Loader.class.getName().replace('.', ' ').equals("org bytedeco javacpp Loader")
        || !Abi.class.getName().replace('.', ' ').equals("org narrowcast internal Abi")) {
      return "Narrowcast's native code finds its classes by name, but they were relocated to "
          + Loader.class.getPackageName()
          + " and "
          + Abi.class.getPackageName()
          + ". Exclude JavaCPP's and Narrowcast's packages from the relocation.";
    }
    String core = System.mapLibraryName("narrowcast");
    if (NativeCache.find("", core) == null && NativeCache.find("-gpu", core) == null) {
      return "Narrowcast's native code is not on the class path. Depend on"
          + " org.narrowcast:narrowcast-platform, or add "
          + jar
          + ". On the module path, add --add-modules ALL-MODULE-PATH.";
    }
    return "Narrowcast's native code did not load: "
        + failure
        + ". It is unpacked to JavaCPP's cache folder; if that is read-only or mounted noexec, name"
        + " another with -Dorg.bytedeco.javacpp.cachedir=DIR.";
  }

  private static final class View extends BytePointer {
    View(long start, int length) {
      address = start;
      limit = length;
      capacity = length;
    }
  }
}
