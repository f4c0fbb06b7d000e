package org.narrowcast.io;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/**
 * A Hugging Face model: a checkpoint with a {@code config.json}, a tokenizer and other files. It
 * says which tensors loaders can dequantize and under which names, and starts a new folder that
 * they load. Immutable, and usable until its file is closed.
 */
public final class ModelFolder {
  private final TensorFile file;
  private final ModelConfig config;
  private final LinearLayers linear;

  private ModelFolder(TensorFile file, ModelConfig config) {
    this.file = file;
    this.config = config;
    this.linear = new LinearLayers(config.modelType());
  }

  /** Returns the model, if a folder or an index was opened and a {@code config.json} is there. */
  public static Optional<ModelFolder> of(TensorFile file) throws IOException {
    Path config = file.contents().folder().resolve(QuantizationConfig.FILE);
    return file.contents().isWhole() && Files.exists(config)
        ? Optional.of(new ModelFolder(file, new ModelConfig(Settings.read(config))))
        : Optional.empty();
  }

  /** Returns why loaders would not dequantize these values, if they would not. */
  public Optional<String> reasonToKeep(TensorEntry values, Quantization scheme) {
    if (!linear.contains(values)) {
      return Optional.of("not the weight of a linear layer");
    }
    if (LoaderLimits.needsFloats(values.name(), scheme)) {
      return Optional.of("in a vision tower, which transformers cannot load with packed codes");
    }
    long[] shape = values.shape();
    boolean tiles = scheme.blockRows() > 1;
    boolean whole =
        divides(scheme.blockRows(), shape[0], tiles)
            && divides(scheme.blockColumns(), shape[1], tiles);
    return whole || !LoaderConfigs.loads(scheme)
        ? Optional.empty()
        : Optional.of("not made of whole blocks, which loaders need");
  }

  /** transformers works out a tile from the shapes, which is right if there is only one. */
  private static boolean divides(long side, long extent, boolean oneMayBeShort) {
    return side == 0 || extent % side == 0 || (oneMayBeShort && extent < side);
  }

  /**
   * Returns one name for the weights that vLLM joins into one matrix, such as a layer's {@code
   * q_proj}, {@code k_proj} and {@code v_proj}. It keeps only one outer scale for them all.
   */
  public String fusedName(String weight) {
    return LinearLayers.fusedName(weight);
  }

  /** Returns the type that loaders give these values: the config's, or else their own. */
  public DataType floatType(TensorEntry values) {
    return config
        .floatType()
        .or(() -> values.type().filter(ModelConfig::isFloatType))
        .orElse(DataType.FLOAT32);
  }

  /**
   * Describes the codes and scales of these values as loaders expect them. Both may be plain bytes,
   * and scales by row or by tensor have the {@link #floatType}, since loaders round them to it.
   */
  public ScaledEntry entryFor(TensorEntry values, Quantization scheme) {
    ScaledEntry usual = ScaledEntry.ofStack(values.name(), scheme, values.shape());
    return LoaderConfigs.isCompressedTensors(scheme)
            && LinearLayers.isMatrix(values)
            && values.shape()[1] * scheme.codeType().bits() % Byte.SIZE == 0
        ? usual.asCompressedTensors(floatType(values))
        : usual;
  }

  /** Returns whether a tensor is stored already as {@link #entryFor} would have it. */
  public boolean isStoredAs(LogicalTensor tensor, Quantization scheme) throws IOException {
    if (!tensor.format().equals(scheme.toString()) || !tensor.inputScales().isEmpty()) {
      return false;
    }
    ScaledEntry wanted = entryFor(tensor.values(), scheme);
    List<TensorEntry> stored = tensor.stored();
    return stored.size() == wanted.entries().size()
        && stored.get(0).equals(wanted.codes())
        && stored.get(1).name().equals(wanted.scales().name())
        && stored.get(1).count() == wanted.scales().count();
  }

  /**
   * Starts a folder with this model's shards and side files, and a config that describes {@code
   * entries}. The folder may be the model's own.
   *
   * @param scheme that of the tensors that were quantized; null if none was
   * @param notes takes what the user should know, such as that other loaders cannot read the scheme
   * @throws IOException if no one config describes the entries
   */
  public TensorFileWriter create(
      Path folder, List<TensorEntry> entries, @Nullable Quantization scheme, Consumer<String> notes)
      throws IOException {
    FolderUpdate update = new FolderUpdate(this, file, config, linear, entries, scheme, notes);
    return TensorFileWriter.createLike(
        file,
        folder,
        FileFormat.SHARDED_SAFETENSORS,
        entries,
        files -> update.stage(folder, files));
  }
}
