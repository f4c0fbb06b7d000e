package org.narrowcast.spark;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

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

  private EncodedVectors() {}

  static byte[] encode(double[] values, Encoding encoding) {
    byte[] name = encoding.name().getBytes(US_ASCII);
    long size = HEADER_BYTES + name.length + encoding.byteSize(values.length) + CHECKSUM_BYTES;
    ByteBuffer out = ByteBuffer.allocate(Math.toIntExact(size)).order(LITTLE_ENDIAN);
    out.putShort(MAGIC).put(VERSION).put((byte) name.length).putInt(values.length).put(name);
    encoding.encode(values, out);
    byte[] value = out.array();
    out.putInt(checksum(value));
    return value;
  }

  static double[] decode(byte[] value) {
    ByteBuffer in = ByteBuffer.wrap(value).order(LITTLE_ENDIAN);
    if (value.length < HEADER_BYTES + CHECKSUM_BYTES || in.getShort() != MAGIC) {
      throw refusal(value, "did not come from narrowcast_encode, or is damaged: it has no header");
    }
    int version = Byte.toUnsignedInt(in.get());
    if (version != VERSION) {
      throw refusal(value, "has version " + version + ", so it is damaged or from a later release");
    }
    in.limit(value.length - CHECKSUM_BYTES);
    if (ByteBuffer.wrap(value).order(LITTLE_ENDIAN).getInt(in.limit()) != checksum(value)) {
      throw refusal(value, "is damaged: its checksum does not match");
    }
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
    return encoding.decode(in, count);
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
