package org.narrowcast.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;
import static org.narrowcast.io.Samples.SIX;
import static org.narrowcast.io.Samples.bytes;
import static org.narrowcast.io.Samples.floats;
import static org.narrowcast.io.Samples.header;
import static org.narrowcast.io.Samples.join;
import static org.narrowcast.io.Samples.npy;
import static org.narrowcast.io.Samples.safetensors;
import static org.narrowcast.io.Samples.tensor;
import static org.narrowcast.io.Samples.zip;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class BadFilesTest {
  /** For a long run by hand: {@code -Dnarrowcast.mutations=1000000}. */
  private static final int MUTATIONS = Integer.getInteger("narrowcast.mutations", 2000);

  private static final String ST = "x.safetensors";
  private static final String X = tensor("x", "F32", "2", 0, 8);
  private static final byte[] EIGHT = new byte[8];
  private static final int ZIP_CRC = 16;
  private static final int ZIP_SIZE = 24;
  private static final List<String> TOKENS =
      List.of(
          "0",
          "1",
          "-1",
          "9223372036854775807",
          "4294967296",
          "1e99",
          "[",
          "]",
          "{",
          "}",
          ",",
          "\"",
          "'",
          "null",
          "\\ud800",
          "../",
          " ");

  @TempDir Path folder;

  static Stream<Arguments> badFiles() throws IOException {
    byte[] array = npy("<f4", "6,", floats(SIX));
    return Stream.of(
        arguments(ST, new byte[0], "truncated"),
        arguments(ST, Arrays.copyOf(safetensors(header(X), EIGHT), 20), "truncated"),
        arguments(ST, safetensors(header(X), new byte[7]), "runs past the end"),
        arguments(ST, safetensors(header(X), new byte[9]), "last 1 bytes"),
        arguments(ST, safetensors(header(X, tensor("y", "F32", "1", 4, 8)), EIGHT), "overlap"),
        arguments(ST, safetensors(header(tensor("x", "F32", "1", 4, 8)), EIGHT), "in no tensor"),
        arguments(
            ST, safetensors(header(tensor("x", "F32", "1", 8, 4)), EIGHT), "impossible offsets"),
        arguments(ST, safetensors(header(tensor("x", "F32", "3", 0, 8)), EIGHT), "needs 12 bytes"),
        arguments(
            ST, safetensors(header(tensor("x", "U8", "4294967296,4294967296", 0, 0))), "overflows"),
        arguments(
            ST, safetensors(header(tensor("x", "U8", "18446744073709551616", 0, 0))), "overflows"),
        arguments(ST, safetensors(header(tensor("x", "F32", "-1,-2", 0, 8)), EIGHT), "negative"),
        arguments(ST, safetensors(header(tensor("x", "F32", "2.0", 0, 8)), EIGHT), "not whole"),
        arguments(
            ST,
            safetensors(header(tensor("x", "U8", "1,".repeat(64) + 8, 0, 8)), EIGHT),
            "more than 64"),
        arguments(ST, safetensors(header(tensor("x", "F4", "15", 0, 8)), EIGHT), "whole bytes"),
        arguments(
            ST, safetensors(header(tensor("x", "F33", "2", 0, 8)), EIGHT), "unknown dtype 'F33'"),
        arguments(ST, safetensors(header(tensor("\\ud800", "F32", "2", 0, 8)), EIGHT), "Unicode"),
        arguments(ST, safetensors(header(X, X), EIGHT), "duplicate name, 'x'"),
        arguments(ST, safetensors("{'x':{'dtype':'F32'}}"), "needs a dtype, a shape"),
        arguments(ST, safetensors("{'__metadata__':{'a':1}}"), "not a JSON string"),
        arguments(ST, safetensors(header(X) + "x", EIGHT), "not valid JSON"),
        arguments(ST, safetensors("{'x':" + "[".repeat(100_000)), "not a JSON object"),
        arguments(ST, safetensors("{'x':{'y':" + "[".repeat(100_000)), "nested"),
        arguments(ST, safetensors("{'x':" + "{'y':".repeat(100_000)), "nested"),
        arguments(ST, join(bytes(5, 0, 0, 0, 0, 0, 0, 0, '{', '"', 0xFF, '"', ':')), "not UTF-8"),
        arguments(ST, bytes(1, 0xE1, 0xF5, 5, 0, 0, 0, 0, '{', '"'), "100 MB"),
        arguments(
            ST,
            safetensors(
                header(
                    "'__metadata__':{'narrowcast.type.x':'float32'}", tensor("x", "U8", "8", 0, 8)),
                EIGHT),
            "disagrees"),
        arguments(
            ST, text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS"),
        arguments(ST, bytes(0x80, 4, 0x95, 5, 0, 0, 0, 0, 0, 0, 0, ']', 0x94, '.'), "pickle"),
        arguments("x.pt", bytes(1, 2, 3), "pickle"),
        arguments("x.bin", zip(Map.of("archive/data.pkl", EIGHT)), "pickle"),
        arguments("x.bin", EIGHT, "--from"),
        arguments("x.json", text("{\"hidden_size\": 8}"), "no weight_map"),
        arguments("x.json", text("{\"metadata\": {\"a\":" + "[".repeat(100_000)), "nested"),
        arguments("x.npy", npy("|O", "1,", EIGHT), "pickle"),
        arguments("x.npy", npy("<U2", "1,", EIGHT), "not a number type"),
        arguments("x.npy", Arrays.copyOf(array, array.length - 1), "truncated"),
        arguments("x.npy", npy("<f4", "99999999999,", EIGHT), "truncated"),
        arguments("x.npy", npy("<f4", "4294967296, 4294967296", EIGHT), "overflows"),
        arguments("x.npy", npy(4, "{}", EIGHT), "version 4"),
        arguments("x.npy", npy(1, "{'descr': [('a', '<f4')], 'shape': (2,)}", EIGHT), "records"),
        arguments("x.npy", npy(1, "{'shape': " + "(".repeat(30_000), EIGHT), "malformed"),
        arguments(
            "x.npy", join(Arrays.copyOf(array, 6), bytes(2, 0, 0xFF, 0xFF, 0xFF, 0xFF)), "limit"),
        arguments("x.npz", Arrays.copyOf(zip(Map.of("a.npy", array)), 60), "truncated"),
        arguments("x.npz", zip(Map.of("a.npy", npy("|O", "1,", EIGHT))), "pickle"),
        arguments("x.npz", zip(Map.of("a.npy", array, "a", array)), "duplicate"),
        arguments(
            "x.npz",
            restate(join(array, new byte[1 << 20]), ZIP_SIZE, array.length),
            "past its stated size"),
        arguments("x.npz", restate(array, ZIP_SIZE, Integer.MAX_VALUE), "cannot hold"),
        arguments("x.npz", restate(array, ZIP_CRC, 1), "checksum"));
  }

  private static byte[] text(String text) {
    return text.getBytes(ISO_8859_1);
  }

  /** Zips one member, and changes a field of its entry in the central directory. */
  private static byte[] restate(byte[] member, int field, int value) throws IOException {
    byte[] archive = zip(Map.of("a.npy", member));
    int entry = new String(archive, ISO_8859_1).lastIndexOf("PK\1\2");
    return ByteBuffer.wrap(archive).order(LITTLE_ENDIAN).putInt(entry + field, value).array();
  }

  @ParameterizedTest(name = "{index}: {0}, {2}")
  @MethodSource("badFiles")
  void aBadFileIsRefusedWithItsNameAndTheCause(String name, byte[] contents, String cause)
      throws IOException {
    Path path = Files.write(folder.resolve(name), contents);
    assertThatThrownBy(() -> readEverything(path))
        .isInstanceOf(IOException.class)
        .hasMessageStartingWith(path + ": ")
        .hasMessageContaining(cause);
  }

  static Stream<Arguments> goodFiles() throws IOException {
    byte[] fortran =
        npy(2, "{'descr': '>f4', 'fortran_order': True, 'shape': (2, 3), }", floats(SIX));
    String scaled =
        header(
            "'__metadata__':{'narrowcast.type.w':'e4m3b15','narrowcast.shape.w':'[2, 4]','narrowcast.scheme.w':'e4m3b15/2'}",
            tensor("w", "U8", "8", 0, 8),
            tensor("w_scale", "F32", "2,2", 8, 24));
    return Stream.of(
        arguments(ST, safetensors(scaled, floats(SIX))),
        arguments("x.npy", fortran),
        arguments("x.npz", zip(Map.of("a.npy", fortran, "b.npy", npy("|b1", "", bytes(1))))),
        arguments(
            "x.json", text("{\"metadata\":{\"n\":[1,{}]},\"weight_map\":{\"x\":\"shard\"}}")));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("goodFiles")
  void aMutatedFileIsReadOrRefusedButNothingElse(String name, byte[] original) throws IOException {
    Files.write(folder.resolve("shard"), safetensors(header(X), EIGHT));
    Path path = Files.write(folder.resolve(name), original);
    readEverything(path);
    int refused = 0;
    for (int seed = 0; seed < MUTATIONS; seed++) {
      Files.delete(path);
      Files.write(path, mutate(original, new Random(seed * 0x9E3779B97F4A7C15L), name.equals(ST)));
      try {
        readEverything(path);
      } catch (BadFileException expected) {
        refused++;
      } catch (IOException | RuntimeException e) {
        throw new AssertionError("mutation " + seed, e);
      }
    }
    assertThat(refused).isBetween(MUTATIONS / 4, MUTATIONS - 1);
  }

  private static byte[] mutate(byte[] original, Random random, boolean mendHeaderLength) {
    StringBuilder bytes = new StringBuilder(new String(original, ISO_8859_1));
    for (int edits = 1 + random.nextInt(3); edits > 0 && bytes.length() > 0; edits--) {
      int at = random.nextInt(bytes.length());
      String token = TOKENS.get(random.nextInt(TOKENS.size()));
      switch (random.nextInt(5)) {
        case 0 -> bytes.setCharAt(at, (char) random.nextInt(256));
        case 1 -> bytes.setCharAt(at, (char) (bytes.charAt(at) ^ (1 << random.nextInt(8))));
        case 2 -> bytes.delete(at, at + 1 + random.nextInt(8));
        case 3 -> bytes.replace(at, at + token.length(), token);
        default -> bytes.replace(at, at + 1, token);
      }
    }
    ByteBuffer mutated = ByteBuffer.wrap(text(bytes.toString())).order(LITTLE_ENDIAN);
    if (mendHeaderLength && random.nextInt(8) > 0) {
      mutated.putLong(0, mutated.getLong(0) + bytes.length() - original.length);
    }
    return mutated.array();
  }

  private static void readEverything(Path path) throws IOException {
    try (TensorFile file = TensorFile.open(path)) {
      for (TensorEntry entry : file.entries()) {
        if (file.scaled(entry.name()).isPresent()) {
          file.readScaled(entry.name()).close();
        } else if (entry.type().isPresent()) {
          file.read(entry.name()).close();
        }
      }
    }
  }
}
