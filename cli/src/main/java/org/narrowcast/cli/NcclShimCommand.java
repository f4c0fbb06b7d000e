package org.narrowcast.cli;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.nio.channels.Channels;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.bytedeco.javacpp.Loader;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.AbiPreset;
import org.narrowcast.internal.StagedFiles;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
    name = "nccl-shim",
    header = "Writes out a libnccl.so.2 that makes any NCCL program round its sums once.",
    description = {
      "The folder gets the shim, the libnarrowcast.so that it needs beside it, and"
          + " narrowcast_nccl.h. The line that is printed makes a shell's programs use it."
    },
    footer = {
      "  narrowcast nccl-shim shim",
      "  eval \"$(narrowcast nccl-shim shim)\" && torchrun --nproc-per-node 8 train.py"
    })
final class NcclShimCommand implements Callable<Integer> {
  private static final String SHIM = "libnccl.so.2";
  private static final String CORE = "libnarrowcast.so";
  private static final List<String> FILES = List.of(CORE, "nccl/narrowcast_nccl.h", "nccl/" + SHIM);

  @Parameters(paramLabel = "DIR", description = "The folder, which is made if it is missing.")
  private Path folder;

  @Spec private CommandSpec spec;

  @Override
  public Integer call() throws IOException {
    String shim = folder.toAbsolutePath().resolve(SHIM).toString();
    if (shim.chars().anyMatch(letter -> " :$".indexOf(letter) >= 0)) {
      throw new ParameterException(
          spec.commandLine(),
          "LD_PRELOAD cannot name " + shim + "; choose a path with no space, colon or dollar sign");
    }
    refuseToReplaceRealNccl();
    String withGpu = Loader.getPlatform() + "-gpu";
    boolean hasGpuCode = find(withGpu, "nccl/" + SHIM) != null;
    writeOut(hasGpuCode ? withGpu : Loader.getPlatform());
    if (!hasGpuCode) {
      spec.commandLine()
          .getErr()
          .println("narrowcast: this build has no GPU code, so the shim takes only host memory");
    }
    spec.commandLine().getOut().println("export LD_PRELOAD=" + quoted(shim));
    return ExitCode.OK;
  }

  private void refuseToReplaceRealNccl() throws IOException {
    Path shim = folder.resolve(SHIM);
    if (Files.exists(shim) && !Files.exists(folder.resolve(CORE))) {
      throw new FileSystemException(
          shim.toString(), null, "exists and may be NVIDIA's; choose a folder of the shim's own");
    }
  }

  /** Replaces files by renaming, so that a job that is running on the old ones is unharmed. */
  private void writeOut(String variant) throws IOException {
    try (StagedFiles files = new StagedFiles()) {
      files.createFolder(folder);
      for (String name : FILES) {
        URL resource = find(variant, name);
        if (resource == null) {
          throw new UnsupportedOperationException(
              "the NCCL shim is not on the class path; it is in"
                  + " org.narrowcast:narrowcast-platform-gpu, for linux-x86_64");
        }
        Path target = folder.resolve(name.substring(name.indexOf('/') + 1));
        try (InputStream bytes = resource.openStream()) {
          bytes.transferTo(Channels.newOutputStream(files.create(target)));
        }
      }
      files.commit();
    }
  }

  private static @Nullable URL find(String variant, String name) {
    return AbiPreset.class.getResource(variant + "/" + name);
  }

  private static String quoted(String path) {
    return path.matches("[\\w/.+@-]+") ? path : "'" + path.replace("'", "'\\''") + "'";
  }
}
