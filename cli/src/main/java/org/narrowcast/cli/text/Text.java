package org.narrowcast.cli.text;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Locale;
import java.util.stream.Collectors;

/** How names and numbers are printed. */
public final class Text {
  private Text() {}

  /** Spells out the characters that would steer a terminal or break an XML file. */
  public static String printable(String text) {
    StringBuilder result = new StringBuilder();
    text.codePoints().forEach(c -> result.append(steers(c) ? escape(c) : Character.toString(c)));
    return result.toString();
  }

  /** Does {@link #printable}, but keeps the ends of lines. */
  public static String printableLines(String text) {
    return text.lines().map(Text::printable).collect(Collectors.joining(System.lineSeparator()));
  }

  /** Cuts text to {@code most} characters, the last three of them dots. */
  public static String shortened(String text, int most) {
    return text.codePointCount(0, text.length()) <= most
        ? text
        : text.substring(0, text.offsetByCodePoints(0, most - 3)) + "...";
  }

  /** As JSON writes it. */
  private static String escape(int codePoint) {
    return Character.toString(codePoint)
        .chars()
        .mapToObj(unit -> format("\\u%04x", unit))
        .collect(Collectors.joining());
  }

  private static boolean steers(int codePoint) {
    return switch (Character.getType(codePoint)) {
      case Character.CONTROL,
          Character.FORMAT,
          Character.SURROGATE,
          Character.LINE_SEPARATOR,
          Character.PARAGRAPH_SEPARATOR ->
          true;
      default -> codePoint == 0xFFFE || codePoint == 0xFFFF;
    };
  }

  /** Formats the same way in every locale. */
  @SuppressWarnings("AnnotateFormatMethod")
  public static String format(String pattern, Object... values) {
    return String.format(Locale.ROOT, pattern, values);
  }

  /** "1,024". */
  public static String count(long count) {
    return format("%,d", count);
  }

  /** "1 tensor", "1,024 tensors". */
  public static String count(long count, String noun) {
    return count(count) + " " + noun + (count == 1 ? "" : "s");
  }

  /** Four significant digits, or all of those before the point up to a million. */
  public static String number(double value) {
    if (!Double.isFinite(value)) {
      return Double.toString(value);
    }
    double magnitude = Math.abs(value);
    if (magnitude >= 1e3 && magnitude < 1e6) {
      return Long.toString(Math.round(value));
    }
    BigDecimal rounded = new BigDecimal(value, new MathContext(4)).stripTrailingZeros();
    return magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e3)
        ? rounded.toPlainString()
        : format("%." + (rounded.precision() - 1) + "e", rounded);
  }

  /** Three significant digits, so that a rare event never reads as 0%. */
  public static String percent(double share) {
    if (!Double.isFinite(100 * share)) {
      return Double.isNaN(share) ? "NaN" : "infinite";
    }
    return number(new BigDecimal(100 * share, new MathContext(3)).doubleValue()) + "%";
  }
}
