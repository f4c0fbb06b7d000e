package org.narrowcast.io;

import static org.narrowcast.io.QuantizationConfig.KEY;
import static org.narrowcast.io.QuantizationConfig.OLD_KEY;
import static org.narrowcast.io.QuantizationConfig.TEXT_CONFIG;

import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.narrowcast.DataType;

/** A model's {@code config.json}. Changes leave every other setting as it is. */
record ModelConfig(Settings settings) {
  private static final List<String> TYPE_KEYS = List.of("dtype", "torch_dtype");
  private static final List<DataType> FLOAT_TYPES =
      List.of(DataType.BFLOAT16, DataType.FLOAT16, DataType.FLOAT32);

  String modelType() {
    return settings.text("model_type");
  }

  /** Whether the model has a part for images, which transformers moves under {@code model.}. */
  boolean isMultimodal() {
    return settings.has("vision_config");
  }

  Settings quantization() {
    return QuantizationConfig.within(settings);
  }

  /** Returns the type that loaders compute in. */
  Optional<DataType> floatType() {
    return Stream.of(settings, settings.object(TEXT_CONFIG))
        .flatMap(part -> TYPE_KEYS.stream().map(part::text))
        .flatMap(name -> FLOAT_TYPES.stream().filter(type -> type.toString().equals(name)))
        .findFirst();
  }

  static boolean isFloatType(DataType type) {
    return FLOAT_TYPES.contains(type);
  }

  /** Changes the type wherever one is stated. */
  ModelConfig withFloatType(DataType type) {
    return changed(
        part -> {
          Settings result = part;
          for (String key : TYPE_KEYS) {
            result = part.has(key) ? result.with(key, type.toString()) : result;
          }
          return result;
        });
  }

  /** Empty settings leave a model that is not quantized. */
  ModelConfig withQuantization(Settings quantization) {
    ModelConfig plain = changed(part -> part.without(KEY).without(OLD_KEY));
    return quantization.isEmpty() ? plain : new ModelConfig(plain.settings.with(KEY, quantization));
  }

  /** Applies a change to the model's settings, and to those of each of its parts. */
  private ModelConfig changed(UnaryOperator<Settings> change) {
    Settings result = change.apply(settings);
    for (String key : result.members().keySet()) {
      if (key.endsWith("_config") && !key.equals(KEY) && !result.object(key).isEmpty()) {
        result = result.with(key, change.apply(result.object(key)));
      }
    }
    return new ModelConfig(result);
  }
}
