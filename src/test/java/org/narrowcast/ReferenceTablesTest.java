package org.narrowcast;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.InputStream;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.narrowcast.testing.Codes;
import org.narrowcast.testing.OnEveryDevice;

/**
 * Rebuilds tables that were recorded from MSCCL++ (the b15 types, with their default cast) and from
 * ml_dtypes 0.5.4 (the others, nearest-even and non-finite), and compares their SHA-256.
 *
 * <p>{@code TYPE.values} is each code's float32, and {@code TYPE.from-SOURCE} is one byte for each
 * 16-bit pattern.
 */
class ReferenceTablesTest {
  private interface Converter {
    Codes cast(Codes input, DataType target, Cast cast);
  }

  @Test
  void singleValuesInPlainJavaMatch() throws Exception {
    assertEveryTableMatches(
        (input, target, cast) ->
            Codes.generate(
                target,
                input.count(),
                i ->
                    BigInteger.valueOf(
                        target.encode(input.type().decode(input.codeAt(i).longValue()), cast))));
  }

  @OnEveryDevice
  void tensorsMatch(Device device) throws Exception {
    assertEveryTableMatches(
        (input, target, cast) -> {
          try (Tensor source = input.on(device);
              Tensor result = source.to(target, cast)) {
            return Codes.of(result);
          }
        });
  }

  private void assertEveryTableMatches(Converter converter) throws Exception {
    Map<String, String> recorded = recordedDigests();
    assertThat(recorded).hasSize(29);
    for (var table : recorded.entrySet()) {
      String[] name = table.getKey().split("\\.(from-)?", -1);
      DataType type = DataType.parse(name[0]);
      byte[] rebuilt =
          name[1].equals("values")
              ? converter.cast(everyCode(type), DataType.FLOAT32, Cast.DEFAULT).bytes()
              : oneCodeInEachByte(
                  converter.cast(everyCode(DataType.parse(name[1])), type, recordedCast(type)));
      assertThat(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(rebuilt)))
          .as(table.getKey())
          .isEqualTo(table.getValue());
    }
  }

  private static Cast recordedCast(DataType type) {
    return type.name().contains("B15") ? Cast.DEFAULT : Cast.of(Overflow.NON_FINITE);
  }

  private static Codes everyCode(DataType type) {
    return Codes.generate(type, 1 << type.bits(), BigInteger::valueOf);
  }

  private static byte[] oneCodeInEachByte(Codes codes) {
    byte[] bytes = new byte[codes.count()];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = codes.codeAt(i).byteValue();
    }
    return bytes;
  }

  private Map<String, String> recordedDigests() throws Exception {
    try (InputStream sums = getClass().getResourceAsStream("reference-tables.sha256")) {
      return new String(sums.readAllBytes(), UTF_8)
          .lines()
          .collect(toMap(line -> line.substring(66), line -> line.substring(0, 64)));
    }
  }
}
