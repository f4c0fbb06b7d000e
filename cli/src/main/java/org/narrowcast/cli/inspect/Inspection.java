package org.narrowcast.cli.inspect;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Blocks;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Listing;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** Measures a file's tensors, and tries candidate formats on those that are real floats. */
final class Inspection {
  private final TensorFile file;
  private final List<Subject> subjects = new ArrayList<>();
  private final List<Candidate> candidates = new ArrayList<>();
  private final Octaves magnitudes = new Octaves();
  private final Octaves ignored = new Octaves();

  /** One stored tensor. */
  static final class Subject {
    final TensorEntry entry;
    final List<Trial> trials = new ArrayList<>();

    /** Null if its values cannot be read. */
    @Nullable Source source;

    /** What a reader should know, such as whose scales these are. */
    @Nullable String note;

    /** Whether the candidates and the histogram cover it. */
    boolean isFloatData;

    private Spread spread = Spread.NONE;

    Subject(TensorEntry entry) {
      this.entry = entry;
    }

    String format() {
      return source == null ? entry.typeName() : source.format().toString();
    }

    synchronized Spread spread() {
      return spread;
    }

    synchronized void add(Spread more) {
      spread = spread.plus(more);
    }
  }

  Inspection(TensorFile file, Selection selection, List<Format> formats, CastOptions casts) {
    this.file = file;
    for (TensorEntry entry : file.entries()) {
      if (selection.picks(entry.name())) {
        subjects.add(subjectFor(entry));
      }
    }
    for (Format format : formats) {
      List<Trial> trials = new ArrayList<>();
      for (Subject subject : floatData()) {
        Trial trial = new Trial(Objects.requireNonNull(subject.source), format, casts.cast());
        subject.trials.add(trial);
        trials.add(trial);
      }
      if (!trials.isEmpty()) {
        candidates.add(new Candidate(format, trials));
      }
    }
  }

  private Subject subjectFor(TensorEntry entry) {
    Subject subject = new Subject(entry);
    if (entry.type().isEmpty()) {
      subject.note = "6-bit values are not decoded";
      return subject;
    }
    try {
      Source source = Source.of(file, entry);
      Optional<TensorEntry> codes = Listing.codesOf(file, entry);
      subject.source = source;
      subject.note = codes.map(owner -> "scales " + owner.name()).orElse(null);
      subject.isFloatData = codes.isEmpty() && Kinds.isReal(source.type());
    } catch (IOException unusableScales) {
      // A listing is how one finds out what a file holds, so it goes on.
      subject.note = unusableScales.getMessage();
    }
    return subject;
  }

  void run(Workers workers) throws IOException {
    List<Workers.Task> surveys = new ArrayList<>();
    List<Workers.Task> trials = new ArrayList<>();
    for (Subject subject : subjects) {
      Source source = subject.source;
      if (source != null) {
        surveys.add(survey(subject, source));
        if (!subject.trials.isEmpty()) {
          trials.add(tryCandidates(subject, source));
        }
      }
    }
    workers.run("Reading", surveys);
    workers.run("Trying formats", trials);
  }

  private Workers.Task survey(Subject subject, Source source) {
    Octaves counted = subject.isFloatData ? magnitudes : ignored;
    return new Workers.Task(
        subject.entry.count(),
        source.grain(),
        (piece, scratch) -> {
          Tensor values = source.values(piece, scratch);
          subject.add(Spread.of(values, counted, scratch));
          for (Trial trial : subject.trials) {
            if (trial.encoder().needsSurvey()) {
              trial.encoder().survey(values, scratch);
            }
          }
        });
  }

  private static Workers.Task tryCandidates(Subject subject, Source source) {
    long grain =
        subject.trials.stream()
            .mapToLong(trial -> trial.encoder().blocks().grain())
            .reduce(source.grain(), Blocks::commonGrain);
    return new Workers.Task(
        subject.entry.count(),
        grain,
        (piece, scratch) -> {
          Tensor values = source.values(piece, scratch);
          for (Trial trial : subject.trials) {
            scratch.temporarily(() -> trial.run(values, piece, scratch));
          }
        });
  }

  TensorFile file() {
    return file;
  }

  List<Subject> subjects() {
    return subjects;
  }

  List<Subject> floatData() {
    return subjects.stream().filter(subject -> subject.isFloatData).toList();
  }

  List<Candidate> candidates() {
    return candidates;
  }

  Octaves magnitudes() {
    return magnitudes;
  }
}
