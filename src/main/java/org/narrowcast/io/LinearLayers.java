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

  /** Their code casts its input to the type of {@code wo}'s weight, which would be the codes'. */
  private static final Set<String> LIKE_T5 = Set.of("t5", "mt5", "umt5", "longt5");

  /** Maps a layer to the first of those that share its input and are joined to it. */
  private static final Map<String, String> JOINED_TO =
      Map.of(
          "k_proj", "q_proj",
          "v_proj", "q_proj",
          "up_proj", "gate_proj",
          "w3", "w1",
          "kv_a_proj_with_mqa", "q_a_proj");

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

  static String fusedName(String weight) {
    String module = moduleOf(weight);
    String first = JOINED_TO.get(TensorNames.leaf(module));
    return first == null ? weight : TensorNames.module(module) + first + WEIGHT;
  }

  boolean contains(TensorEntry values) {
    String module = moduleOf(values.name());
    return isMatrix(values)
        && !WITH_CONV1D.contains(modelType)
        && !(LIKE_T5.contains(modelType) && module.endsWith(".wo"))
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
