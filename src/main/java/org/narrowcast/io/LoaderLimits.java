package org.narrowcast.io;

import java.util.Collection;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/** Where transformers 5.17 fails on a folder that is right by compressed-tensors' convention. */
final class LoaderLimits {
  private static final Pattern EXPERT = Pattern.compile("\\.experts\\.\\d+\\.");
  private static final Pattern VISION_TOWER = Pattern.compile("\\bvision_(tower|model)\\.");

  /** It stacks the experts while it loads them, and decodes only these on the way. */
  private static final Set<String> FOR_EXPERTS = Set.of("e4m3fn/tensor", "e4m3fn/row", "mxfp4");

  /** These models initialize their layers through {@code weight}, which a packed layer lacks. */
  private static final Set<String> WITHOUT_PACKING =
      Set.of("falcon", "gpt_bigcode", "mamba", "mamba2", "t5");

  private static final String INSTEAD = "; e4m3fn/128x128 loads";

  private LoaderLimits() {}

  /** SigLIP, the usual tower, is initialized as the models {@link #WITHOUT_PACKING} are. */
  static boolean needsFloats(String weight, Quantization scheme) {
    return isPacked(scheme) && VISION_TOWER.matcher(weight).find();
  }

  private static boolean isPacked(Quantization scheme) {
    return LoaderConfigs.isCompressedTensors(scheme) && scheme.codeType().bits() < Byte.SIZE;
  }

  /** Returns what the user should be told of a model whose modules are these. */
  static Optional<String> warning(
      String modelType,
      Quantization scheme,
      Collection<String> quantized,
      Collection<String> plain) {
    if (!LoaderConfigs.isCompressedTensors(scheme)) {
      return Optional.empty();
    }
    if (modelType.startsWith("llama4")) {
      return Optional.of(
          "transformers cannot load Llama 4's stacks of experts under " + scheme + INSTEAD);
    }
    if (hasExpert(quantized) && !FOR_EXPERTS.contains(scheme.toString())) {
      return Optional.of(
          "transformers 5 misreads or refuses experts as "
              + scheme
              + INSTEAD
              + ", and so does mxfp4");
    }
    if (hasExpert(plain) && scheme.codeType() != DataType.FLOAT8_E4M3FN) {
      return Optional.of(
          "transformers 5 skips experts that are left as floats under " + scheme + INSTEAD);
    }
    return isPacked(scheme) && WITHOUT_PACKING.contains(modelType)
        ? Optional.of("transformers 5 cannot load " + modelType + " as " + scheme + INSTEAD)
        : Optional.empty();
  }

  private static boolean hasExpert(Collection<String> modules) {
    return modules.stream().anyMatch(EXPERT.asPredicate());
  }
}
