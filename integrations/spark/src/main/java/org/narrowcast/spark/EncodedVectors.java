package org.narrowcast.spark;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/**
 * The stored form of a vector. It lies in users' tables, so version 1 never changes:
 *
 * <pre>
 * "NC", version (1 byte), name's length (1), count (4), name, scales, codes, CRC-32C of all that (4)
 * </pre>
 */
final class EncodedVectors {
  private static final short MAGIC = 'N' | ('C' << 8);
  private static final byte VERSION = 1;
  private static final int HEADER_BYTES = 8;
  private static final int CHECKSUM_BYTES = 4;

  /** What precedes the scales and the codes, and how many bytes that takes. */
  record Header(Encoding encoding, int count, int bytes) {}

  private EncodedVectors() {}

  static byte[] encode(double[] values, Encoding encoding) {
    byte[] name = encoding.name().getBytes(US_ASCII);
    long size = HEADER_BYTES + name.length + encoding.byteSize(values.length) + CHECKSUM_BYTES;
    ByteBuffer out = ByteBuffer.allocate(Math.toIntExact(size)).order(LITTLE_ENDIAN);
    out.putShort(MAGIC).put(VERSION).put((byte) name.length).putInt(values.length).put(name);
    try (Tensor wide = Tensor.of(values)) {
      encoding.encode(wide, Cast.DEFAULT, out);
    }
    byte[] value = out.array();
    out.putInt(checksum(value));
    return value;
  }

  static double[] decode(byte[] value) {
    Header header = check(value);
    ByteBuffer body = ByteBuffer.wrap(value).position(header.bytes());
    try (Tensor wide = header.encoding().decode(body, header.count(), DataType.FLOAT64)) {
      return wide.toDoubleArray();
    }
  }

  /** Returns what a value holds, or throws if it is damaged. */
  static Header check(byte[] value) {
    ByteBuffer in = ByteBuffer.wrap(value).order(LITTLE_ENDIAN);
    if (value.length < HEADER_BYTES + CHECKSUM_BYTES || in.getShort() != MAGIC) {
      throw refusal(value, "did not come from narrowcast_encode, or is damaged: it has no header");
    }
    int version = Byte.toUnsignedInt(in.get());
    if (version != VERSION) {
      throw refusal(value, "has version " + version + ", so it is damaged or from a later release");
    }
    in.limit(value.length - CHECKSUM_BYTES);
    requireChecksum(value);
    byte[] name = new byte[Byte.toUnsignedInt(in.get())];
    int count = in.getInt();
    if (name.length > in.remaining()) {
      throw refusal(value, "is damaged: it ends inside the name of its encoding");
    }
    in.get(name);
    Encoding encoding = Encoding.parse(new String(name, US_ASCII));
    if (count < 0 || encoding.byteSize(count) != in.remaining()) {
      throw refusal(value, "is damaged: it cannot hold " + count + " of " + encoding.name());
    }
    return new Header(encoding, count, in.position());
  }

  static void requireChecksum(byte[] value) {
    int stored = ByteBuffer.wrap(value).order(LITTLE_ENDIAN).getInt(value.length - CHECKSUM_BYTES);
    if (stored != checksum(value)) {
      throw refusal(value, "is damaged: its checksum does not match");
    }
  }

  private static int checksum(byte[] value) {
    CRC32C crc = new CRC32C();
    crc.update(value, 0, value.length - CHECKSUM_BYTES);
    return (int) crc.getValue();
  }

  private static IllegalArgumentException refusal(byte[] value, String why) {
    return new IllegalArgumentException("a binary value of " + value.length + " bytes " + why);
  }
}
