package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.narrowcast.io.QuantizationConfig.FILE;
import static org.narrowcast.io.QuantizationConfig.MODELOPT_FILE;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.io.LogicalTensor.Kind;

/** The files other than weights that a {@link ModelFolder} needs once its tensors have changed. */
final class FolderUpdate {
  private final TensorFile source;
  private final ModelConfig config;
  private final LinearLayers linear;
  private final @Nullable Quantization scheme;
  private final Consumer<String> notes;

  /** The modules in the new scheme, and those of them that loaders may not expect to be. */
  private final NavigableSet<String> quantized = new TreeSet<>();

  private final List<String> widened = new ArrayList<>();

  /** The modules with a plain matrix, and those that were quantized until now. */
  private final List<String> plain = new ArrayList<>();

  private final List<String> dequantized = new ArrayList<>();

  /** The tensors that stay quantized in another way. */
  private final List<LogicalTensor> foreign = new ArrayList<>();

  private final Set<DataType> floatTypes = new HashSet<>();
  private boolean anyQuantizedAnew;
  private boolean anyCast;

  FolderUpdate(
      ModelFolder model,
      TensorFile source,
      ModelConfig config,
      LinearLayers linear,
      List<TensorEntry> entries,
      @Nullable Quantization scheme,
      Consumer<String> notes)
      throws IOException {
    this.source = source;
    this.config = config;
    this.linear = linear;
    this.scheme = scheme;
    this.notes = notes;
    Map<String, TensorEntry> written = new HashMap<>();
    entries.forEach(entry -> written.put(entry.name(), entry));
    for (LogicalTensor tensor : source.tensors()) {
      sort(model, tensor, written);
    }
    if (anyQuantizedAnew && !foreign.isEmpty()) {
      throw new BadFileException(
          source.path(),
          "tensor %s would stay as it is while others become %s, and no config.json describes both"
              .formatted(foreign.get(0), scheme));
    }
  }

  private void sort(ModelFolder model, LogicalTensor tensor, Map<String, TensorEntry> written)
      throws IOException {
    boolean wasQuantized = tensor.kind() == Kind.QUANTIZED || tensor.kind() == Kind.PACKED;
    boolean unchanged =
        tensor.stored().stream().allMatch(it -> it.isSameAs(written.get(it.name())));
    if (wasQuantized && unchanged && (scheme == null || !model.isStoredAs(tensor, scheme))) {
      foreign.add(tensor);
      return;
    }
    String module = LinearLayers.moduleOf(tensor.name());
    TensorEntry now = written.get(tensor.name());
    boolean isCodes =
        (wasQuantized && unchanged)
            || (now != null
                ? now.scheme() != null
                : tensor.name().endsWith(Convention.PACKED.values())
                    && written.containsKey(Convention.PACKED.codesName(tensor.name())));
    if (scheme != null && isCodes) {
      anyQuantizedAnew |= !unchanged;
      quantized.add(module);
      if (model.reasonToKeep(tensor.values(), scheme).isPresent()) {
        widened.add(module);
      }
    } else if (now != null && tensor.kind() != Kind.SCALE) {
      anyCast |= !unchanged;
      now.type().filter(type -> type.kind() == DataType.Kind.REAL).ifPresent(floatTypes::add);
      if (LinearLayers.isMatrix(now)) {
        plain.add(module);
      }
      if (wasQuantized) {
        dequantized.add(module);
      }
    }
  }

  /** Whether the old config still describes the tensors that are quantized. */
  private boolean keepsOldScheme() {
    return !foreign.isEmpty()
        || (!anyQuantizedAnew && !quantized.isEmpty() && !config.quantization().isEmpty());
  }

