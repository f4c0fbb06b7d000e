package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.GsonBuilder;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A JSON object of settings, such as {@code config.json}. A member that is absent, null or of
 * another type reads as empty. Immutable.
 */
record Settings(Map<String, @Nullable Object> members) {
  static final Settings NONE = new Settings(Map.of());

  static Settings read(Path path) throws IOException {
    try (InputFile file = new InputFile(path)) {
      if (file.size() > Json.MAX_BYTES) {
        throw new BadFileException(path, "its " + file.size() + " bytes are over 100 MB");
      }
      file.requireData();
      return parse(path, "the file", file.read(0, (int) file.size()));
    }
  }

  static Settings parse(Path path, String role, String text) throws IOException {
    return parse(path, role, text.getBytes(UTF_8));
  }

  private static Settings parse(Path path, String role, byte[] text) throws IOException {
    Map<String, @Nullable Object> members = new LinkedHashMap<>();
    Json.readLoose(path, role, text, (json, key) -> members.put(key, json.any()));
    return new Settings(members);
  }

  @SuppressWarnings("unchecked") // Json makes no other maps.
  static Settings of(@Nullable Object value) {
    return value instanceof Map<?, ?> map
        ? new Settings((Map<String, @Nullable Object>) map)
        : NONE;
  }

  boolean has(String key) {
    return members.get(key) != null;
  }

  boolean isEmpty() {
    return members.isEmpty();
  }

  Settings object(String key) {
    return of(members.get(key));
  }

  List<?> list(String key) {
    return members.get(key) instanceof List<?> list ? list : List.of();
  }

  String text(String key) {
    return members.get(key) instanceof String text ? text : "";
  }

  boolean isTrue(String key) {
    return members.get(key) instanceof Boolean flag && flag;
  }

  boolean isFalse(String key) {
    return members.get(key) instanceof Boolean flag && !flag;
  }

  /** Returns 0 for anything but a whole number from 1 to 10^9 - 1. */
  static long size(@Nullable Object value) {
    double number = value instanceof BigDecimal decimal ? decimal.doubleValue() : 0;
    return number >= 1 && number < 1e9 && number == Math.rint(number) ? (long) number : 0;
  }

  Settings with(String key, Object value) {
    Map<String, @Nullable Object> copy = new LinkedHashMap<>(members);
    copy.put(key, value instanceof Settings object ? object.members : value);
    return new Settings(copy);
  }

  Settings without(String key) {
    Map<String, @Nullable Object> copy = new LinkedHashMap<>(members);
    copy.remove(key);
    return new Settings(copy);
  }

  String toJson() {
    return new GsonBuilder()
            .setPrettyPrinting()
            .disableHtmlEscaping()
            .serializeNulls()
            .serializeSpecialFloatingPointValues()
            .create()
            .toJson(members)
        + "\n";
  }
}
