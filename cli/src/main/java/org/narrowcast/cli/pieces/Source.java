package org.narrowcast.cli.pieces;

import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;
import org.narrowcast.io.LogicalTensor;
import org.narrowcast.io.TensorEntry;
import org.narrowcast.io.TensorFile;

/** The values of one tensor in a file. Scales, where it has them, are applied. */
public final class Source implements Values {
  private final TensorFile file;

  /** Null where the entry is read as it is stored. */
  private final @Nullable LogicalTensor quantized;

  private final TensorEntry entry;
  private final DataType type;

  private Source(TensorFile file, @Nullable LogicalTensor quantized, TensorEntry entry) {
    this.file = file;
    this.quantized = quantized;
    this.entry = entry;
    this.type = entry.type().orElseThrow();
  }

  /** Throws if the tensor's values cannot be read, for its scales. */
  public static Source of(TensorFile file, LogicalTensor tensor) throws IOException {
    TensorEntry entry = tensor.values();
    return new Source(file, tensor.kind() == LogicalTensor.Kind.QUANTIZED ? tensor : null, entry);
  }

  /** Reads the tensor whose values or codes are {@code stored}. */
  public static Source of(TensorFile file, TensorEntry stored) throws IOException {
    LogicalTensor tensor = file.tensor(stored.name()).orElse(null);
    if (tensor == null) {
      throw new IOException(file.path() + ": tensor " + stored + " is a part of another");
    }
    return of(file, tensor);
  }

  /** Reads an entry with nothing applied to it, such as another tensor's scales. */
  public static Source asStored(TensorFile file, TensorEntry entry) {
    return new Source(file, null, entry);
  }

  /** The file that holds the tensor. */
  public TensorFile file() {
    return file;
  }

  /** The name and the shape of the values. */
  public TensorEntry entry() {
    return entry;
  }

  /** How the values are stored or, if they cannot be written so again, how they are read. */
  public Format format() {
    Format plain = Format.of(type);
    return quantized == null ? plain : quantized.scheme().map(Format::of).orElse(plain);
  }

  /** The type that they are read as. */
  public DataType type() {
    return type;
  }

  @Override
  public long grain() {
    return Blocks.commonGrain(type.packingUnit(), quantized == null ? 1 : quantized.grain());
  }

  @Override
  public Sample read(Piece piece, Scratch scratch) throws IOException {
    return Sample.of(values(piece, scratch));
  }

  /** Reads one piece, as a flat tensor in the scratch. */
  public Tensor values(Piece piece, Scratch scratch) throws IOException {
    if (quantized == null) {
      Tensor values = scratch.take(type, piece.count());
      file.readBytes(entry.name(), type.byteSize(piece.first()), values);
      return values;
    }
    Tensor values = scratch.takeOnDevice(type, piece.count());
    quantized.read(piece.first(), values);
    return scratch.toHost(values);
  }
}
