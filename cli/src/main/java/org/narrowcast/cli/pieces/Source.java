package org.narrowcast.cli.pieces;

import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Tensor;
import org.narrowcast.io.ScaledEntry;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** The values of one tensor in a file. Scales, where it has them, are applied. */
public final class Source implements Values {
  private final TensorFile file;
  private final TensorEntry entry;
  private final @Nullable ScaledEntry scaled;
  private final Format format;
  private final Blocks blocks;

  private Source(TensorFile file, TensorEntry entry, DataType type, @Nullable ScaledEntry scaled) {
    this.file = file;
    this.entry = entry;
    this.scaled = scaled;
    this.format = scaled != null ? Format.of(scaled.scheme()) : Format.of(type);
    this.blocks = new Blocks(format, entry.shape());
  }

  /** Throws if the tensor's values cannot be read, for its type or for its scales. */
  public static Source of(TensorFile file, TensorEntry entry) throws IOException {
    if (entry.type().isEmpty()) {
      throw new IOException(
          file.path() + ": tensor " + entry + " can only be copied; leave it out with --except");
    }
    return new Source(file, entry, entry.type().get(), file.scaled(entry.name()).orElse(null));
  }

  /** The file that holds the tensor. */
  public TensorFile file() {
    return file;
  }

  /** The tensor, or its codes if it is scaled. */
  public TensorEntry entry() {
    return entry;
  }

  /** How the values are stored. */
  public Format format() {
    return format;
  }

  /** The type that they are read as. */
  public DataType type() {
    return format.valueType();
  }

  @Override
  public long grain() {
    return blocks.grain();
  }

  @Override
  public Sample read(Piece piece, Scratch scratch) throws IOException {
    return Sample.of(values(piece, scratch));
  }

  /** Reads one piece, as a flat tensor in the scratch. */
  public Tensor values(Piece piece, Scratch scratch) throws IOException {
    Tensor codes = scratch.take(format.codeType(), piece.count());
    file.readBytes(entry.name(), codes.type().byteSize(piece.first()), codes);
    if (scaled == null) {
      return codes;
    }
    long[] shape = blocks.shapeOf(piece);
    Quantization scheme = blocks.schemeOfPiece();
    Tensor scales = scratch.take(scheme.scaleType(), scheme.scaleShape(shape));
    file.readScales(scaled, blocks.firstScaleOf(piece), scales);
    return new Encoded(Format.of(scheme), codes.reshape(shape), scales).decode(scratch);
  }
}
