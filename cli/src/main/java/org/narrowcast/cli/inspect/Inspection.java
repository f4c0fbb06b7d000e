package org.narrowcast.cli.inspect;

import static java.util.stream.Collectors.groupingBy;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.CastOptions;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Blocks;
import org.narrowcast.cli.pieces.Format;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.pieces.Workers;
import org.narrowcast.io.LogicalTensor;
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

    /** The format and the shape of its values, which packed codes do not show. */
    String format;

    TensorEntry values;

    /** Null if its values cannot be read. */
    @Nullable Source source;

    /** What a reader should know, such as whose scales these are. */
    @Nullable String note;

    /** Whether the candidates and the histogram cover it. */
    boolean isFloatData;

    private Spread spread = Spread.NONE;

    Subject(TensorEntry entry) {
      this.entry = entry;
      this.values = entry;
      this.format = entry.typeName();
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
    Map<TensorEntry, LogicalTensor> owners = new HashMap<>();
    for (LogicalTensor tensor : file.tensors()) {
      tensor.stored().forEach(part -> owners.putIfAbsent(part, tensor));
    }
    for (TensorEntry entry : file.entries()) {
      if (selection.picks(entry.name())) {
        subjects.add(subjectFor(entry, Objects.requireNonNull(owners.get(entry))));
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

  private Subject subjectFor(TensorEntry entry, LogicalTensor owner) {
    Subject subject = new Subject(entry);
    if (!entry.equals(owner.stored().get(0))) {
      subject.source = Source.asStored(file, entry);
      boolean scales =
          owner.kind() == LogicalTensor.Kind.QUANTIZED && entry.equals(owner.stored().get(1));
      subject.note = (scales ? "scales " : "belongs to ") + owner.name();
    } else {
      try {
        Source source = Source.of(file, owner);
        subject.source = source;
        subject.values = source.entry();
        subject.format = owner.format();
        subject.note = owner.name().equals(entry.name()) ? null : "holds " + owner.name();
        subject.isFloatData =
            owner.kind() != LogicalTensor.Kind.SCALE && Kinds.isReal(source.type());
      } catch (IOException unusableScales) {
        // A listing is how one finds out what a file holds, so it goes on.
        subject.note = unusableScales.getMessage();
      }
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
        subject.trials.stream()
            .collect(groupingBy(trial -> trial.encoder().blocks().period()))
            .forEach((period, alike) -> trials.add(tryCandidates(alike, period, source)));
      }
    }
    workers.run("Reading", surveys);
    workers.run("Trying formats", trials);
  }

  private Workers.Task survey(Subject subject, Source source) {
    Octaves counted = subject.isFloatData ? magnitudes : ignored;
    return new Workers.Task(
        source.entry().count(),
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

  private static Workers.Task tryCandidates(List<Trial> trials, long period, Source source) {
    long grain =
        trials.stream()
            .mapToLong(trial -> trial.encoder().blocks().grain())
            .reduce(source.grain(), Blocks::commonGrain);
    return new Workers.Task(
        source.entry().count(),
        period,
        grain,
        (piece, scratch) -> {
          Tensor values = source.values(piece, scratch);
          for (Trial trial : trials) {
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
