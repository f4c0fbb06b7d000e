package org.narrowcast.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.narrowcast.Tensor;

/** Builds files byte by byte from the formats' descriptions, with no code of the library. */
final class Samples {
  static final float[] SIX = {0, 0.25f, -0.5f, 1.5f, -2, 3};

  private Samples() {}

  /** The header's single quotes become double ones. */
  static byte[] safetensors(String header, byte[]... data) {
    byte[] text = header.replace('\'', '"').getBytes(UTF_8);
    return join(
        ByteBuffer.allocate(8).order(LITTLE_ENDIAN).putLong(text.length).array(), text, join(data));
  }

  static String tensor(String name, String dtype, String shape, long begin, long end) {
    return "'%s':{'dtype':'%s','shape':[%s],'data_offsets':[%s,%s]}"
        .formatted(name, dtype, shape, begin, end);
  }

  static String header(String... members) {
    return "{" + String.join(",", members) + "}";
  }

  static byte[] npy(String descr, String shape, byte[] data) {
    return npy(
        1,
        "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }".formatted(descr, shape),
        data);
  }

  static byte[] npy(int version, String header, byte[] data) {
    ByteBuffer length = ByteBuffer.allocate(version == 1 ? 2 : 4).order(LITTLE_ENDIAN);
    length.putShort((short) (header.length() + 1));
    return join(
        bytes(0x93, 'N', 'U', 'M', 'P', 'Y', version, 0),
        length.array(),
        (header + "\n").getBytes(ISO_8859_1),
        data);
  }

  static byte[] zip(Map<String, byte[]> members) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
      for (Map.Entry<String, byte[]> member : new TreeMap<>(members).entrySet()) {
        ZipEntry entry = new ZipEntry(member.getKey());
        entry.setTime(0);
        zip.putNextEntry(entry);
        zip.write(member.getValue());
      }
    }
    return bytes.toByteArray();
  }

  static byte[] floats(float... values) {
    return floats(LITTLE_ENDIAN, values);
  }

  static byte[] floats(ByteOrder order, float... values) {
    ByteBuffer buffer = ByteBuffer.allocate(4 * values.length).order(order);
    buffer.asFloatBuffer().put(values);
    return buffer.array();
  }

  static byte[] bytes(int... values) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < values.length; i++) {
      bytes[i] = (byte) values[i];
    }
    return bytes;
  }

  static byte[] join(byte[]... parts) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    Stream.of(parts).forEach(all::writeBytes);
    return all.toByteArray();
  }

  static float[] values(TensorFile file, String name) throws IOException {
    try (Tensor tensor = file.read(name)) {
      return tensor.toFloatArray();
    }
  }

  static List<String> namesIn(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.map(file -> String.valueOf(file.getFileName())).sorted().toList();
    }
  }
}
