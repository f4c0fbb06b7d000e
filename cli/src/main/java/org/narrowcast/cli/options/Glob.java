package org.narrowcast.cli.options;

import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** A shell pattern whose {@code *} also crosses dots and slashes. A name always matches itself. */
record Glob(String text, Pattern pattern) {
  private static final Pattern TOKEN = Pattern.compile("(?s)\\[[!^]?[\\w.-]+]|\\*+|.");

  boolean matches(String name) {
    return text.equals(name) || pattern.matcher(name).matches();
  }

  static final class Parser implements ITypeConverter<Glob> {
    @Override
    public Glob convert(String text) {
      StringBuilder regex = new StringBuilder("(?s)");
      TOKEN.matcher(text).results().forEach(token -> regex.append(translate(token.group())));
      try {
        return new Glob(text, Pattern.compile(regex.toString()));
      } catch (IllegalArgumentException e) {
        throw new TypeConversionException("'" + text + "' has a range that runs backward");
      }
    }

    private static String translate(String token) {
      if (token.startsWith("*")) {
        return ".*";
      }
      if (token.startsWith("[") && token.length() > 1) {
        return token.replace("[!", "[^");
      }
      return token.equals("?") ? "." : Pattern.quote(token);
    }
  }
}
