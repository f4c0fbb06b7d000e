package org.narrowcast.cli.inspect;

import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.stream.IntStream;
import javax.xml.stream.XMLStreamException;
import org.narrowcast.DataType;
import org.narrowcast.cli.inspect.Svg.Font;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Loss;
import org.narrowcast.cli.text.Text;

/**
 * Draws the histogram of a file's magnitudes and, on the same logarithmic axis, the range of each
 * candidate format. Positions on that axis are base 2 exponents.
 */
final class Plot {
  private static final int WIDTH = 960;
  private static final int MARGIN = 24;
  private static final int LEFT = 150;
  private static final int RIGHT = 716;
  private static final int TOP = 84;
  private static final int BASELINE = 244;
  private static final int FIRST_ROW = 300;
  private static final int ROW = 28;
  private static final int BAND = 16;
  private static final int[] FIGURE_COLUMNS = {796, 868, 936};

  /** A format's edge widens the axis only if it lies within this many octaves of the data. */
  private static final int NEARBY = 20;

  private static final String INK = "#1f2933";
  private static final String GREY = "#616e7c";
  private static final String GRID = "#e4e7eb";
  private static final String BARS = "#7b8794";
  private static final String NORMAL = "#2166ac";
  private static final String SUBNORMAL = "#92c5de";
  private static final String FLUSHED = "#fde7c4";
  private static final String CLIPPED = "#f7c9c9";

  private static final Font TITLE = new Font(18, INK, "start", "bold");
  private static final Font LABEL = new Font(13, INK, "end", "normal");
  private static final Font NOTE = new Font(12, GREY, "start", "normal");

  private final Inspection inspection;
  private final Octaves magnitudes;
  private final List<Candidate> candidates;
  private final int bottom;
  private double lowest;
  private double highest;

  /** A format's edges at its typical scale, and how far other blocks' scales move them. */
  private record Range(double zero, double normal, double largest, double down, double up) {
    static Range of(Candidate candidate) {
      DataType part = candidate.format().codeType().part();
      DataType type = Kinds.isWiderThanDouble(part) ? DataType.FLOAT64 : part;
      DoubleSummaryStatistics scales = candidate.scaleExponents();
      double typical = scales.getAverage();
      double largest = log2(type.largest());
      // Integers have no exponent, so they lose precision all the way down.
      boolean real = Kinds.isReal(type);
      return new Range(
          typical + (real ? log2(type.smallestPositive()) : 0) - 1,
          typical + (real ? log2(type.smallestNormal()) : largest - 1),
          typical + largest,
          scales.getCount() == 0 ? 0 : scales.getMin() - typical,
          scales.getCount() == 0 ? 0 : scales.getMax() - typical);
    }
  }

  Plot(Inspection inspection) {
    this.inspection = inspection;
    this.magnitudes = inspection.magnitudes();
    this.candidates = inspection.candidates();
    this.bottom = FIRST_ROW + ROW * candidates.size();
    int least = magnitudes.quantile(0.001);
    int most = magnitudes.quantile(1) + 1;
    lowest = least - 2;
    highest = most + 2;
    for (Candidate candidate : candidates) {
      Range range = Range.of(candidate);
      for (double edge : new double[] {range.zero(), range.largest()}) {
        if (edge > least - NEARBY && edge < most + NEARBY) {
          lowest = Math.min(lowest, Math.floor(edge) - 2);
          highest = Math.max(highest, Math.ceil(edge) + 2);
        }
      }
    }
  }

  String svg() {
    String name =
        String.valueOf(inspection.file().path().toAbsolutePath().normalize().getFileName());
    String title = "Which formats fit " + Text.shortened(name, 60) + "?";
    try {
      Svg svg = new Svg(WIDTH, bottom + 52, title);
      svg.text(MARGIN, 34, TITLE, title);
      svg.text(MARGIN, 56, NOTE, subtitle());
      drawAxis(svg);
      drawHistogram(svg);
      drawFigures(svg, FIRST_ROW - 8, NOTE.anchored("end"), "RMS error", "flushed", "clipped");
      for (int i = 0; i < candidates.size(); i++) {
        drawCandidate(svg, candidates.get(i), FIRST_ROW + i * ROW + (ROW - BAND) / 2.0);
      }
      drawLegend(svg);
      return svg.finish();
    } catch (XMLStreamException e) {
      throw new IllegalStateException("cannot draw the plot: " + e.getMessage(), e);
    }
  }

  private String subtitle() {
    Spread all =
        inspection.floatData().stream()
            .map(Inspection.Subject::spread)
            .reduce(Spread.NONE, Spread::plus);
    long notFinite = all.nans() + all.infinities();
    return Text.format(
        "The magnitudes of %s in %s, above the range of each format. Not drawn: %s%s.",
        Text.count(magnitudes.total(), "value"),
        Text.count(inspection.floatData().size(), "tensor"),
        Text.count(all.zeros(), "zero"),
        notFinite == 0 ? "" : ", " + Text.count(notFinite) + " NaN or infinite");
  }

