package org.narrowcast.collective;

import static java.util.Objects.requireNonNullElse;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a user has said about algorithms: those added, the one forced, and who selects. It is
 * immutable, so a builder and the communicators that came from it can share it.
 */
record AlgorithmChoices(List<Added> added, String forced, @Nullable Selector selector) {
  record Added(Collective collective, String name, Algorithm algorithm) {}

  private static final String AUTO = "auto";

  static AlgorithmChoices fromEnvironment() {
    return new AlgorithmChoices(List.of(), AUTO, null)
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
    if (added.stream().anyMatch(it -> it.collective == collective && it.name.equals(key))) {
      throw new IllegalArgumentException(collective + " already has an algorithm \"" + key + "\"");
    }
    Stream<Added> last = Stream.of(new Added(collective, key, algorithm));
    return new AlgorithmChoices(Stream.concat(added.stream(), last).toList(), forced, selector);
  }

  /** Enters the added algorithms in a new communicator's table, numbered from 1. */
  void addTo(NativeCommunicator comm) {
    for (int i = 0; i < added.size(); i++) {
      comm.addAlgorithm(added.get(i).collective, added.get(i).name, i + 1);
    }
  }

  Algorithm numbered(int number) {
    return added.get(number - 1).algorithm;
  }

  /** Whether a call may run the user's code. */
  boolean hasJavaCode() {
    return selector != null || !added.isEmpty();
  }

  /** What the native communicator, which cannot run the added algorithms, must force. */
  String forcedNatively() {
    return added.stream().anyMatch(it -> it.name.equals(forced)) ? AUTO : forced;
  }
}
