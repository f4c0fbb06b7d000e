package org.narrowcast.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(180)
class SqlFunctionsTest {
  @Test
  void arraysOfAnyNumberEncodeDecodeAndMultiply() {
    Row row =
        first(
            """
            SELECT narrowcast_decode(narrowcast_encode(array(1.06F, -440F), 'e4m3')),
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

  @Test
  void aggregatesTakePlainArraysAndWorkOverWindows() {
    Row row =
        first(
            """
            SELECT narrowcast_decode(narrowcast_avg(array(id, 0.5))),
                   narrowcast_decode(narrowcast_sum(DISTINCT array(id % 2)))
            FROM range(0, 10, 1, 2)
            """);
    Row running =
        first(
            """
            SELECT narrowcast_decode(narrowcast_sum(array(id)) OVER (ORDER BY id))
            FROM range(4) ORDER BY id DESC
            """);

    assertThat(row.<Float>getList(0)).containsExactly(4.5f, 0.5f);
    assertThat(row.<Float>getList(1)).containsExactly(1f);
    assertThat(running.<Float>getList(0)).containsExactly(6f);
  }

  @ParameterizedTest
  @CsvSource({"true, CODEGEN_ONLY", "false, CODEGEN_ONLY", "false, NO_CODEGEN"})
  void aSearchFindsTheNearestRowsWithOrWithoutGeneratedCode(boolean wholeStage, String mode) {
    SparkSession session = Cluster.SESSION.newSession();
    session.conf().set("spark.sql.codegen.wholeStage", wholeStage);
    session.conf().set("spark.sql.codegen.fallback", false);
    session.conf().set("spark.sql.codegen.factoryMode", mode);

    List<Row> found =
        session
            .sql(
                """
                SELECT narrowcast_cosine(array(0.0, 2.0), v) AS score, narrowcast_dot(v, array(1, 2)),
                       narrowcast_distance(v, (SELECT array(max(id), 0) FROM range(4))),
                       narrowcast_decode(v)[0]
                FROM (SELECT narrowcast_encode(IF(id = 3, NULL, array(3 * sign(id), 4 * (id % 2))),
                                               IF(id = 1, 'bf16', 'mxfp8')) AS v FROM range(0, 4, 1, 1))
                ORDER BY score DESC, 2 DESC LIMIT 4
                """)
            .collectAsList();

    assertThat(found)
        .containsExactly(
            RowFactory.create(0.8, 11.0, 4.0, 3f),
            RowFactory.create(0.0, 3.0, 0.0, 3f),
            RowFactory.create(null, 0.0, 3.0, 0f),
            RowFactory.create(null, null, null, null));
  }

  @Test
  void aPermanentViewUsesTheFunctionsInAnotherSession() {
    Cluster.SESSION
        .newSession()
        .sql(
            "CREATE VIEW lengths AS SELECT narrowcast_distance(array(id, 4), array(0, 0)) AS d FROM range(3, 4)");

    assertThat(Cluster.SESSION.newSession().table("lengths").first().getDouble(0)).isEqualTo(5);
  }

  @Test
  void aPlanCanBeWrittenAsJsonForToolsThatTraceLineage() {
    Dataset<Row> query =
        Cluster.SESSION.sql(
            "SELECT narrowcast_sum(narrowcast_encode(array(id), 'bf16')) FROM range(1)");

    assertThat(query.queryExecution().analyzed().toJSON()).contains("SumCall", "EncodeCall");
  }

  @Test
  void aSessionWithoutThemCanRegisterThem() {
    SparkSession session = Cluster.SESSION.newSession();
    session.sessionState().functionRegistry().clear();
    String query = "SELECT narrowcast_dot(NULL, NULL)";
    assertThatThrownBy(() -> session.sql(query)).isInstanceOf(AnalysisException.class);

    SqlFunctions.register(session);
    SqlFunctions.register(session);

    assertThat(session.sql(query).first().isNullAt(0)).isTrue();
    assertThat(session.sql("DESCRIBE FUNCTION narrowcast_dot").collectAsList().toString())
        .contains("narrowcast_dot(vector, vector)");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "narrowcast_encode('1, 2', 'e4m3') | an encoded value, not string",
        "narrowcast_encode(array(1), 8) | named by a string",
        "narrowcast_encode(array(1), 'fp9') | fp9",
        "narrowcast_cosine(array(1), array('a')) | not array<string>",
        "narrowcast_sum(n) | not int",
        "narrowcast_dot(array(1)) | requires 2 parameters"
      })
  void aBadArgumentFailsTheAnalysis(String expression, String explanation) {
    assertThatThrownBy(
            () -> Cluster.SESSION.sql("SELECT " + expression + " FROM VALUES (1) AS t(n)"))
        .isInstanceOf(AnalysisException.class)
        .hasMessageContaining(explanation);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "narrowcast_decode(X'0102') | did not come from narrowcast_encode",
        "narrowcast_encode(array(1F, NULL), 'e4m3') | element 1 of a vector is null",
        "narrowcast_encode(array(n / 10), 'int8') | Use 'int8/row'",
        "narrowcast_encode(array(n), concat('fp', '9')) | fp9",
        "narrowcast_dot(array(1), array(1, 2)) | vectors of 1 and 2 elements",
        "narrowcast_cosine(array(1), narrowcast_encode(array(n, 2), 'e4m3')) | of 1 and 2 elements",
        "narrowcast_sum(narrowcast_encode(array_repeat(1, n), 'e4m3')) | cannot be added"
      })
  void aBadValueIsExplained(String expression, String explanation) {
    assertThatThrownBy(() -> first("SELECT " + expression + " FROM VALUES (1), (2) AS t(n)"))
        .hasStackTraceContaining(explanation);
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
