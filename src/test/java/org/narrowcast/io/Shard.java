package org.narrowcast.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;

/** A safetensors file of random codes, and what each stands for, with no code of the library. */
final class Shard {
  private static final float[] E2M1 = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};

  private final Random random = new Random(16);
  private final List<String> members = new ArrayList<>();
  private final List<byte[]> data = new ArrayList<>();
  private final Map<String, byte[]> bytes = new HashMap<>();
  private final Map<String, float[]> values = new HashMap<>();
  private long end;

  /** Takes lines such as {@code m.weight F8_E4M3 4x64}, parted by semicolons. */
  static Shard of(String tensors) {
    Shard shard = new Shard();
    for (String line : tensors.split(";", -1)) {
      String[] words = line.strip().split(" +", -1);
      shard.add(words[0], words[1], words.length > 2 ? words[2] : "");
    }
    return shard;
  }

  static long[] shape(String text) {
    return Arrays.stream(text.split("x", -1))
        .filter(side -> !side.isEmpty())
        .mapToLong(Long::parseLong)
        .toArray();
  }

  /** {@code E8M0_AS_U8} is a U8 whose bytes are ordinary scales. */
  private void add(String name, String dtype, String shape) {
    int count = (int) Arrays.stream(shape(shape)).reduce(1, Math::multiplyExact);
    float[] meaning = new float[count];
    List<byte[]> elements = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      int code = random.nextInt(256);
      switch (dtype) {
        case "F32", "I32" -> {
          meaning[i] = random.nextFloat() + 0.01f;
          elements.add(Samples.floats(meaning[i]));
        }
        case "BF16" -> {
          meaning[i] = Float.intBitsToFloat((0x3C00 | code) << 16);
          elements.add(Samples.bytes(code, 0x3C));
        }
        case "F8_E8M0", "E8M0_AS_U8" -> {
          meaning[i] = Math.scalb(1f, code % 16 - 10);
          elements.add(Samples.bytes(code % 16 + 117));
        }
        case "I8" -> {
          meaning[i] = (byte) code;
          elements.add(Samples.bytes(code));
        }
        default -> {
          int finite = code % 128 == 127 ? code - 1 : code;
          meaning[i] = e4m3(finite);
          elements.add(Samples.bytes(finite));
        }
      }
    }
    values.put(name, meaning);
    put(name, dtype.replace("E8M0_AS_", ""), shape, Samples.join(elements.toArray(byte[][]::new)));
  }

  private static float e4m3(int code) {
    int exponent = code / 8 % 16;
    float fraction = code % 8 / 8f;
    float size = exponent == 0 ? fraction / 64 : Math.scalb(1 + fraction, exponent - 7);
    return code < 128 ? size : -size;
  }

  private void put(String name, String dtype, String shape, byte[] contents) {
    members.add(Samples.tensor(name, dtype, shape.replace('x', ','), end, end + contents.length));
    data.add(contents);
    bytes.put(name, contents);
    end += contents.length;
  }

  /** Adds a tensor of text, whose single quotes become double ones. */
  Shard text(String name, String json) {
    byte[] contents = json.replace('\'', '"').getBytes(UTF_8);
    put(name, "U8", Integer.toString(contents.length), contents);
    return this;
  }

  Shard metadata(String key, String json) {
    members.add("'__metadata__':{'%s':'%s'}".formatted(key, json.replace("'", "\\\"")));
    return this;
  }

  /** The value of an element; a byte of U8 counts as e4m3. */
  float at(String name, int index) {
    return Objects.requireNonNull(values.get(name))[index];
  }

  /** The e2m1 value of a nibble, where the even ones are the low halves of the bytes. */
  float nibble(String name, int index) {
    int code = (Objects.requireNonNull(bytes.get(name))[index / 2] >> (index % 2 * 4)) & 15;
    return code < 8 ? E2M1[code] : -E2M1[code - 8];
  }

  Path save(Path path) throws IOException {
    return Files.write(
        path,
        Samples.safetensors(
            Samples.header(members.toArray(String[]::new)), data.toArray(byte[][]::new)));
  }
}
