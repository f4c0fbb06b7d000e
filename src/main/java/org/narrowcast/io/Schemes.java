package org.narrowcast.io;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;

/** Works out a scaled tensor's scheme. Other writers record it nowhere but in the two shapes. */
final class Schemes {
  private static final long MX_BLOCK = 32;
  private static final long USUAL_BLOCK = 128;
  private static final long UNKNOWN = -1;

  private Schemes() {}

  /** Returns null if the two do not fit any one scheme. */
  static @Nullable Quantization of(TensorEntry codes, TensorEntry scales) {
    DataType scaleType = scales.type().orElse(DataType.BOOL);
    if (scaleType != DataType.UINT8 && scaleType.kind() != DataType.Kind.REAL) {
      return null;
    }
    Quantization recorded = fitting(codes.scheme(), codes, scales);
    if (recorded != null) {
      return recorded;
    }
    if (codes.bits() == 4) {
      return fitting("mxfp4", codes, scales);
    }
    String blocks = blocks(codes, scales);
    return blocks == null ? null : fitting(codes.typeName() + "/" + blocks, codes, scales);
  }

  private static @Nullable Quantization fitting(
      @Nullable String name, TensorEntry codes, TensorEntry scales) {
    if (name == null) {
      return null;
    }
    try {
      Quantization scheme = Quantization.parse(name);
      TensorEntry wanted = ScaledEntry.of("", scheme, codes.shape()).scales();
      boolean fits =
          scheme.codeType() == codes.type().orElse(null)
              && wanted.count() == scales.count()
              && (scheme.scaleType() == DataType.FLOAT32 || isMxLayout(scales, wanted));
      return fits ? scheme : null;
    } catch (IllegalArgumentException | UnsupportedOperationException noSuchScheme) {
      return null;
    }
  }

  private static boolean isMxLayout(TensorEntry scales, TensorEntry wanted) {
    DataType type = scales.type().orElse(null);
    return (type == DataType.FLOAT8_E8M0FNU || type == DataType.UINT8)
        && Arrays.equals(scales.shape(), wanted.shape());
  }

  /** What follows the slash in the scheme's name. */
  private static @Nullable String blocks(TensorEntry codes, TensorEntry scales) {
    long[] shape = codes.shape();
    if (scales.count() == 1) {
      return "tensor";
    }
    if (scales.shape().length > shape.length || codes.count() == 0) {
      return null;
    }
    // A scale for each row may lack its last dimension of 1.
    long[] grid = new long[shape.length];
    Arrays.fill(grid, 1);
    System.arraycopy(scales.shape(), 0, grid, 0, scales.shape().length);
    int last = shape.length - 1;
    long columns = side(shape[last], grid[last]);
    long rows = last == 0 ? 1 : rowsInBlock(shape, grid);
    if (rows == UNKNOWN || columns == UNKNOWN) {
      return null;
    }
    if (rows == 1) {
      return grid[last] == 1 ? "row" : Long.toString(columns);
    }
    return rows + "x" + columns;
  }

  /** All dimensions but the last count as rows, so a block must be a run of whole rows. */
  private static long rowsInBlock(long[] shape, long[] grid) {
    int axis = shape.length - 2;
    long rows = 1;
    while (axis > 0 && grid[axis] == 1) {
      rows *= shape[axis--];
    }
    long side = side(shape[axis], grid[axis]);
    boolean regular =
        axis == 0 || (Arrays.equals(shape, 0, axis, grid, 0, axis) && shape[axis] % side == 0);
    return side != UNKNOWN && regular ? rows * side : UNKNOWN;
  }

  /** The side of a block, given how many cover an extent; the last one may be ragged. */
  private static long side(long extent, long blocks) {
    if (blocks < 1 || blocks > extent) {
      return UNKNOWN;
    }
    long even = extent % blocks == 0 ? extent / blocks : UNKNOWN;
    long power = Long.highestOneBit(2 * ((extent + blocks - 1) / blocks) - 1);
    if (blocks == 1 || (extent + power - 1) / power != blocks) {
      return even;
    }
    boolean ambiguous = even != UNKNOWN && even != power;
    return ambiguous && power != USUAL_BLOCK && power != MX_BLOCK ? UNKNOWN : power;
  }
}
