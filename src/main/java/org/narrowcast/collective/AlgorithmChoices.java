package org.narrowcast.collective;

import static java.util.Objects.requireNonNullElse;

import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What a user has said about algorithms: those added, the one forced, and who selects. It is
 * immutable, so a builder and the communicators that came from it can share it.
 */
record AlgorithmChoices(
    Map<Collective, Map<String, Algorithm>> added, String forced, @Nullable Selector selector) {
  private static final String AUTO = "auto";

  static AlgorithmChoices fromEnvironment() {
    return new AlgorithmChoices(Map.of(), AUTO, null)
        .forcing(requireNonNullElse(System.getenv("NARROWCAST_ALGORITHM"), AUTO));
  }

  static String normalize(String name) {
    return name.strip().toLowerCase(Locale.ROOT);
  }

  AlgorithmChoices forcing(String name) {
    return new AlgorithmChoices(added, name.isBlank() ? AUTO : normalize(name), selector);
  }

  AlgorithmChoices selectedBy(Selector chooser) {
    return new AlgorithmChoices(added, forced, chooser);
  }

  AlgorithmChoices adding(Collective collective, String name, Algorithm algorithm) {
    String key = normalize(name);
    if (key.isEmpty() || key.equals(AUTO) || key.indexOf(0) >= 0) {
      throw new IllegalArgumentException("an algorithm cannot be named \"" + name + "\"");
    }
    Map<String, Algorithm> named = new LinkedHashMap<>(addedTo(collective));
    if (named.putIfAbsent(key, algorithm) != null) {
      throw new IllegalArgumentException(collective + " already has an algorithm \"" + key + "\"");
    }
    Map<Collective, Map<String, Algorithm>> all = new EnumMap<>(Collective.class);
    all.putAll(added);
    all.put(collective, named);
    return new AlgorithmChoices(all, forced, selector);
  }

  Map<String, Algorithm> addedTo(Collective collective) {
    return added.getOrDefault(collective, Map.of());
  }

  /** Whether a call may run the user's code. */
  boolean hasJavaCode() {
    return selector != null || !added.isEmpty();
  }

  /** What the native communicator, which cannot run the added algorithms, must force. */
  String forcedNatively() {
    return added.values().stream().anyMatch(named -> named.containsKey(forced)) ? AUTO : forced;
  }
}
