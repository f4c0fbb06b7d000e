package org.narrowcast.cli.pieces;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.narrowcast.DataType;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;
import org.narrowcast.internal.Call;

/**
 * Counts the values beyond the range of their MX blocks, 64 bits at a time. Widening each to a
 * double takes longer than quantizing it.
 *
 * <p>Without its sign, a float's bits order as its magnitude does. So with m the largest number
 * that a lane holds below its sign bit, magnitude + (m - limit) carries into that bit exactly if
 * the magnitude is above the limit, and never into the next lane.
 */
final class MxClips {
  private static final int BLOCK = 32;
  private static final List<DataType> TYPES =
      List.of(DataType.BFLOAT16, DataType.FLOAT16, DataType.FLOAT32);

  /** For the types of the values and of the codes: m - limit in each lane, by the scale's code. */
  private static final Map<List<DataType>, long[]> ADDENDS = new ConcurrentHashMap<>();

  private MxClips() {}

  /** Whether the values are usual floats in whole blocks, few enough for one buffer. */
  static boolean takes(Tensor values, Tensor scales) {
    return TYPES.contains(values.type())
        && values.count() == BLOCK * scales.count()
        && values.byteSize() <= Integer.MAX_VALUE;
  }

  static long count(Tensor values, DataType codeType, Tensor scales) {
    DataType type = values.type();
    long[] addends =
        ADDENDS.computeIfAbsent(List.of(type, codeType), unused -> addends(type, codeType));
    long signs = inEachLane(1L << (type.bits() - 1), type);
    int blockBytes = (int) type.byteSize(BLOCK);
    long clipped = 0;
    try (Call call = Call.begin()) {
      ByteBuffer words = call.bytes(values, 0, (int) values.byteSize());
      ByteBuffer codes = call.bytes(scales, 0, (int) scales.count());
      words.order(ByteOrder.LITTLE_ENDIAN);
      for (int at = 0, block = 0; block < codes.limit(); block++) {
        long addend = addends[Byte.toUnsignedInt(codes.get(block))];
        for (int end = at + blockBytes; at < end; at += 4 * Long.BYTES) {
          // Each word's flags move to a bit of their own, so that four are counted at once.
          clipped +=
              Long.bitCount(
                  above(words.getLong(at), addend, signs)
                      | above(words.getLong(at + 8), addend, signs) >>> 1
                      | above(words.getLong(at + 16), addend, signs) >>> 2
                      | above(words.getLong(at + 24), addend, signs) >>> 3);
        }
      }
    }
    return clipped;
  }

  private static long above(long word, long addend, long signs) {
    return ((word & ~signs) + addend) & signs;
  }

  /** The last scale is NaN, and its addend of 0 counts nothing. */
  private static long[] addends(DataType type, DataType codeType) {
    long[] addends = new long[256];
    long most = (1L << (type.bits() - 1)) - 1;
    for (int code = 0; code < addends.length - 1; code++) {
      double limit =
          Math.min(codeType.largest() * DataType.FLOAT8_E8M0FNU.decode(code), type.largest());
      addends[code] = inEachLane(most - type.encode(limit, Rounding.TOWARD_ZERO), type);
    }
    return addends;
  }

  private static long inEachLane(long lane, DataType type) {
    return lane * Long.divideUnsigned(-1L, (1L << type.bits()) - 1);
  }
}
