package org.narrowcast.collective;

import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Device;

/** Puts a user's algorithms and selector ahead of the native ones. */
final class Dispatcher {
  private final Map<Collective, Map<String, Algorithm>> registered =
      new EnumMap<>(Collective.class);
  private final @Nullable Selector selector;
  private final String forced;
  private final Map<Collective, List<String>> hostNames = new ConcurrentHashMap<>();
  private final Map<Collective, List<String>> gpuNames = new ConcurrentHashMap<>();
  // Guarded by the communicator's turn.
  private boolean isInAlgorithm;

  Dispatcher(
      Map<Collective, Map<String, Algorithm>> registered,
      @Nullable Selector selector,
      @Nullable String forced) {
    registered.forEach((key, named) -> this.registered.put(key, new LinkedHashMap<>(named)));
    this.selector = selector;
    String name = forced != null ? forced : System.getenv("NARROWCAST_ALGORITHM");
    this.forced = name == null || name.isBlank() ? "auto" : normalize(name);
  }

  static String normalize(String name) {
    return name.strip().toLowerCase(Locale.ROOT);
  }

  Dispatcher copy() {
    return new Dispatcher(registered, selector, forced);
  }

  boolean isCustomized() {
    return selector != null || !registered.isEmpty();
  }

  /** What the native communicator, which knows nothing of the user's algorithms, must force. */
  String nativeAlgorithm() {
    return registered.values().stream().anyMatch(named -> named.containsKey(forced))
        ? "auto"
        : forced;
  }

  List<String> names(NativeCommunicator comm, Collective collective, Device device) {
    Map<Collective, List<String>> known = device.isCuda() ? gpuNames : hostNames;
    List<String> names = known.get(collective);
    if (names == null) {
      Set<String> all = new LinkedHashSet<>(comm.algorithms(collective, device));
      all.addAll(registeredFor(collective).keySet());
      names = List.copyOf(all);
      known.put(collective, names);
    }
    return names;
  }

  /** The caller has the communicator's turn. {@code builtIn} hands the request to native code. */
  void run(Communicator world, NativeCommunicator comm, Request request, Runnable builtIn) {
    String name = isInAlgorithm ? null : choose(comm, request);
    Algorithm algorithm = name == null ? null : registeredFor(request.collective()).get(name);
    if (name == null) {
      builtIn.run();
    } else if (algorithm != null) {
      runRegistered(world, name, algorithm, request);
    } else {
      comm.force(name);
      try {
        builtIn.run();
      } finally {
        comm.force(nativeAlgorithm());
      }
    }
  }

  private Map<String, Algorithm> registeredFor(Collective collective) {
    return registered.getOrDefault(collective, Map.of());
  }

  private @Nullable String choose(NativeCommunicator comm, Request request) {
    List<String> names = names(comm, request.collective(), request.device());
    if (names.contains(forced)) {
      return forced;
    }
    String chosen = selector == null ? null : selector.select(request);
    if (chosen != null && !names.contains(normalize(chosen))) {
      throw new UnsupportedOperationException(
          "the selector chose \"%s\" for %s; the choices are %s"
              .formatted(chosen, request, String.join(", ", names)));
    }
    return chosen == null ? null : normalize(chosen);
  }

  private void runRegistered(
      Communicator world, String name, Algorithm algorithm, Request request) {
    isInAlgorithm = true;
    try {
      algorithm.run(world, request);
    } catch (RuntimeException | Error e) {
      // The peers may be waiting in the middle of it.
      world.abort("the algorithm \"" + name + "\" threw " + e);
      throw e;
    } finally {
      isInAlgorithm = false;
    }
  }
}