  private void drawAxis(Svg svg) throws XMLStreamException {
    double octavesPerDecade = log2(10);
    int step = (int) Math.ceil((highest - lowest) / octavesPerDecade / 10);
    int first = (int) Math.ceil(lowest / octavesPerDecade / step) * step;
    for (int decade = first; decade * octavesPerDecade <= highest; decade += step) {
      double x = x(decade * octavesPerDecade);
      svg.box(x - 0.5, TOP, x + 0.5, BASELINE + 4, GRID);
      svg.box(x - 0.5, FIRST_ROW, x + 0.5, bottom, GRID);
      String label = Math.abs(decade) <= 3 ? Text.number(Math.pow(10, decade)) : "1e" + decade;
      svg.text(x, BASELINE + 18, NOTE.anchored("middle"), label);
    }
    svg.text((LEFT + RIGHT) / 2.0, BASELINE + 38, NOTE.anchored("middle"), "magnitude (log scale)");
  }

  private void drawHistogram(Svg svg) throws XMLStreamException {
    int[] exponents = IntStream.range((int) lowest, (int) highest).toArray();
    long tallest =
        Math.max(1, IntStream.of(exponents).mapToLong(magnitudes::count).max().orElse(0));
    for (int exponent : exponents) {
      long count = magnitudes.count(exponent);
      // One outlier decides a scale, so it must be seen.
      double height = count == 0 ? 0 : Math.max(2, (BASELINE - TOP) * (double) count / tallest);
      double gap = Math.min(0.5, (x(exponent + 1) - x(exponent)) / 8);
      svg.box(x(exponent) + gap, BASELINE - height, x(exponent + 1) - gap, BASELINE, BARS);
    }
    svg.box(LEFT, BASELINE, RIGHT, BASELINE + 1, GREY);
    svg.box(LEFT, TOP - 0.5, RIGHT, TOP + 0.5, GRID);
    svg.text(LEFT - 10, TOP + 4, NOTE.anchored("end"), Text.count(tallest));
    svg.text(LEFT - 10, BASELINE + 4, NOTE.anchored("end"), "0");
    svg.text(LEFT - 10, (TOP + BASELINE) / 2.0, NOTE.anchored("end"), "values in each");
    svg.text(LEFT - 10, (TOP + BASELINE) / 2.0 + 15, NOTE.anchored("end"), "power of two");
  }

  private void drawCandidate(Svg svg, Candidate candidate, double top) throws XMLStreamException {
    Range range = Range.of(candidate);
    double end = top + BAND;
    svg.text(LEFT - 10, end - 3, LABEL, Text.shortened(candidate.format().toString(), 20));
    if (candidate.format().isScaled()) {
      double middle = top + BAND / 2.0;
      double left = x(range.zero() + range.down());
      double right = x(range.largest() + range.up());
      svg.box(left, middle - 1, right, middle + 1, NORMAL);
    } else {
      svg.box(LEFT, top, x(range.zero()), end, FLUSHED);
      svg.box(x(range.largest()), top, RIGHT, end, CLIPPED);
    }
    svg.box(x(range.zero()), top, x(range.normal()), end, SUBNORMAL);
    svg.box(x(range.normal()), top, x(range.largest()), end, NORMAL);
    Deviation deviation = candidate.deviation();
    Loss loss = deviation.loss();
    drawFigures(
        svg,
        end - 3,
        LABEL,
        Text.percent(deviation.relativeRms()),
        Text.percent(loss.share(loss.flushed())),
        Text.percent(loss.share(loss.clipped())));
  }

  private static void drawFigures(Svg svg, double baseline, Font font, String... figures)
      throws XMLStreamException {
    for (int i = 0; i < figures.length; i++) {
      svg.text(FIGURE_COLUMNS[i], baseline, font, figures[i]);
    }
  }

  private void drawLegend(Svg svg) throws XMLStreamException {
    drawKey(svg, MARGIN, 12, FLUSHED, "flushed to zero");
    drawKey(svg, MARGIN + 136, 12, SUBNORMAL, "fewer digits");
    drawKey(svg, MARGIN + 256, 12, NORMAL, "full precision");
    drawKey(svg, MARGIN + 382, 12, CLIPPED, "clipped");
    if (candidates.stream().anyMatch(candidate -> candidate.format().isScaled())) {
      drawKey(
          svg, MARGIN + 474, 2, NORMAL, "scaled: the bar is a typical block, the line all blocks");
    }
  }

  private void drawKey(Svg svg, double left, double height, String color, String meaning)
      throws XMLStreamException {
    double middle = bottom + 24;
    svg.box(left, middle - height / 2, left + 22, middle + height / 2, color);
    svg.text(left + 28, middle + 4, NOTE, meaning);
  }

  private double x(double exponent) {
    double share = (exponent - lowest) / (highest - lowest);
    return LEFT + (RIGHT - LEFT) * Math.max(0, Math.min(1, share));
  }

  private static double log2(double value) {
    return Math.log(value) / Math.log(2);
  }
}
