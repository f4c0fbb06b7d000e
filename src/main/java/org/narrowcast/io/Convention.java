package org.narrowcast.io;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/**
 * How one family of writers names and lays out a quantized tensor. The three names are endings,
 * which follow a common stem.
 *
 * @param values the ending of the tensor's name once it is dequantized
 */
record Convention(String codes, String scales, String values, Reader reader) {
  /** Narrowcast's own, which compressed-tensors, ModelOpt and ComfyUI share. */
  static final Convention USUAL = new Convention("", "_scale", "", Layouts::usual);

  /** DeepSeek V3's, which Narrowcast writes for tiles. Despite its name, the scale multiplies. */
  static final Convention TILES = new Convention("", "_scale_inv", "", Layouts::deepSeek);

  /** compressed-tensors' for codes of under 8 bits. */
  static final Convention PACKED =
      new Convention("weight_packed", "weight_scale", "weight", Layouts::packed);

  /** ComfyUI's first. */
  static final Convention SCALED_FP8 =
      new Convention("weight", "scale_weight", "weight", Layouts::comfyScaledFp8);

  static final List<Convention> ALL =
      List.of(
          USUAL,
          TILES,
          PACKED,
          SCALED_FP8,
          // DeepSeek V4, and what DeepSeek's own script makes of V3
          new Convention("weight", "scale", "weight", Layouts::deepSeek),
          // Mistral's consolidated files
          new Convention("weight", "qscale_weight", "weight", Layouts::mistral),
          // ModelOpt, for a parameter that is not called weight
          new Convention("", "_weight_scale", "", Layouts::modelOptExperts),
          // gpt-oss in transformers, and in OpenAI's own files
          new Convention("_blocks", "_scales", "", Layouts::gptOssTransposed),
          new Convention(".blocks", ".scales", "", Layouts::gptOss));

  /** Checks the types and shapes, and takes whatever further tensors the convention has. */
  interface Reader {
    Encoding read(Match match) throws IOException;
  }

  /** Returns what stands before the ending of a name that {@link #names} accepts. */
  String stem(String codesName) {
    return codesName.substring(0, codesName.length() - codes.length());
  }

  /** Returns the name of the codes of a tensor whose name has the ending of the values. */
  String codesName(String name) {
    return name.substring(0, name.length() - values.length()) + codes;
  }

  /** Returns what the codes are called if the values have this name, and the other way round. */
  Stream<String> otherNamesOf(String name) {
    return Stream.concat(
        name.endsWith(values) ? Stream.of(codesName(name)) : Stream.empty(),
        name.endsWith(codes) ? Stream.of(stem(name) + values) : Stream.empty());
  }

  boolean names(String codesName, List<String> companions) {
    return codesName.endsWith(codes) && companions.contains(stem(codesName) + scales);
  }
}
