package org.narrowcast.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.narrowcast.cli.os.OperatingSystem;
import org.narrowcast.collective.NcclShim;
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
  @Parameters(paramLabel = "DIR", description = "The folder, which is made if it is missing.")
  private Path folder;

  @Spec private CommandSpec spec;

  @Override
  public Integer call() throws IOException {
    if (!OperatingSystem.isLinux()) {
      throw new UnsupportedOperationException("the NCCL shim needs Linux, as NCCL does");
    }
    String where = folder.toAbsolutePath().toString();
    if (where.chars().anyMatch(letter -> " :$".indexOf(letter) >= 0)) {
      throw new ParameterException(
          spec.commandLine(),
          "LD_PRELOAD cannot name a file in "
              + where
              + "; choose a path with no space, colon or dollar sign");
    }
    String shim = NcclShim.writeTo(folder).toString();
    if (!NcclShim.hasGpuCode()) {
      spec.commandLine()
          .getErr()
          .println("narrowcast: this build has no GPU code, so the shim takes only host memory");
    }
    spec.commandLine().getOut().println("export LD_PRELOAD=" + quoted(shim));
    return ExitCode.OK;
  }

  private static String quoted(String path) {
    return path.matches("[\\w/.+@-]+") ? path : "'" + path.replace("'", "'\\''") + "'";
  }
}
