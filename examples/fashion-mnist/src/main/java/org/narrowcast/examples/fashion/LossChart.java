package org.narrowcast.examples.fashion;

import static java.util.Locale.ROOT;

import com.google.errorprone.annotations.FormatMethod;
import java.util.Arrays;
import java.util.List;

/** Draws each wire's loss curve and, beside them, the bytes that it sent, as SVG. */
final class LossChart {
  private static final List<String> COLORS = List.of("#c4c4c4", "#0072b2", "#d55e00", "#009e73");
  private static final List<String> DASHES = List.of("none", "10 20", "0 10 10 10", "0 20 10 0");
  private static final int TOP = 50;
  private static final int BOTTOM = 290;
  private static final int LEFT = 55;
  private static final int RIGHT = 440;
  private static final int BARS_LEFT = 580;
  private static final int LONGEST_BAR = 160;
  private static final double TICK = 0.1;

  private final StringBuilder svg = new StringBuilder();
  private final int epochs;
  private final int lowestTick;
  private final int highestTick;

  private LossChart(List<WireResult> results) {
    var losses =
        results.stream()
            .flatMapToDouble(result -> Arrays.stream(result.losses()))
            .filter(Double::isFinite)
            .summaryStatistics();
    epochs = results.get(0).losses().length;
    lowestTick = (int) (losses.getMin() / TICK);
    highestTick = (int) (losses.getMax() / TICK) + 1;
  }

  static String of(List<WireResult> results) {
    LossChart chart = new LossChart(results);
    chart.drawAxes();
    double most = results.stream().mapToDouble(WireResult::megabytesSent).max().orElseThrow();
    for (int i = 0; i < results.size(); i++) {
      chart.drawCurve(i, results.get(i));
      chart.drawBar(i, results.get(i), most, (BOTTOM - TOP) / (double) results.size());
    }
    return """
    <svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 340" width="800" height="340"
        font-family="sans-serif" font-size="13">
    <title>Training loss and bytes sent, for each wire</title>
    <rect width="800" height="340" fill="white"/>
    %s</svg>
    """
        .formatted(chart.svg);
  }

  private void drawAxes() {
    add("<text x='%d' y='28' font-weight='bold'>Training loss, mean of the seeds</text>", LEFT);
    add("<text x='%d' y='28' font-weight='bold'>MB sent by a rank in a run</text>", BARS_LEFT);
    for (int tick = lowestTick; tick <= highestTick; tick++) {
      double y = y(tick * TICK);
      add("<path d='M%d %.1fH%d' stroke='#e3e3e3'/>", LEFT, y, RIGHT);
      add("<text x='%d' y='%.1f' text-anchor='end'>%.1f</text>", LEFT - 8, y + 4, tick * TICK);
    }
    for (int epoch = 0; epoch < epochs; epoch += 1 + epochs / 12) {
      add("<text x='%.1f' y='%d' text-anchor='middle'>%d</text>", x(epoch), BOTTOM + 18, epoch + 1);
    }
    add("<text x='%d' y='%d' text-anchor='middle'>epoch</text>", (LEFT + RIGHT) / 2, BOTTOM + 38);
  }

  /** The curves nearly coincide, so the first is wide and the others' dashes take turns on it. */
  private void drawCurve(int index, WireResult result) {
    StringBuilder points = new StringBuilder();
    double[] losses = result.losses();
    for (int epoch = 0; epoch < epochs; epoch++) {
      points.append(String.format(ROOT, "%.1f,%.1f ", x(epoch), y(losses[epoch])));
    }
    add(
        "<polyline points='%s' fill='none' stroke='%s' stroke-width='%d' stroke-dasharray='%s'/>",
        points, colorOf(index), index == 0 ? 7 : 3, DASHES.get(index % DASHES.size()));
  }

  private void drawBar(int index, WireResult result, double most, double pitch) {
    double top = TOP + pitch * (index + 0.25);
    double baseline = top + pitch / 4 + 4;
    double length = LONGEST_BAR * result.megabytesSent() / most;
    add(
        "<text x='%d' y='%.1f' text-anchor='end'>%s</text>",
        BARS_LEFT - 8, baseline, result.wire());
    add(
        "<rect x='%d' y='%.1f' width='%.1f' height='%.1f' fill='%s'/>",
        BARS_LEFT, top, length, pitch / 2, colorOf(index));
    add(
        "<text x='%.1f' y='%.1f'>%.0f</text>",
        BARS_LEFT + length + 6, baseline, result.megabytesSent());
  }

  private static String colorOf(int index) {
    return COLORS.get(index % COLORS.size());
  }

  private double x(int epoch) {
    return LEFT + (RIGHT - LEFT) * (epoch + 0.5) / epochs;
  }

  private double y(double loss) {
    return BOTTOM - (BOTTOM - TOP) * (loss / TICK - lowestTick) / (highestTick - lowestTick);
  }

  @FormatMethod
  private void add(String element, Object... values) {
    svg.append(String.format(ROOT, element, values)).append('\n');
  }
}
