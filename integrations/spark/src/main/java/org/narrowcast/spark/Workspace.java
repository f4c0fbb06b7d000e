package org.narrowcast.spark;

import static java.util.Objects.requireNonNull;

import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.QuantizedTensor;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;

/**
 * A thread's memory outside the heap, where the kernels find one encoded row and a query. The
 * tensors over it are kept from row to row, so a row costs its checksum, a copy and a kernel.
 */
final class Workspace {
  private static final ThreadLocal<Workspace> OF_THREAD = ThreadLocal.withInitial(Workspace::new);
  private static final int MOST_LAYOUTS = 8;

  /** Longer vectors take the plain path, so that a thread keeps no more than about 16 MiB. */
  private static final int MOST_ELEMENTS = 1 << 20;

  /** The tensors over any stored value that has this header. */
  private static final class Layout {
    final byte[] header;
    final int size;
    final int count;
    final Tensor codes;
    final @Nullable QuantizedTensor scaled;

    Layout(byte[] value, EncodedVectors.Header read, Region region) {
      Encoding encoding = read.encoding();
      header = Arrays.copyOf(value, read.bytes());
      size = value.length;
      count = read.count();
      long scalesAt = (long) read.bytes() + encoding.outerScaleBytes();
      long scaleBytes = encoding.scaleBytes(count);
      codes = region.view(scalesAt + scaleBytes, encoding.type().byteSize(count), encoding.type());
      Quantization scheme = encoding.scheme();
      scaled =
          scheme == null
              ? null
              : QuantizedTensor.wrap(
                  scheme,
                  codes,
                  region.view(scalesAt, scaleBytes, scheme.scaleType()),
                  scheme.hasOuterScale()
                      ? region.view(read.bytes(), Float.BYTES, DataType.FLOAT32)
                      : null);
    }

    boolean fits(byte[] value) {
      return value.length == size
          && Arrays.equals(value, 0, header.length, header, 0, header.length);
    }
  }

  /** The query and the decoded row as float32, and the two as the rows of a matrix. */
  private record Floats(Tensor query, Tensor row, Tensor both, FloatBuffer values) {}

  private final Region stored = new Region();
  private final Region decoded = new Region();
  private final Region results = new Region();
  private final Tensor oneResult = results.view(0, Double.BYTES, DataType.FLOAT64);
  private final Tensor twoResults = results.view(0, 2L * Double.BYTES, DataType.FLOAT64);
  private final List<Layout> layouts = new ArrayList<>();
  private @Nullable Layout row;
  private Floats floats = floatsOf(0);
  private float @Nullable [] query;

  static Workspace get() {
    return OF_THREAD.get();
  }

  /**
   * Checks a value and makes it the row. Returns false if it is not for the kernels: if it is wider
   * than float32, empty, very long, or ends inside a byte.
   */
  boolean load(byte[] value) {
    row = layoutOf(value);
    if (row == null) {
      return false;
    }
    stored.bytes().put(0, value);
    if (floats.row().count() != row.count) {
      floats = floatsOf(row.count);
      query = null;
    }
    return true;
  }

  int rowLength() {
    return requireNonNull(row).count;
  }

  /** Takes as many values as the row has. The same array must always hold the same. */
  void setQuery(float[] values) {
    if (values != query) {
      floats.values().put(0, values);
      query = values;
    }
  }

  float[] rowAsFloats() {
    decodeRow();
    float[] values = new float[rowLength()];
    floats.values().get(values.length, values);
    return values;
  }

  double dot() {
    Layout codes = requireNonNull(row);
    if (codes.scaled == null) {
      Tensors.dotRows(codes.codes, floats.query(), oneResult);
    } else {
      Tensors.dotRows(codes.scaled, floats.query(), oneResult);
    }
    return results.bytes().getDouble(0);
  }

  /** Returns the dot product, and leaves {@link #rowSquares}. */
  double dotWithSquares() {
    decodeRow();
    Tensors.dotRows(floats.both(), floats.row(), twoResults);
    return results.bytes().getDouble(0);
  }

  double rowSquares() {
    return results.bytes().getDouble(Double.BYTES);
  }

  /** Subtracts first, since the difference of two norms would cancel for near neighbours. */
  double squaredDistance() {
    decodeRow();
    Tensors.axpy(-1, floats.query(), floats.row(), floats.row());
    Tensors.dotRows(floats.row(), floats.row(), oneResult);
    return results.bytes().getDouble(0);
  }

  private void decodeRow() {
    Layout codes = requireNonNull(row);
    if (codes.scaled == null) {
      floats.row().copyFrom(codes.codes);
    } else {
      codes.scaled.copyTo(floats.row());
    }
  }

  private @Nullable Layout layoutOf(byte[] value) {
    for (Layout known : layouts) {
      if (known.fits(value)) {
        EncodedVectors.requireChecksum(value);
        return known;
      }
    }
    EncodedVectors.Header header = EncodedVectors.check(value);
    int count = header.count();
    if (!header.encoding().isNarrow()
        || count == 0
        || count > MOST_ELEMENTS
        || count % header.encoding().type().packingUnit() != 0) {
      return null;
    }
    if (stored.reserve(value.length) || layouts.size() == MOST_LAYOUTS) {
      layouts.clear();
    }
    Layout layout = new Layout(value, header, stored);
    layouts.add(layout);
    return layout;
  }

  private Floats floatsOf(int count) {
    decoded.reserve(2 * count * Float.BYTES);
    Tensor both = decoded.view(0, 2L * count * Float.BYTES, DataType.FLOAT32);
    return new Floats(
        both.slice(0, count),
        both.slice(count, 2L * count),
        both.reshape(2, count),
        decoded.bytes().asFloatBuffer());
  }
}
