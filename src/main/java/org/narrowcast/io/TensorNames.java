package org.narrowcast.io;

import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/** What the words in a tensor's name suggest about its part in a quantized checkpoint. */
final class TensorNames {
  /** The endings of a module's or a parameter's scales for its input. */
  static final List<String> INPUT_SCALES =
      List.of(
          "input_scale",
          "input_global_scale",
          "input_scale_ub",
          "input_zero_point",
          "scale_input",
          "qscale_act",
          "activation_scale",
          "act_scale");

  private static final Pattern ACTIVATION_SCALE =
      Pattern.compile(
          "(?:^|[._])(?:"
              + String.join("|", INPUT_SCALES)
              + "|(?:output|out|k|v|q|kv|prob|kv_cache)_(?:scale|zero_point))$");
  private static final Pattern WEIGHT_SCALE =
      Pattern.compile(
          "(?:weight_(?:global_)?scale(?:_2)?|scale_weight|scale_inv|[._]scales|pre_quant_scale"
              + "|zero_point|absmax)$");

  /** Words end at punctuation and digits, and where camel case starts another. */
  private static final Pattern SEPARATORS = Pattern.compile("\\P{L}+|(?<=\\p{Ll})(?=\\p{Lu})");

  private static final Set<String> SCALE_WORDS =
      words(
          "scale scales qscale wscale wscales weightscale scaling scaler sf zero zeros qzeros zp"
              + " zeropoint absmax amax scb quant");

  /** These mean something only where one of the above is present too. */
  private static final Set<String> DETAIL_WORDS =
      words("offset offsets biases min mins shape format layout idx perm bitmask");

  private static final Set<String> CODE_WORDS =
      words("weight weights qweight kernel w data qdata codes compressed packed blocks proj");

  private TensorNames() {}

  /** Returns the name up to and with its last dot or, as Flax and TensorFlow write it, slash. */
  static String module(String name) {
    return name.substring(0, Math.max(name.lastIndexOf('.'), name.lastIndexOf('/')) + 1);
  }

  static String leaf(String name) {
    return name.substring(module(name).length());
  }

  /** Returns where the last word before {@code end} is joined on, or -1 if it is the first. */
  static int lastJoint(String name, int end) {
    int at = end - 1;
    while (at >= 0 && Character.isLetterOrDigit(name.charAt(at))) {
      if (at > 0
          && Character.isUpperCase(name.charAt(at))
          && Character.isLowerCase(name.charAt(at - 1))) {
        break;
      }
      at--;
    }
    return at;
  }

  static boolean suggestsScale(String part) {
    return hasAny(part, SCALE_WORDS);
  }

  static boolean suggestsDetail(String part) {
    return hasAny(part, DETAIL_WORDS);
  }

  static boolean suggestsCodes(String name) {
    return hasAny(leaf(name), CODE_WORDS) && !suggestsScale(leaf(name));
  }

  /** Whether it scales a layer's input, its output or a cache, and so no stored tensor. */
  static boolean isActivationScale(String name) {
    return ACTIVATION_SCALE.matcher(name).find();
  }

  /** Unlike {@code logit_scale} or a norm's {@code scale}, these names are never a parameter's. */
  static boolean isQuantizationScale(String name) {
    return isActivationScale(name) || WEIGHT_SCALE.matcher(name).find();
  }

  private static boolean hasAny(String part, Set<String> words) {
    return SEPARATORS
        .splitAsStream(part)
        .anyMatch(word -> words.contains(word.toLowerCase(Locale.ROOT)));
  }

  private static Set<String> words(String list) {
    return Set.of(list.split(" ", -1));
  }
}
