package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Turns JSON as it is really saved into the standard kind. Python writes {@code NaN} and {@code
 * Infinity}, PowerShell writes UTF-16, and people leave comments and commas. gson's lenient mode is
 * no help: it reads {@code [1,]} as two items, and any bare word as a string.
 */
final class LooseJson {
  /** Each float that is not finite stands in as a number of its own. */
  private static final Map<String, String> STAND_INS =
      Map.of("Infinity", "1e99999", "-Infinity", "-1e99999", "NaN", "0e99999");

  /** Strings are matched only so that nothing inside them is. */
  private static final String STRING = "(?s)\"(?:[^\"\\\\]++|\\\\.)*+\"?|";

  /** A comment that never ends matches to the end, or the search would start anew at each. */
  private static final Pattern COMMENT =
      Pattern.compile(STRING + "//[^\\r\\n]*+|/\\*.*?(?:\\*/|\\z)");

  private static final Pattern NOT_FINITE_OR_LAST_COMMA =
      Pattern.compile(STRING + "-?Infinity|NaN|,(?=\\s*+[]}])");

  private LooseJson() {}

  /** Returns UTF-8 with the same lines, so that an error's line is the file's. */
  static byte[] toStandard(byte[] bytes) {
    // Latin-1 keeps the bytes as they are, for the reader to check.
    String text = new String(bytes, ISO_8859_1);
    if (text.startsWith("\u00ff\u00fe") || text.startsWith("\u00fe\u00ff")) {
      text = new String(new String(bytes, UTF_16).getBytes(UTF_8), ISO_8859_1);
    }
    text = replace(text, COMMENT, comment -> comment.replaceAll("[^\\r\\n]", " "));
    text = replace(text, NOT_FINITE_OR_LAST_COMMA, token -> STAND_INS.getOrDefault(token, " "));
    return text.getBytes(ISO_8859_1);
  }

  private static String replace(String text, Pattern pattern, UnaryOperator<String> change) {
    return pattern
        .matcher(text)
        .replaceAll(
            match -> {
              String token = match.group();
              return Matcher.quoteReplacement(token.startsWith("\"") ? token : change.apply(token));
            });
  }

  /** Returns what a number of {@link #toStandard} stands in for, if it does. */
  static @Nullable Double notFinite(String digits) {
    for (Map.Entry<String, String> standIn : STAND_INS.entrySet()) {
      if (standIn.getValue().equals(digits)) {
        return Double.valueOf(standIn.getKey());
      }
    }
    return null;
  }
}
