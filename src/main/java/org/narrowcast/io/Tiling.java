package org.narrowcast.io;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Quantization;

/**
 * Which values share a scale. The values are a stack of matrices, and each matrix has its own grid
 * of blocks, whose last ones may be ragged. Where blocks run through all the leading dimensions,
 * there is one matrix. A block's side of 0 means all.
 */
record Tiling(long matrices, long rows, long columns, long blockRows, long blockColumns) {
  private static final long UNKNOWN = -1;

  /** Blocks that count rows through all the leading dimensions, as a {@link Quantization}'s do. */
  static Tiling across(long[] shape, long blockRows, long blockColumns) {
    int last = shape.length - 1;
    return new Tiling(1, product(shape, last), last < 0 ? 1 : shape[last], blockRows, blockColumns);
  }

  /** Blocks that start again in each matrix of the last two dimensions. */
  static Tiling within(long[] shape, long blockRows, long blockColumns) {
    int axis = shape.length - 2;
    return axis < 1 || blockRows == 0 || shape[axis] % blockRows == 0
        ? across(shape, blockRows, blockColumns)
        : new Tiling(product(shape, axis), shape[axis], shape[axis + 1], blockRows, blockColumns);
  }

  private static long product(long[] shape, int dimensions) {
    return Arrays.stream(shape).limit(Math.max(0, dimensions)).reduce(1, Math::multiplyExact);
  }

  /** Returns the shape of scales that keep the leading dimensions of {@code shape}. */
  static long[] grid(long[] shape, long blockRows, long blockColumns) {
    long[] grid = shape.clone();
    int last = grid.length - 1;
    if (last >= 0) {
      grid[last] = blocksIn(shape[last], blockColumns);
    }
    if (last >= 1) {
      grid[last - 1] = blocksIn(shape[last - 1], blockRows);
    }
    return grid;
  }

  /**
   * Works out the blocks from the shapes of the values and of their scales.
   *
   * @param usualSide the side that the convention uses, which is taken where the shapes fit both it
   *     and another; 0 if there is none
   * @return null if they fit no blocks, or leave doubt
   */
  static @Nullable Tiling fromShapes(long[] shape, long[] scales, long usualSide) {
    if (product(scales, scales.length) == 1) {
      return across(shape, 0, 0);
    }
    long[] grid = fullGrid(shape, scales);
    if (grid == null || product(shape, shape.length) == 0) {
      return null;
    }
    int last = shape.length - 1;
    long columns = side(shape[last], grid[last], usualSide);
    if (columns == UNKNOWN || last == 0) {
      return columns == UNKNOWN ? null : across(shape, 1, columns);
    }
    // A block that covers whole matrices is a run of whole rows.
    int axis = last - 1;
    long rowsBelow = 1;
    while (axis > 0 && grid[axis] == 1) {
      rowsBelow *= shape[axis--];
    }
    long side = side(shape[axis], grid[axis], usualSide);
    if (side == UNKNOWN || !Arrays.equals(shape, 0, axis, grid, 0, axis)) {
      return null;
    }
    long rows = rowsBelow * side;
    if (axis == last - 1) {
      return within(shape, rows, rows == 1 && grid[last] == 1 ? 0 : columns);
    }
    return axis == 0 || shape[axis] % side == 0
        ? across(shape, rows, rows == 1 && grid[last] == 1 ? 0 : columns)
        : null;
  }

  /** Returns the scales' shape with as many dimensions as the values', or null if it has none. */
  static long @Nullable [] fullGrid(long[] shape, long[] scales) {
    if (scales.length == shape.length) {
      return scales;
    }
    // A matrix's grid may be stored as [down, 1, across, 1], ready to broadcast.
    if (shape.length == 2 && scales.length == 4 && scales[1] == 1 && scales[3] == 1) {
      return new long[] {scales[0], scales[2]};
    }
    if (scales.length > shape.length
        || !Arrays.equals(shape, 0, scales.length, scales, 0, scales.length)) {
      return null;
    }
    long[] grid = Arrays.copyOf(scales, shape.length);
    Arrays.fill(grid, scales.length, grid.length, 1);
    return grid;
  }

  /** The side of a block, given how many cover an extent: an even share, or a power of two. */
  private static long side(long extent, long blocks, long usualSide) {
    if (blocks < 1 || blocks > extent) {
      return UNKNOWN;
    }
    long even = extent % blocks == 0 ? extent / blocks : UNKNOWN;
    long power = Long.highestOneBit(2 * blocksIn(extent, blocks) - 1);
    if (blocks == 1 || blocksIn(extent, power) != blocks) {
      return even;
    }
    return even == UNKNOWN || even == power || power == usualSide ? power : UNKNOWN;
  }

  private static long blocksIn(long extent, long side) {
    return side == 0 ? 1 : (extent + side - 1) / side;
  }

  long blocksDown() {
    return blocksIn(rows, blockRows);
  }

  long blocksAcross() {
    return blocksIn(columns, blockColumns);
  }

  long scaleCount() {
    return matrices * blocksDown() * blocksAcross();
  }

  /** The rows of a whole block. */
  long height() {
    return blockRows == 0 ? rows : Math.min(blockRows, rows);
  }

  /** The columns of a whole block. */
  long width() {
    return blockColumns == 0 ? columns : Math.min(blockColumns, columns);
  }

  /** Returns what follows the slash in a scheme's name. */
  String blockName() {
    if (blockColumns == 0 && blockRows <= 1) {
      return blockRows == 0 ? "tensor" : "row";
    }
    return (blockRows == 1 ? "" : blockRows + "x") + (blockColumns == 0 ? columns : blockColumns);
  }
}
