package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/**
 * What a model's folder holds beside its checkpoint. The paths are relative to the folder.
 *
 * @param copied the tokenizer and the like, with each subfolder before its files
 * @param weights checkpoints in any format, and the subfolders that hold one
 */
record SideFiles(List<Path> copied, List<Path> weights) {
  private static final Pattern WEIGHTS =
      Pattern.compile(
          "(?is).*\\.(safetensors|pt|pth|ckpt|gguf|h5|msgpack|onnx|onnx_data|ot|tflite|npz)"
              + "(\\.index\\.json)?|.*(model|weight).*\\.bin(\\.index\\.json)?");

  /** Leaves out what is hidden, such as {@code .git}, and the output if that is inside. */
  static SideFiles in(Path folder, Path output) throws IOException {
    return in(folder, folder, output);
  }

  private static SideFiles in(Path root, Path folder, Path output) throws IOException {
    List<Path> files = new ArrayList<>();
    try (DirectoryStream<Path> listing = Files.newDirectoryStream(folder)) {
      listing.forEach(files::add);
    }
    files.sort(null);
    SideFiles found = new SideFiles(new ArrayList<>(), new ArrayList<>());
    for (Path file : files) {
      String name = String.valueOf(file.getFileName());
      Path relative = root.relativize(file);
      if (name.startsWith(".") && !name.equals(".gitattributes")) {
        continue;
      }
      if (Files.isRegularFile(file)) {
        (WEIGHTS.matcher(name).matches() ? found.weights : found.copied).add(relative);
      } else if (Files.isDirectory(file, LinkOption.NOFOLLOW_LINKS)
          && !(Files.exists(output) && Files.isSameFile(file, output))) {
        SideFiles inner = in(root, file, output);
        if (!inner.weights.isEmpty()) {
          found.weights.add(relative);
        } else if (!inner.copied.isEmpty()) {
          found.copied.add(relative);
          found.copied.addAll(inner.copied);
        }
      }
    }
    return found;
  }
}
