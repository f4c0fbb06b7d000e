package org.narrowcast.cli.text;

import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/**
 * Reads and prints numbers of bytes. As in nccl-tests every prefix is binary, so 2M, 2m, 2MB and
 * 2MiB are all 2^21. Use it as {@code @Option(converter = Sizes.class) long}.
 */
public final class Sizes implements ITypeConverter<Long> {
  private static final String PREFIXES = "KMGT";
  private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?)\\s*(?:([KMGT])I?)?B?");

  @Override
  public Long convert(String text) {
    Matcher size = SIZE.matcher(text.strip().toUpperCase(Locale.ROOT));
    if (!size.matches()) {
      throw new TypeConversionException("'" + text + "' is not a size such as 4096, 2M or 2MiB");
    }
    int shift = size.group(2) == null ? 0 : 10 * (PREFIXES.indexOf(size.group(2)) + 1);
    try {
      return new BigDecimal(size.group(1)).multiply(new BigDecimal(1L << shift)).longValueExact();
    } catch (ArithmeticException e) {
      throw new TypeConversionException("'" + text + "' is not a whole number of bytes below 2^63");
    }
  }

  /** "512 B", "99.4 KiB". */
  public static String format(long bytes) {
    int power = Math.min((63 - Long.numberOfLeadingZeros(bytes | 1)) / 10, PREFIXES.length());
    if (power == 0) {
      return bytes + " B";
    }
    return Text.format("%.1f %ciB", bytes / Math.pow(1024, power), PREFIXES.charAt(power - 1));
  }
}
