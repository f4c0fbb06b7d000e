package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.HexFormat;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvFileSource;

/** Values that a release encoded lie in users' tables, so these are never changed. */
class StoredVectorsTest {
  @ParameterizedTest
  @CsvFileSource(resources = "stored-0.1.0.csv")
  void everyKindOfEncodingIsStillRead(String encoding, String hex) {
    assertThat(EncodedVectors.decode(HexFormat.of().parseHex(hex)))
        .containsExactly(
            new double[] {6, -3, 1.5, 0, -6}, within(encoding.startsWith("int8") ? 0.03 : 1e-6));
  }
}
