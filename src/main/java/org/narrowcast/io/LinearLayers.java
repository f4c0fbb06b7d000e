package org.narrowcast.io;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Tells a model's linear layers by their names, since a checkpoint does not say which class a
 * module has. It lists what is known to be linear: a layer that it misses only stays larger, while
 * an embedding that it took for one would load as garbage.
 */
record LinearLayers(String modelType) {
  private static final String WEIGHT = ".weight";

  private static final Pattern LINEAR =
      Pattern.compile(
          "(?i)\\w*proj(_\\w+)?|(w|to_)?(q|k|v|o|qkv|kv)(_[ab]|_lin)?|w[123]|wi(_[01])?|out_lin"
              + "|(fc|lin|linear|dense)(\\d|_\\w+)?|query|key|value|query_key_value|w_pack"
              + "|(input|output)_linear|c_attn|c_fc");

  /** A module under one of these belongs to an embedding, a head or a router. */
  private static final Pattern OUTSIDE_THE_BLOCKS =
      Pattern.compile("(?i)embed|head\\b|router|pooler|classifier|^cls\\.|^proj_out$");

  /** Their layers are transformers' {@code Conv1D}, which no loader quantizes. */
  private static final Set<String> WITH_CONV1D =
      Set.of("gpt2", "gpt-sw3", "openai-gpt", "imagegpt", "decision_transformer", "clvp");

  private static final Map<String, String> OTHER_HEADS =
      Map.of(
          "gpt_neox", "embed_out",
          "whisper", "proj_out",
          "bert", "cls.predictions.decoder",
          "roberta", "lm_head.decoder",
          "xlm-roberta", "lm_head.decoder",
          "distilbert", "vocab_projector",
          "modernbert", "decoder",
          "biogpt", "output_projection");

  /** Whether it is the matrix of some module, linear or not. */
  static boolean isMatrix(TensorEntry values) {
    return values.name().endsWith(WEIGHT) && values.shape().length == 2;
  }

  static String moduleOf(String weight) {
    return weight.endsWith(WEIGHT)
        ? weight.substring(0, weight.length() - WEIGHT.length())
        : weight;
  }

  boolean contains(TensorEntry values) {
    String module = moduleOf(values.name());
    return isMatrix(values)
        && !WITH_CONV1D.contains(modelType)
        && LINEAR.matcher(TensorNames.leaf(module)).matches()
        && !OUTSIDE_THE_BLOCKS.matcher(module).find();
  }

  /**
   * A head is a linear layer that the checkpoint lacks if it shares the embedding's weight, and
   * that transformers may rename to {@code lm_head}.
   */
  Stream<String> heads() {
    return Stream.of("lm_head", OTHER_HEADS.getOrDefault(modelType, "lm_head"));
  }
}
