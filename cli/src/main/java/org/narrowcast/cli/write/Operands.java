package org.narrowcast.cli.write;

import java.io.Closeable;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.cli.options.Selection;
import org.narrowcast.cli.pieces.Blocks;
import org.narrowcast.cli.pieces.Kinds;
import org.narrowcast.cli.pieces.Listing;
import org.narrowcast.cli.pieces.Piece;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.pieces.Source;
import org.narrowcast.cli.text.Text;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** The input files of a reduction, with their tensors matched by name. */
final class Operands implements Closeable {
  private final List<TensorFile> files = new ArrayList<>();
  private final List<Group> groups = new ArrayList<>();

  /** One tensor's counterparts, one from each file. */
  record Group(List<Source> sources) {
    Source first() {
      return sources.get(0);
    }

    long grain() {
      return sources.stream().mapToLong(Source::grain).reduce(1, Blocks::commonGrain);
    }

    /** Reads a piece of every source onto the scratch's device. */
    List<Tensor> read(Piece piece, Scratch scratch) throws IOException {
      List<Tensor> pieces = new ArrayList<>();
      for (Source source : sources) {
        pieces.add(scratch.toDevice(source.values(piece, scratch)));
      }
      return pieces;
    }

    /** Refuses a reduction that does not exist, before any work. */
    void check(Reduction reduction, DataType type, Device device) {
      try {
        reduction.check(type, device);
      } catch (UnsupportedOperationException e) {
        throw new UnsupportedOperationException(
            "tensor %s of %s: %s".formatted(first().entry(), first().file().path(), e.getMessage()),
            e);
      }
    }
  }

  private Operands() {}

  /** Opens every input, and names the tensor and the file where they differ. */
  static Operands open(ReductionOptions options, PrintWriter warnings) throws IOException {
    Operands operands = new Operands();
    try {
      for (Path path : options.inputs) {
        operands.files.add(options.input.open(path));
      }
      options.selection.check(operands.first(), warnings);
      operands.match(options.selection);
      return operands;
    } catch (IOException | RuntimeException e) {
      operands.close();
      throw e;
    }
  }

  private void match(Selection selection) throws IOException {
    List<TensorEntry> wanted = picked(first(), selection);
    if (wanted.isEmpty()) {
      throw new IOException(
          first().path() + ": no tensor is picked, so there is nothing to reduce");
    }
    for (TensorFile file : files) {
      for (TensorEntry entry : picked(file, selection)) {
        if (!matchesByPosition(file, selection) && first().find(entry.name()).isEmpty()) {
          throw missing(first(), entry, file);
        }
      }
    }
    for (TensorEntry entry : wanted) {
      List<Source> sources = new ArrayList<>();
      for (TensorFile file : files) {
        TensorEntry counterpart =
            matchesByPosition(file, selection)
                ? picked(file, selection).get(0)
                : file.find(entry.name()).orElseThrow(() -> missing(file, entry, first()));
        sources.add(Source.of(file, counterpart));
        requireAlike(sources.get(0), sources.get(sources.size() - 1));
      }
      groups.add(new Group(sources));
    }
  }

  /** An .npy file's array is named after the file, so its name means nothing. */
  private boolean matchesByPosition(TensorFile file, Selection selection) {
    return (file.format().holdsOneTensor() || first().format().holdsOneTensor())
        && picked(file, selection).size() == 1
        && picked(first(), selection).size() == 1;
  }

  private static List<TensorEntry> picked(TensorFile file, Selection selection) {
    return Listing.tensors(file).stream()
        .filter(entry -> file.format().holdsOneTensor() || selection.picks(entry.name()))
        .toList();
  }

  private static IOException missing(TensorFile file, TensorEntry entry, TensorFile owner) {
    return new IOException(
        file.path() + ": lacks tensor " + entry + ", which " + owner.path() + " has");
  }

  private static void requireAlike(Source first, Source other) throws IOException {
    if (!first.format().equals(other.format())
        || !Arrays.equals(first.entry().shape(), other.entry().shape())) {
      throw new IOException(
          Text.printable(
              "%s: tensor '%s' is %s, but it is %s in %s"
                  .formatted(
                      other.file().path(),
                      other.entry().name(),
                      describe(other),
                      describe(first),
                      first.file().path())));
    }
  }

  private static String describe(Source source) {
    return source.format() + " " + Arrays.toString(source.entry().shape());
  }

  TensorFile first() {
    return files.get(0);
  }

  List<TensorFile> files() {
    return files;
  }

  List<Group> groups() {
    return groups;
  }

  boolean hasFloats() {
    return groups.stream().anyMatch(group -> Kinds.isFloating(group.first().type()));
  }

  @Override
  public void close() throws IOException {
    for (TensorFile file : files) {
      file.close();
    }
  }
}