  private ModelConfig newConfig() {
    if (keepsOldScheme()) {
      return dequantized.isEmpty() || config.quantization().isEmpty()
          ? config
          : config.withQuantization(LoaderConfigs.alsoKeeping(config.quantization(), dequantized));
    }
    if (scheme == null || quantized.isEmpty()) {
      ModelConfig floats = config.withQuantization(Settings.NONE);
      return anyCast
              && floatTypes.size() == 1
              && floatTypes.stream().allMatch(ModelConfig::isFloatType)
          ? floats.withFloatType(floatTypes.iterator().next())
          : floats;
    }
    if (!LoaderConfigs.loads(scheme)) {
      notes.accept("only Narrowcast will read this folder: other loaders have no " + scheme);
    } else if (!widened.isEmpty()) {
      notes.accept("other loaders may not dequantize " + String.join(", ", widened));
    }
    LoaderLimits.warning(config.modelType(), scheme, quantized, plain).ifPresent(notes);
    List<String> kept =
        Stream.concat(plain.stream().flatMap(this::namesWhenLoaded), linear.heads())
            .filter(module -> !quantized.contains(module))
            .distinct()
            .toList();
    return config.withQuantization(LoaderConfigs.of(scheme, quantized, widened, kept));
  }

  /** transformers loads the parts of an older multimodal checkpoint under other names. */
  private Stream<String> namesWhenLoaded(String module) {
    if (!config.isMultimodal() || module.startsWith("model.language_model.")) {
      return Stream.of(module);
    }
    String moved =
        module.matches("(?s)(language_model\\.)?model\\.layers\\..*")
            ? "model.language_model." + module.substring(module.indexOf("layers."))
            : module.startsWith("model.") ? module : "model." + module;
    return Stream.of(module, moved, moved.replace(".vision_model.", "."));
  }

  void stage(Path folder, StagedFiles files) throws IOException {
    Path from = source.contents().folder();
    boolean inPlace = Files.isSameFile(from, folder);
    SideFiles side = SideFiles.in(from, folder);
    ModelConfig updated = newConfig();
    Map<String, Settings> rewritten = new HashMap<>();
    if (!updated.equals(config)) {
      rewritten.put(FILE, updated.settings());
    }
    boolean keepsModelOpt = keepsOldScheme() && Files.exists(from.resolve(MODELOPT_FILE));
    if (keepsModelOpt && !dequantized.isEmpty()) {
      Settings old = Settings.read(from.resolve(MODELOPT_FILE));
      Settings now =
          LoaderConfigs.appended(old.object("quantization"), "exclude_modules", dequantized);
      rewritten.put(MODELOPT_FILE, old.with("quantization", now));
    } else if (!keepsModelOpt && Files.exists(folder.resolve(MODELOPT_FILE))) {
      files.remove(folder.resolve(MODELOPT_FILE));
    }
    for (Path name : side.copied()) {
      Settings settings = rewritten.get(name.toString());
      if (settings != null) {
        Files.write(
            files.createClosed(folder.resolve(name)), settings.toJson().getBytes(UTF_8), WRITE);
      } else if (!inPlace && (keepsModelOpt || !name.toString().equals(MODELOPT_FILE))) {
        copy(from.resolve(name), folder.resolve(name), files);
      }
    }
    noteOtherWeights(side, inPlace);
    if (!inPlace) {
      noteFilesOfAnEarlierModel(side, folder);
    }
  }

  private void noteFilesOfAnEarlierModel(SideFiles side, Path folder) throws IOException {
    List<String> left =
        SideFiles.in(folder, source.contents().folder()).copied().stream()
            .filter(name -> !side.copied().contains(name))
            .map(Path::toString)
            .filter(name -> !name.equals(MODELOPT_FILE))
            .toList();
    if (!left.isEmpty()) {
      notes.accept(
          "the output folder keeps files that are not this model's: " + String.join(", ", left));
    }
  }

  private static void copy(Path from, Path to, StagedFiles files) throws IOException {
    if (Files.isDirectory(from)) {
      files.createFolder(to);
      return;
    }
    try (OutputStream out = Files.newOutputStream(files.createClosed(to), WRITE)) {
      Files.copy(from, out);
    }
  }

  private void noteOtherWeights(SideFiles side, boolean inPlace) {
    FileOpener.Contents contents = source.contents();
    Set<Path> read = new HashSet<>();
    contents.parts().forEach(part -> read.add(part.path().toAbsolutePath()));
    if (contents.index() != null) {
      read.add(contents.index().path().toAbsolutePath());
    }
    List<String> others =
        side.weights().stream()
            .filter(name -> !read.contains(contents.folder().resolve(name)))
            .map(Path::toString)
            .toList();
    if (!others.isEmpty()) {
      notes.accept(
          (inPlace ? "other weights were not converted: " : "other weights were not copied: ")
              + String.join(", ", others));
    }
  }
}
