package org.narrowcast.io;

import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** What the {@code config.json} beside a checkpoint says of its quantized tensors. */
record QuantizationConfig(Path file, Settings settings) {
  static final String FILE = "config.json";
  static final String MODELOPT_FILE = "hf_quant_config.json";
  static final String KEY = "quantization_config";

  /** What early versions of compressed-tensors call {@link #KEY}. */
  static final String OLD_KEY = "compression_config";

  static final String TEXT_CONFIG = "text_config";
  static final String METHOD = "quant_method";
  static final String COMPRESSED_TENSORS = "compressed-tensors";

  /** Under each, a value is its code times its scale. The empty one is that of no config. */
  private static final Set<String> KNOWN_METHODS =
      Set.of("", "fp8", "fbgemm_fp8", "mxfp8", "mxfp4", "modelopt", COMPRESSED_TENSORS);

  /** A side of 0 means all. */
  record Block(long rows, long columns) {
    @Override
    public String toString() {
      return columns == 0 ? "a row" : rows + "x" + columns;
    }
  }

  static QuantizationConfig in(Path folder) throws IOException {
    Path file = folder.resolve(FILE);
    Settings settings = Files.exists(file) ? within(Settings.read(file)) : Settings.NONE;
    Path modelOpt = folder.resolve(MODELOPT_FILE);
    if (settings.text(METHOD).isEmpty() && Files.exists(modelOpt)) {
      Settings stated = Settings.read(modelOpt).object("quantization");
      return new QuantizationConfig(modelOpt, stated.with(METHOD, "modelopt"));
    }
    return new QuantizationConfig(file, settings);
  }

  /** Finds the quantization's settings in a model's. */
  static Settings within(Settings model) {
    for (Settings parent : List.of(model, model.object(TEXT_CONFIG))) {
      for (String key : List.of(KEY, OLD_KEY)) {
        if (!parent.object(key).isEmpty()) {
          return parent.object(key);
        }
      }
    }
    return Settings.NONE;
  }

  String method() {
    return settings.text(METHOD).strip().toLowerCase(Locale.ROOT);
  }

  boolean isPresent() {
    return !method().isEmpty();
  }

  boolean isFp8() {
    return method().equals("fp8");
  }

  boolean isModelOpt() {
    return method().startsWith("modelopt");
  }

  /** Refuses a config under which a weight is not, or may not be, its code times its scale. */
  void requireKnown(Match match) throws IOException {
    if (!KNOWN_METHODS.contains(method()) && !isModelOpt()) {
      throw match.refusal(this + " has the unknown quant_method " + quote(method()));
    }
    if (!settings.object("transform_config").isEmpty()) {
      throw match.refusal(this + " has a transform_config, so the weights were rotated first");
    }
  }

  boolean isAsymmetric() {
    List<Settings> weights = weights();
    return !weights.isEmpty() && weights.stream().allMatch(group -> group.isFalse("symmetric"));
  }

  /** Returns the blocks that it states for any layer, but for those of a whole tensor. */
  List<Block> blocks() {
    List<Block> blocks = new ArrayList<>();
    addTile(settings.list("weight_block_size"), blocks);
    for (Settings weights : weights()) {
      long group = Settings.size(weights.members().get("group_size"));
      if (weights.text("strategy").equals("channel")) {
        blocks.add(new Block(1, 0));
      } else if (!weights.list("block_structure").isEmpty()) {
        addTile(weights.list("block_structure"), blocks);
      } else if (group > 0) {
        blocks.add(new Block(1, group));
      }
    }
    return blocks;
  }

  private static void addTile(List<?> sides, List<Block> blocks) {
    if (sides.size() == 2 && Settings.size(sides.get(0)) > 0 && Settings.size(sides.get(1)) > 0) {
      blocks.add(new Block(Settings.size(sides.get(0)), Settings.size(sides.get(1))));
    }
  }

  private List<Settings> weights() {
    if (!method().equals(COMPRESSED_TENSORS)) {
      return List.of();
    }
    return settings.object("config_groups").members().values().stream()
        .map(group -> Settings.of(group).object("weights"))
        .filter(weights -> !weights.isEmpty())
        .toList();
  }

  @Override
  public String toString() {
    return String.valueOf(file.getFileName());
  }
}
