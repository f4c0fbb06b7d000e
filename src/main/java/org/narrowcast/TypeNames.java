package org.narrowcast;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.function.Function.identity;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toMap;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.NativeNames;
import org.narrowcast.internal.Platform;

/**
 * Reads the native parser's table of spellings, which the jar carries because {@link DataType} must
 * work with no native code. A name that is not in the table is left to that parser.
 */
final class TypeNames {
  private static final Pattern FILLER = Pattern.compile("[\\h\\v_-]");
  private static final Pattern MODULE = Pattern.compile("^(torch|numpy|np|jnp|mldtypes|tl)\\.");

  private static final Map<String, DataType> TYPES_BY_KEY = new HashMap<>();
  private static final Map<DataType, List<String>> SPELLINGS = new HashMap<>();

  static {
    int choice = List.of(64, 113, 53).indexOf(Platform.longDoubleDigits());
    Map<String, DataType> types =
        Arrays.stream(DataType.values()).collect(toMap(DataType::toString, identity()));
    for (String row : rows()) {
      String[] sides = row.split(": ", -1);
      String[] choices = sides[0].split("\\|", -1);
      DataType type = requireNonNull(types.get(choices[Math.min(choice, choices.length - 1)]));
      for (String spelling : sides[1].split(" ", -1)) {
        TYPES_BY_KEY.put(keyOf(spelling), type);
        SPELLINGS.computeIfAbsent(type, unused -> new ArrayList<>()).add(spelling);
      }
    }
  }

  private TypeNames() {}

  static DataType parse(String name) {
    DataType listed = lookUp(name);
    try {
      return listed != null ? listed : NativeNames.parseType(name);
    } catch (UnsupportedOperationException noNativeCode) {
      String all = Arrays.stream(DataType.values()).map(DataType::toString).collect(joining(", "));
      throw new IllegalArgumentException(
          "unknown type \"" + name + "\"; the types are " + all, noNativeCode);
    }
  }

  static @Nullable DataType lookUp(String name) {
    String key = keyOf(name);
    DataType type = TYPES_BY_KEY.get(key);
    return type != null ? type : TYPES_BY_KEY.get(MODULE.matcher(key).replaceFirst(""));
  }

  static List<String> of(DataType type) {
    return requireNonNull(SPELLINGS.get(type)).stream().filter(it -> !it.contains(".")).toList();
  }

  private static String keyOf(String name) {
    return FILLER.matcher(name).replaceAll("").toLowerCase(Locale.ROOT);
  }

  /** The rows are the lines of a raw string in C++. */
  private static List<String> rows() {
    try (InputStream table = TypeNames.class.getResourceAsStream("type_names.inc")) {
      String text = new String(requireNonNull(table, "type_names.inc").readAllBytes(), UTF_8);
      return text.substring(text.indexOf("R\"(") + 3, text.lastIndexOf(")\""))
          .strip()
          .lines()
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
