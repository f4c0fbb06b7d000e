package org.narrowcast.cli.inspect;

import java.util.DoubleSummaryStatistics;
import org.narrowcast.Cast;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Deviation;
import org.narrowcast.cli.pieces.Encoded;
import org.narrowcast.cli.pieces.Encoder;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Piece;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;

/** What one candidate format does to one tensor. Threads may share it. */
final class Trial {
  private final TensorEntry entry;
  private final Format format;
  private final Format stored;
  private final Encoder encoder;
  private final DoubleSummaryStatistics scaleExponents = new DoubleSummaryStatistics();
  private Deviation deviation = Deviation.NONE;

  Trial(Source source, Format format, Cast cast) {
    this.entry = source.entry();
    this.format = format;
    // As in a conversion, a tensor that the format does not suit stays as it is.
    this.stored = format.suits(entry.shape()) ? format : Format.of(source.type());
    this.encoder = new Encoder(stored, entry.shape(), cast);
  }

  String name() {
    return entry.name();
  }

  long count() {
    return entry.count();
  }

  Format format() {
    return format;
  }

  Encoder encoder() {
    return encoder;
  }

  void run(Tensor values, Piece piece, Scratch scratch) {
    Encoded encoded = encoder.encode(values, piece, scratch);
    Tensor scales = encoded.scales();
    Tensor outer = encoded.outerScale();
    tally(
        Deviation.of(values, encoded, scratch),
        scales == null ? new double[0] : scales.toDoubleArray(),
        outer == null ? 1 : outer.toDoubleArray()[0]);
  }

  private synchronized void tally(Deviation more, double[] scales, double outer) {
    deviation = deviation.plus(more);
    for (double scale : scales) {
      // A block of zeros has the scale 1, which says nothing about the data.
      if (scale * outer > 0 && scale != 1) {
        scaleExponents.accept(Math.log(scale * outer) / Math.log(2));
      }
    }
  }

  synchronized Deviation deviation() {
    return deviation;
  }

  /** The base 2 logarithms of the scales. */
  synchronized DoubleSummaryStatistics scaleExponents() {
    return scaleExponents;
  }

  long byteSize() {
    return stored.isScaled()
        ? ScaledEntry.ofStack(entry.name(), stored.scaling(), entry.shape()).entries().stream()
            .mapToLong(TensorEntry::byteSize)
            .sum()
        : stored.codeType().byteSize(entry.count());
  }
}
