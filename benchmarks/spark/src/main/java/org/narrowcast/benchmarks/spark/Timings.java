package org.narrowcast.benchmarks.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The times that each of several ways took. */
final class Timings implements Serializable {
  private static final long serialVersionUID = 1;

  interface Work {
    void run() throws Exception;
  }

  @SuppressWarnings("serial") // The map and its lists are serializable.
  private final Map<String, List<Double>> milliseconds = new LinkedHashMap<>();

  void time(String way, Work work) throws Exception {
    long start = System.nanoTime();
    work.run();
    double elapsed = (System.nanoTime() - start) / 1e6;
    milliseconds.computeIfAbsent(way, unused -> new ArrayList<>()).add(elapsed);
  }

  void addAll(Timings others) {
    milliseconds.putAll(others.milliseconds);
  }

  List<String> ways() {
    return List.copyOf(milliseconds.keySet());
  }

  /** Returns the median in milliseconds. The first third of the runs was the warm-up. */
  double median(String way) {
    List<Double> all = Objects.requireNonNull(milliseconds.get(way), way);
    List<Double> warm = all.stream().skip(all.size() / 3).sorted().toList();
    return warm.get(warm.size() / 2);
  }
}
