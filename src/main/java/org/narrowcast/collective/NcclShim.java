package org.narrowcast.collective;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.channels.Channels;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.narrowcast.internal.NativeCache;
import org.narrowcast.io.StagedFiles;

/**
 * The {@code libnccl.so.2} that makes another program's NCCL calls round their sums once.
 *
 * <pre>{@code
 * ProcessBuilder training = new ProcessBuilder("torchrun", "train.py");
 * training.environment().put("LD_PRELOAD", NcclShim.writeTo(Path.of("shim")).toString());
 * }</pre>
 */
public final class NcclShim {
  private static final String GPU = "-gpu";
  private static final String SHIM = "libnccl.so.2";
  private static final String CORE = "libnarrowcast.so";
  private static final List<String> FILES = List.of(CORE, "nccl/narrowcast_nccl.h", "nccl/" + SHIM);

  private NcclShim() {}

  /** Returns whether the class path has the shim for GPUs. The other takes only host memory. */
  public static boolean hasGpuCode() {
    return NativeCache.find(GPU, "nccl/" + SHIM) != null;
  }

  /**
   * Writes the shim, the {@code libnarrowcast.so} that it needs beside it, and {@code
   * narrowcast_nccl.h} into a folder, which is made if it is missing. Old files are replaced by
   * renaming, so a job that is running on them is unharmed.
   *
   * @return the shim's absolute path. {@code LD_PRELOAD} cannot name one that has a space, a colon
   *     or a dollar sign.
   * @throws IOException also if the folder holds a {@code libnccl.so.2} that may be NVIDIA's
   * @throws UnsupportedOperationException if the class path has no shim for this platform
   */
  public static Path writeTo(Path folder) throws IOException {
    Path shim = folder.resolve(SHIM);
    if (Files.exists(shim) && !Files.exists(folder.resolve(CORE))) {
      throw new FileSystemException(
          shim.toString(), null, "exists and may be NVIDIA's; choose a folder of the shim's own");
    }
    String variant = hasGpuCode() ? GPU : "";
    try (StagedFiles files = new StagedFiles()) {
      files.createFolder(folder);
      for (String name : FILES) {
        URL resource = NativeCache.find(variant, name);
        if (resource == null) {
          throw new UnsupportedOperationException(
              "the NCCL shim is not on the class path. It needs Linux, and is in"
                  + " org.narrowcast:narrowcast-platform-gpu, for linux-x86_64");
        }
        Path target = folder.resolve(name.substring(name.indexOf('/') + 1));
        try (InputStream bytes = resource.openStream()) {
          bytes.transferTo(Channels.newOutputStream(files.create(target)));
        }
      }
      files.commit();
    }
    return shim.toAbsolutePath();
  }
}
