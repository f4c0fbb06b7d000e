package org.narrowcast.io;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.narrowcast.DataType;

/** Views that show other writers' layouts as row-major planes, with the low nibble first. */
final class Rearranged {
  /** Every e2m1 value is an e4m3 value too, and whole bytes are easier to move. */
  private static final byte[] E2M1_AS_E4M3 = new byte[16];

  private static final int TILE_ROWS = 128;
  private static final int TILE_COLUMNS = 4;

  static {
    for (int code = 0; code < E2M1_AS_E4M3.length; code++) {
      double value = DataType.FLOAT4_E2M1FN.decode(code);
      E2M1_AS_E4M3[code] = (byte) DataType.FLOAT8_E4M3FN.encode(value);
    }
  }

  /** Puts a run of one row's bytes. */
  private interface Rows {
    void read(long row, long column, int count, ByteBuffer target) throws IOException;
  }

  private Rearranged() {}

  /** For 4-bit codes whose first is in the high half of each byte. */
  static Plane highNibbleFirst(Plane codes) {
    return new Plane(
        codes.type(),
        (offset, target) -> {
          int start = target.position();
          codes.bytes().read(offset, target);
          for (int i = start; i < target.position(); i++) {
            int pair = Byte.toUnsignedInt(target.get(i));
            target.put(i, (byte) (pair << 4 | pair >>> 4));
          }
        });
  }

  /** For e2m1 codes where a byte holds one column of two rows, the even row in its low half. */
  static Plane pairedRows(Plane codes, long columns) {
    return new Plane(
        DataType.FLOAT8_E4M3FN,
        byRows(
            columns,
            (row, column, count, target) -> {
              int shift = row % 2 == 0 ? 0 : 4;
              for (byte pair : codes.bytes().read(row / 2 * columns + column, count)) {
                target.put(E2M1_AS_E4M3[(pair >> shift) & 0xF]);
              }
            }));
  }

  /** Returns the shape in which {@link #untiled} scales are stored. */
  static long[] tiledShape(long rows, long columns) {
    return new long[] {roundUp(rows, TILE_ROWS), roundUp(columns, TILE_COLUMNS)};
  }

  /**
   * For one-byte scales in the order that NVIDIA's tensor cores read: tiles of 128 rows and 4
   * columns, each stored as 32 lines that hold the rows r, r + 32, r + 64 and r + 96.
   */
  static Plane untiled(Plane scales, long columns) {
    int bandBytes = Math.toIntExact(TILE_ROWS * roundUp(columns, TILE_COLUMNS));
    return new Plane(
        scales.type(),
        (offset, target) -> {
          for (long at = offset; target.hasRemaining(); ) {
            long band = at / columns / TILE_ROWS;
            byte[] tiles = scales.bytes().read(band * bandBytes, bandBytes);
            for (long end = (band + 1) * TILE_ROWS * columns;
                at < end && target.hasRemaining();
                at++) {
              int row = (int) (at / columns % TILE_ROWS);
              int column = (int) (at % columns);
              target.put(tiles[column / 4 * 512 + row % 32 * 16 + row / 32 * 4 + column % 4]);
            }
          }
        });
  }

  /**
   * Transposes each matrix of a stack of bytes or of e2m1 codes. A read visits every stored row of
   * its matrix, so it should cover many of the new rows.
   */
  static Plane transposed(Plane stack, long rows, long columns) {
    boolean packed = stack.type() == DataType.FLOAT4_E2M1FN;
    return new Plane(
        packed ? DataType.FLOAT8_E4M3FN : stack.type(),
        (offset, target) -> {
          for (long at = offset; target.hasRemaining(); ) {
            long start = at / (rows * columns) * rows * columns;
            long from = at - start;
            int count = (int) Math.min(target.remaining(), rows * columns - from);
            long first = from / rows;
            int width = (int) ((from + count - 1) / rows - first + 1);
            int place = target.position();
            for (long row = 0; row < rows; row++) {
              long element = start + row * columns + first;
              byte[] run =
                  packed ? widened(stack, element, width) : stack.bytes().read(element, width);
              for (int i = 0; i < width; i++) {
                long index = (first + i) * rows + row - from;
                if (index >= 0 && index < count) {
                  target.put(place + (int) index, run[i]);
                }
              }
            }
            target.position(place + count);
            at += count;
          }
        });
  }

  private static byte[] widened(Plane codes, long first, int count) throws IOException {
    int skipped = (int) (first % 2);
    byte[] pairs = codes.bytes().read(first / 2, (skipped + count + 1) / 2);
    byte[] wide = new byte[count];
    for (int i = 0; i < count; i++) {
      int at = skipped + i;
      wide[i] = E2M1_AS_E4M3[(pairs[at / 2] >> (at % 2 * 4)) & 0xF];
    }
    return wide;
  }

  /** Returns float32 scales: each block's own, times or over the one of the whole tensor. */
  static Plane underOuterScale(Plane scales, float outer, boolean divides) {
    return new Plane(
        DataType.FLOAT32,
        (offset, target) -> {
          target.order(ByteOrder.LITTLE_ENDIAN);
          long count = target.remaining() / Float.BYTES;
          for (float scale : scales.readFloats(offset / Float.BYTES, count)) {
            target.putFloat(divides ? scale / outer : scale * outer);
          }
        });
  }

  private static ByteSource byRows(long columns, Rows rows) {
    return (offset, target) -> {
      for (long at = offset; target.hasRemaining(); ) {
        int count = (int) Math.min(target.remaining(), columns - at % columns);
        rows.read(at / columns, at % columns, count, target);
        at += count;
      }
    };
  }

  private static long roundUp(long count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
  }
}
