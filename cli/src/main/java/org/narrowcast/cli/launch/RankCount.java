package org.narrowcast.cli.launch;

import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads the value of {@code -np}. */
public final class RankCount implements ITypeConverter<Integer> {
  @Override
  public Integer convert(String text) {
    String digits = text.strip();
    int count = digits.matches("\\d{1,9}") ? Integer.parseInt(digits) : 0;
    if (count < 1 || count > Ranks.MOST) {
      throw new TypeConversionException(
          "'" + text + "' is not a number of ranks from 1 to " + Ranks.MOST);
    }
    return count;
  }
}
