package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(180)
class SqlFunctionsTest {
  @BeforeAll
  static void register() {
    SqlFunctions.register(Cluster.SESSION);
  }

  @Test
  void arraysOfAnyNumberEncodeDecodeAndMultiply() {
    Row row =
        first(
            """
            SELECT narrowcast_decode(narrowcast_encode(array(1.06F, -500F), 'e4m3')),
                   narrowcast_decode_double(narrowcast_encode(array(0.1D), 'float64')),
                   narrowcast_dot(narrowcast_encode(array(1, 2), 'bf16'), array(0.5, 4.0))
            """);

    assertThat(row.<Float>getList(0)).containsExactly(1f, -448f);
    assertThat(row.<Double>getList(1)).containsExactly(0.1);
    assertThat(row.getDouble(2)).isEqualTo(8.5);
  }

  @Test
  void mlVectorsEncodeWhetherDenseOrSparse() {
    List<Row> vectors =
        List.of(
            RowFactory.create(Vectors.dense(1, 2, 3)),
            RowFactory.create(Vectors.sparse(3, new int[] {1}, new double[] {4})));

    List<Row> decoded =
        Cluster.SESSION
            .createDataFrame(vectors, new StructType().add("v", SQLDataTypes.VectorType()))
            .selectExpr("narrowcast_decode(narrowcast_encode(v, 'e5m2'))")
            .collectAsList();

    assertThat(decoded)
        .extracting(row -> row.<Float>getList(0))
        .containsExactly(List.of(1f, 2f, 3f), List.of(0f, 4f, 0f));
  }

  @Test
  void nullGivesNull() {
    Row row =
        first(
            """
            SELECT narrowcast_encode(NULL, 'e4m3'), narrowcast_encode(array(1F), NULL),
                   narrowcast_decode(NULL), narrowcast_decode_double(NULL),
                   narrowcast_dot(NULL, array(1F)), narrowcast_dot(array(1F), NULL)
            """);

    assertThat(row).isEqualTo(RowFactory.create(new Object[6]));
  }

  @Test
  void aggregatesAreWideAndSkipNulls() {
    // In e4m3 itself, a sum of ones sticks at 16.
    List<Row> groups =
        Cluster.SESSION
            .sql(
                """
                SELECT narrowcast_decode(narrowcast_sum(v)), narrowcast_decode(narrowcast_avg(v))
                FROM (SELECT id < 2000 AS early, IF(id % 2 = 0 AND id < 2000,
                        narrowcast_encode(array(1, id % 4), 'e4m3'), NULL) AS v
                      FROM range(0, 2100, 1, 2))
                GROUP BY early ORDER BY early
                """)
            .collectAsList();

    assertThat(groups.get(0)).isEqualTo(RowFactory.create(null, null));
    assertThat(groups.get(1).<Float>getList(0)).containsExactly(1000f, 1000f);
    assertThat(groups.get(1).<Float>getList(1)).containsExactly(1f, 1f);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "narrowcast_decode(X'0102') | did not come from narrowcast_encode",
        "narrowcast_encode(array(1F, NULL), 'e4m3') | element 1 of a vector is null",
        "narrowcast_encode('1, 2', 'e4m3') | not a String",
        "narrowcast_dot(array(1), array(1, 2)) | vectors of 1 and 2 elements",
        "narrowcast_sum(narrowcast_encode(array_repeat(1, n), 'e4m3')) | cannot be added"
      })
  void aBadValueIsExplained(String expression, String explanation) {
    assertThatThrownBy(() -> first("SELECT " + expression + " FROM VALUES (1), (2) AS t(n)"))
        .rootCause()
        .hasMessageContaining(explanation);
  }

  @Test
  void embeddingsShrinkNearlyFourfoldInParquet(@TempDir File folder) {
    Dataset<Row> floats =
        Cluster.SESSION.sql(
            "SELECT transform(sequence(1, 768), i -> float(randn(1))) AS v FROM range(0, 1000, 1, 1)");
    File wide = new File(folder, "wide");
    File narrow = new File(folder, "narrow");

    floats.write().parquet(wide.toString());
    floats.selectExpr("narrowcast_encode(v, 'e4m3/row') AS v").write().parquet(narrow.toString());

    assertThat((double) sizeOf(wide) / (double) sizeOf(narrow)).isGreaterThan(3.7);
    Row meanSquare =
        first("SELECT avg(narrowcast_dot(v, v)) / 768 FROM parquet.`%s`".formatted(narrow));
    assertThat(meanSquare.getDouble(0)).isBetween(0.98, 1.02);
  }

  private static long sizeOf(File folder) {
    return Arrays.stream(folder.listFiles()).mapToLong(File::length).sum();
  }

  private static Row first(String query) {
    return Cluster.SESSION.sql(query).collectAsList().get(0);
  }
}
