package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.narrowcast.io.BadFileException.quote;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The start of a {@code .npy} file: a magic number, a version and a Python dict literal, which is
 * matched and never evaluated. A wrong header throws {@link IllegalArgumentException}.
 *
 * @param length the offset of the data
 */
record NpyHeader(String descr, boolean fortranOrder, List<Long> shape, int length) {
  static final String MAGIC = "\u0093NUMPY";

  private static final int MAX_TEXT_BYTES = 65_535;
  private static final int ALIGNMENT = 64;
  private static final Pattern ITEM =
      Pattern.compile(
          "\\G\\s*+['\"](\\w++)['\"]\\s*+:\\s*+(?:['\"]([^'\"]*+)['\"]|(True|False|\\([^()]*+\\)))\\s*+,?+");
  private static final Pattern RECORDS = Pattern.compile("descr['\"]\\s*+:\\s*+\\[");

  static NpyHeader read(ByteSource bytes, long size) throws IOException {
    requireBytes(size, 12);
    ByteBuffer start = ByteBuffer.wrap(bytes.read(0, 12)).order(ByteOrder.LITTLE_ENDIAN);
    if (!new String(start.array(), ISO_8859_1).startsWith(MAGIC)) {
      throw new IllegalArgumentException("does not start with NumPy's magic number");
    }
    int version = Byte.toUnsignedInt(start.get(6));
    if (version < 1 || version > 3) {
      throw new IllegalArgumentException("has version " + version + "; 1 to 3 can be read");
    }
    int textStart = version == 1 ? 10 : 12;
    long textBytes = version == 1 ? start.getChar(8) : Integer.toUnsignedLong(start.getInt(8));
    if (textBytes > MAX_TEXT_BYTES) {
      throw new IllegalArgumentException(
          "states a header of " + textBytes + " bytes, over the limit of " + MAX_TEXT_BYTES);
    }
    requireBytes(size, textStart + textBytes);
    // Only the names of record fields can need the UTF-8 of version 3.
    String text = new String(bytes.read(textStart, (int) textBytes), ISO_8859_1).strip();
    return parse(text, textStart + (int) textBytes);
  }

  static boolean startsAt(ByteSource bytes, long offset, long size) throws IOException {
    return size - offset >= MAGIC.length()
        && new String(bytes.read(offset, MAGIC.length()), ISO_8859_1).equals(MAGIC);
  }

  private static void requireBytes(long size, long needed) {
    if (size < needed) {
      throw new IllegalArgumentException(
          "is truncated: it has " + size + " bytes, and its header alone needs " + needed);
    }
  }

  private static NpyHeader parse(String text, int length) {
    if (RECORDS.matcher(text).find()) {
      throw new NotNumbersException("holds records, not numbers: " + quote(text));
    }
    Map<String, String> items = new HashMap<>();
    String body = text.startsWith("{") ? text.substring(1) : "";
    int end = 0;
    int count = 0;
    for (Matcher item = ITEM.matcher(body); item.find(); end = item.end(), count++) {
      items.put(item.group(1), item.group(2) != null ? item.group(2) : item.group(3));
    }
    String descr = items.get("descr");
    String order = items.getOrDefault("fortran_order", "");
    String shape = items.getOrDefault("shape", "");
    if (count != 3
        || descr == null
        || !order.matches("True|False")
        || !shape.matches("\\([-\\d,L\\s]*+\\)")
        || !body.substring(end).strip().equals("}")) {
      throw new IllegalArgumentException("has a malformed header: " + quote(text));
    }
    return new NpyHeader(descr, order.equals("True"), parseShape(shape), length);
  }

  /** Python 2 wrote an L after each number. */
  private static List<Long> parseShape(String tuple) {
    try {
      return Arrays.stream(tuple.split("[(),L\\s]+", -1))
          .filter(item -> !item.isEmpty())
          .map(Long::valueOf)
          .toList();
    } catch (NumberFormatException e) {
      throw new IllegalArgumentException("its shape " + quote(tuple) + " overflows", e);
    }
  }

  /** Returns a header of version 1, which any shape of 64 dimensions fits. */
  static ByteBuffer write(String descr, long[] shape) {
    String dimensions =
        Arrays.stream(shape).mapToObj(Long::toString).collect(Collectors.joining(", "));
    String text =
        "{'descr': '%s', 'fortran_order': False, 'shape': (%s%s), }"
            .formatted(descr, dimensions, shape.length == 1 ? "," : "");
    int length = (10 + text.length() + ALIGNMENT) & -ALIGNMENT;
    ByteBuffer header = ByteBuffer.allocate(length).order(ByteOrder.LITTLE_ENDIAN);
    Arrays.fill(header.array(), (byte) ' ');
    header.put((MAGIC + "\1\0").getBytes(ISO_8859_1)).putShort((short) (length - 10));
    return header.put(text.getBytes(ISO_8859_1)).put(length - 1, (byte) '\n').rewind();
  }
}
