package org.narrowcast.io;

import static org.narrowcast.io.QuantizationConfig.COMPRESSED_TENSORS;
import static org.narrowcast.io.QuantizationConfig.METHOD;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/** The {@code quantization_config} under which transformers and vLLM read each scheme. */
final class LoaderConfigs {
  /** The schemes that compressed-tensors has. Only weights are quantized. */
  private static final Map<String, Preset> PRESETS =
      Map.of(
          "e4m3fn/tensor", new Preset("float-quantized", "tensor", null),
          "e4m3fn/row", new Preset("float-quantized", "channel", null),
          "int8/row", new Preset("int-quantized", "channel", null),
          "mxfp8", new Preset("mxfp8-quantized", "group", "torch.uint8"),
          "mxfp8-ocp", new Preset("mxfp8-quantized", "group", "torch.uint8"),
          "mxfp4", new Preset("mxfp4-pack-quantized", "group", "torch.uint8"),
          "nvfp4", new Preset("nvfp4-pack-quantized", "tensor_group", "torch.float8_e4m3fn"));

  private record Preset(String format, String strategy, @Nullable String scaleType) {}

  private LoaderConfigs() {}

  static boolean isCompressedTensors(Quantization scheme) {
    return PRESETS.containsKey(scheme.toString());
  }

  private static boolean isFp8Tiles(Quantization scheme) {
    return scheme.codeType() == DataType.FLOAT8_E4M3FN && scheme.blockRows() > 1;
  }

  static boolean loads(Quantization scheme) {
    return isCompressedTensors(scheme) || isFp8Tiles(scheme);
  }

  /**
   * Returns the config of a model whose modules are these.
   *
   * @param widened those of {@code quantized} that may not be linear
   */
  static Settings of(
      Quantization scheme,
      NavigableSet<String> quantized,
      List<String> widened,
      List<String> kept) {
    Preset preset = PRESETS.get(scheme.toString());
    if (preset != null) {
      return compressedTensors(scheme, preset, widened, kept);
    }
    if (!isFp8Tiles(scheme)) {
      // transformers skips a quant_method that it does not know, and then takes the codes for the
      // weights. It refuses a config that has none.
      return Settings.NONE.with("narrowcast_scheme", scheme.toString());
    }
    return Settings.NONE
        .with(METHOD, "fp8")
        .with("fmt", "e4m3")
        .with("activation_scheme", "dynamic")
        .with("weight_block_size", List.of(scheme.blockRows(), scheme.blockColumns()))
        .with("modules_to_not_convert", anchored(kept, quantized))
        .with("ignored_layers", kept);
  }

  /**
   * transformers matches these as the start of a name, so {@code gate} covers {@code gate_proj}.
   */
  private static List<String> anchored(List<String> kept, NavigableSet<String> quantized) {
    return kept.stream()
        .map(
            name -> {
              String next = quantized.ceiling(name);
              return next != null && next.startsWith(name) ? name + "$" : name;
            })
        .toList();
  }

  private static Settings compressedTensors(
      Quantization scheme, Preset preset, List<String> widened, List<String> kept) {
    Settings weights =
        Settings.NONE
            .with("num_bits", scheme.codeType().bits())
            .with("type", scheme.codeType() == DataType.INT8 ? "int" : "float")
            .with("symmetric", true)
            .with("dynamic", false)
            .with("strategy", preset.strategy());
    if (preset.scaleType() != null) {
      weights =
          weights.with("group_size", scheme.blockColumns()).with("scale_dtype", preset.scaleType());
    }
    Settings group =
        Settings.NONE
            .with("targets", Stream.concat(Stream.of("Linear"), widened.stream()).toList())
            .with("format", preset.format())
            .with("weights", weights);
    return Settings.NONE
        .with(METHOD, COMPRESSED_TENSORS)
        .with("format", preset.format())
        .with("quantization_status", "compressed")
        .with("config_groups", Settings.NONE.with("group_0", group))
        .with("ignore", kept);
  }

  /** Adds modules to whichever list of unquantized ones another writer's config has. */
  static Settings alsoKeeping(Settings config, Collection<String> modules) {
    String method = config.text(METHOD);
    List<String> keys =
        method.equals(COMPRESSED_TENSORS) || method.startsWith("modelopt")
            ? List.of("ignore")
            : method.equals("fp8")
                ? List.of("modules_to_not_convert", "ignored_layers")
                : List.of("modules_to_not_convert");
    Settings result = config;
    for (String key : keys) {
      result = appended(result, key, modules);
    }
    return result;
  }

  static Settings appended(Settings config, String key, Collection<String> modules) {
    List<Object> all = new ArrayList<>(config.list(key));
    all.addAll(modules);
    return config.with(key, all.stream().distinct().toList());
  }
}
