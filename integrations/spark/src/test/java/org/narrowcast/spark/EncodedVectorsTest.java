package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EncodedVectorsTest {
  private static final double[] VALUES = {1, -0.5, 3.5};

  /** These bytes are worked out from the format's description, and lie in users' tables. */
  @ParameterizedTest
  @CsvSource({
    "e4m3, 4e43 01 06 03000000 65346d33666e 38b046",
    "BF16, 4e43 01 08 03000000 62666c6f61743136 803f00bf6040",
    "e4m3/row, 4e43 01 0a 03000000 65346d33666e2f726f77 0000003c 70e87e",
  })
  void versionOneNeverChanges(String encoding, String hex) {
    byte[] stored = withChecksum(hex);

    assertThat(EncodedVectors.encode(VALUES, Encoding.parse(encoding))).isEqualTo(stored);
    assertThat(EncodedVectors.decode(stored)).containsExactly(VALUES);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "int8",
        "int64",
        "e2m1fn",
        "e5m2",
        "float16",
        "float64",
        "float128",
        "e2m3fn",
        "mxfp4",
        "NVFP4",
        "mxfp6-e2m3",
        "mxfp6-e3m2",
        " MXFP8 ",
        "int8/2",
        "e4m3b15/128",
        "e4m3/tensor",
        "e4m3/row",
        "e5m2/128x128"
      })
  void everyKindOfEncodingTakesEveryLength(String encoding) {
    for (int length : new int[] {0, 1, 2, 33, 259}) {
      double[] values = new double[length];
      Arrays.setAll(values, i -> i % 3 == 0 ? 4 : -4);

      double[] decoded =
          EncodedVectors.decode(EncodedVectors.encode(values, Encoding.parse(encoding)));

      assertThat(decoded).containsExactly(values, within(1e-6));
    }
  }

  @Test
  void anyFlippedBitOrLostTailIsNoticed() {
    byte[] good = EncodedVectors.encode(VALUES, Encoding.parse("int8/2"));
    for (int bit = 0; bit < 8 * good.length; bit++) {
      byte[] flipped = good.clone();
      flipped[bit / 8] ^= (byte) (1 << (bit % 8));
      assertDamaged(flipped);
      assertDamaged(Arrays.copyOf(good, bit / 8));
    }
  }

  @Test
  void aValidChecksumDoesNotVouchForTheSizes() {
    assertDamaged(withChecksum("4e43 01 06 ffffff7f 65346d33666e 38"));
    assertDamaged(withChecksum("4e43 01 06 ffffffff 65346d33666e 38"));
    assertDamaged(withChecksum("4e43 01 ff 01000000 65346d33666e 38"));
  }

  @Test
  void aLaterVersionIsNamed() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> EncodedVectors.decode(withChecksum("4e43 02 06 00000000 65346d33666e")))
        .withMessageContaining("version 2");
  }

  @ParameterizedTest
  @ValueSource(strings = {"complex64", "e8m0fnu", "e4m3/0", "fp9"})
  void whatCannotHoldAVectorIsRefusedByName(String encoding) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Encoding.parse(encoding))
        .withMessageContaining(encoding);
  }

  @ParameterizedTest
  @CsvSource({
    "int8, 0.25, int8/row",
    "int8, 200, int8/row",
    "uint8, -1, int8/row",
    "int32, NaN, float64",
    "e4m3, 500, e4m3fn/row",
    "e4m3, 1e-4, e4m3fn/row",
    "e4m3, Infinity, bfloat16",
    "e5m2, 1e5, e5m2/row",
    "e2m1fn, NaN, bfloat16",
    "e2m1fn, 0.1, nvfp4",
    "e3m2fn, 30, mxfp6-e2m3",
    "float16, 70000, bfloat16",
    "float32, 1e39, float64",
    "e4m3/row, 1e39, float64",
    "int8/128, 1e-60, float64",
    "mxfp4, NaN, bfloat16"
  })
  void aValueThatAnEncodingCannotHoldNamesOneThatCan(String encoding, double value, String better) {
    double[] values = {0, value};

    assertThatIllegalArgumentException()
        .isThrownBy(() -> CheckedEncoder.encode(values, Encoding.parse(encoding)))
        .withMessageContainingAll("element 1", String.valueOf(value), "Use '" + better + "'");
    double stored = EncodedVectors.decode(CheckedEncoder.encode(values, Encoding.parse(better)))[1];
    if (Double.isFinite(value)) {
      assertThat(stored).isCloseTo(value, within(Math.abs(value) / 16));
    } else {
      assertThat(Double.valueOf(stored)).isEqualTo(Double.valueOf(value));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "int8, -128, 127",
    "bool, 0, 1",
    "e4m3, 448, 1e-9",
    "e4m3, NaN, 0.01",
    "e5m2, -Infinity, 3",
    "mxfp4, 7.99, 0",
    "int8/row, 0, 0",
    "float128, 1e300, NaN"
  })
  void roundingIsNoReasonToRefuse(String encoding, double first, double second) {
    double[] values = {first, second};

    assertThat(CheckedEncoder.encode(values, Encoding.parse(encoding)))
        .isEqualTo(EncodedVectors.encode(values, Encoding.parse(encoding)));
  }

  private static void assertDamaged(byte[] value) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> EncodedVectors.decode(value))
        .withMessageContaining("damaged");
  }

  private static byte[] withChecksum(String hex) {
    byte[] body = HexFormat.of().parseHex(hex.replace(" ", ""));
    CRC32C crc = new CRC32C();
    crc.update(body);
    ByteBuffer value = ByteBuffer.allocate(body.length + 4).order(ByteOrder.LITTLE_ENDIAN);
    return value.put(body).putInt((int) crc.getValue()).array();
  }
}
