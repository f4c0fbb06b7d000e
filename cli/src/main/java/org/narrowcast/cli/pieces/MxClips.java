package org.narrowcast.cli.pieces;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.narrowcast.DataType;
import org.narrowcast.Rounding;
import org.narrowcast.Tensor;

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

  /**
   * The words that are copied out at once: whole blocks, and few enough to stay in the L1 cache.
   */
  private static final int RUN_WORDS = 2048;

  private static final List<DataType> TYPES =
      List.of(DataType.BFLOAT16, DataType.FLOAT16, DataType.FLOAT32);

  /** For the types of the values and of the codes: m - limit in each lane, by the scale's code. */
  private static final Map<List<DataType>, long[]> ADDENDS = new ConcurrentHashMap<>();

  private MxClips() {}

  /** Whether the values are usual floats in whole blocks, whose scales fit one array. */
  static boolean takes(Tensor values, Tensor scales) {
    return TYPES.contains(values.type())
        && values.count() == BLOCK * scales.count()
        && values.count() <= Integer.MAX_VALUE;
  }

  static long count(Tensor values, DataType codeType, Tensor scales) {
    DataType type = values.type();
    long[] addends =
        ADDENDS.computeIfAbsent(List.of(type, codeType), unused -> addends(type, codeType));
    long signs = inEachLane(1L << (type.bits() - 1), type);
    int blockWords = (int) type.byteSize(BLOCK) / Long.BYTES;
    byte[] codes = scales.toByteArray();
    Tensor all = values.view(DataType.INT64);
    long[] words = new long[0];
    long clipped = 0;
    int block = 0;
    for (long first = 0; first < all.count(); first += words.length) {
      int length = (int) Math.min(RUN_WORDS, all.count() - first);
      words = words.length == length ? words : new long[length];
      all.slice(first, first + length).copyTo(words);
      for (int at = 0; at < length; block++) {
        long addend = addends[Byte.toUnsignedInt(codes[block])];
        for (int end = at + blockWords; at < end; at += 4) {
          // Each word's flags move to a bit of their own, so that four are counted at once.
          clipped +=
              Long.bitCount(
                  above(words[at], addend, signs)
                      | above(words[at + 1], addend, signs) >>> 1
                      | above(words[at + 2], addend, signs) >>> 2
                      | above(words[at + 3], addend, signs) >>> 3);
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
