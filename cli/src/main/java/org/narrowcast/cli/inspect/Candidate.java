package org.narrowcast.cli.inspect;

import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Format;

/** What one format does to all of a file's float tensors, of which there is at least one. */
record Candidate(Format format, List<Trial> trials) {
  /** The least error wins, and then the least size. */
  private static final Comparator<Candidate> MERIT =
      Comparator.comparingDouble((Candidate candidate) -> candidate.deviation().relativeRms())
          .thenComparingLong(Candidate::byteSize);

  /** The best candidate for each width of code, widest first. */
  static Map<Integer, Candidate> bestByBits(List<Candidate> candidates) {
    Map<Integer, Candidate> best = new TreeMap<>(Comparator.reverseOrder());
    for (Candidate candidate : candidates) {
      best.merge(candidate.format.codeType().bits(), candidate, BinaryOperator.minBy(MERIT));
    }
    return best;
  }

  Deviation deviation() {
    return trials.stream().map(Trial::deviation).reduce(Deviation.NONE, Deviation::plus);
  }

  long byteSize() {
    return trials.stream().mapToLong(Trial::byteSize).sum();
  }

  double bitsPerValue() {
    return 8.0 * byteSize() / Math.max(1, trials.stream().mapToLong(Trial::count).sum());
  }

  /** The pooled error follows the largest values, and so can hide a ruined tensor. */
  Trial worst() {
    return trials.stream()
        .max(Comparator.comparingDouble(trial -> trial.deviation().relativeRms()))
        .orElseThrow();
  }

  DoubleSummaryStatistics scaleExponents() {
    DoubleSummaryStatistics all = new DoubleSummaryStatistics();
    trials.forEach(trial -> all.combine(trial.scaleExponents()));
    return all;
  }
}
