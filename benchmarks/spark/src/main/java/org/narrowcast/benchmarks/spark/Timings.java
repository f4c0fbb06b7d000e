package org.narrowcast.benchmarks.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The times that each of several ways took. */
final class Timings implements Serializable {
  private static final long serialVersionUID = 1;
  private static final int TURNS = 4;

  interface Work {
    void run() throws Exception;
  }

  @SuppressWarnings("serial") // The map and its lists are serializable.
  private final Map<String, List<Double>> seconds = new LinkedHashMap<>();

  void time(String way, Work work) throws Exception {
    long start = System.nanoTime();
    work.run();
    double elapsed = (System.nanoTime() - start) / 1e9;
    seconds.computeIfAbsent(way, unused -> new ArrayList<>()).add(elapsed);
  }

  void addAll(Timings others) {
    seconds.putAll(others.seconds);
  }

  /**
   * Prints lines for the harness. The first third of a way's runs was the warm-up; each equal part
   * of the rest is one turn, and gives its median.
   */
  void print(String work) {
    seconds.forEach(
        (way, all) -> {
          List<Double> warm = all.subList(all.size() / 3, all.size());
          int runs = warm.size() / TURNS;
          for (int turn = 0; turn < TURNS; turn++) {
            List<Double> part =
                warm.stream().skip((long) turn * runs).limit(runs).sorted().toList();
            System.out.println(way + " " + work + "\t" + part.get(runs / 2));
          }
        });
  }
}
