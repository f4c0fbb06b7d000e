package org.narrowcast.benchmarks.spark;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.narrowcast.spark.SqlFunctions;
import scala.Tuple2;
import scala.collection.Seq;

/**
 * Times the manual's search for the ten best rows of a Parquet table, against a UDF on the same
 * vectors as floats. The query is one of the rows, which every search must find.
 */
final class Search {
  private static final int ROWS = 200_000;
  private static final int LENGTH = 768;
  private static final int RUNS = 12;

  private Search() {}

  static void run(SparkSession spark) throws Exception {
    SqlFunctions.register(spark);
    Path folder = Files.createTempDirectory("narrowcast-search");
    try {
      Dataset<Tuple2<Long, float[]>> vectors =
          spark
              .range(0, ROWS, 1, 2)
              .map(
                  (MapFunction<Long, Tuple2<Long, float[]>>) id -> new Tuple2<>(id, vector(id)),
                  Encoders.tuple(Encoders.LONG(), floatArrays()));
      store(vectors.toDF("id", "v"), folder, "floats");
      for (String type : List.of("e4m3", "int8")) {
        store(
            spark.table("floats").selectExpr("id", "narrowcast_encode(v, '" + type + "/row') AS v"),
            folder,
            type);
      }
      measure(spark);
    } finally {
      FileUtils.deleteDirectory(folder.toFile());
    }
  }

  private static void measure(SparkSession spark) throws Exception {
    float[] query = vector(ROWS / 2);
    spark.udf().register("float_dot", (Seq<Float> row) -> dot(row, query), DataTypes.DoubleType);
    Timings timings = new Timings();
    for (int run = 0; run < RUNS; run++) {
      timings.time("udf", () -> search(spark, "float_dot(v)", "floats"));
      timings.time("scan", () -> search(spark, "length(v) - abs(id - " + ROWS / 2 + ")", "e4m3"));
      timings.time("e4m3", () -> search(spark, "narrowcast_dot(v, :query)", "e4m3"));
      timings.time("int8", () -> search(spark, "narrowcast_dot(v, :query)", "int8"));
      timings.time("cosine", () -> search(spark, "narrowcast_cosine(v, :query)", "e4m3"));
      timings.time("distance", () -> search(spark, "-narrowcast_distance(v, :query)", "e4m3"));
    }
    // Each row of the harness takes its own turns of the UDF and of the scan.
    Stream.of("e4m3", "int8", "cosine", "distance").forEach(timings::print);
  }

  private static void search(SparkSession spark, String score, String table) {
    String query =
        "SELECT id, %s AS score FROM %s ORDER BY score DESC LIMIT 10".formatted(score, table);
    long best =
        spark.sql(query, Map.of("query", vector(ROWS / 2))).collectAsList().get(0).getLong(0);
    if (best != ROWS / 2) {
      throw new IllegalStateException("the search of " + table + " found row " + best);
    }
  }

  private static double dot(Seq<Float> row, float[] query) {
    float sum = 0;
    for (int i = 0; i < query.length; i++) {
      sum += row.apply(i) * query[i];
    }
    return sum;
  }

  private static void store(Dataset<Row> rows, Path folder, String name) {
    String path = folder.resolve(name).toString();
    rows.write().parquet(path);
    rows.sparkSession().read().parquet(path).createOrReplaceTempView(name);
  }

  private static Encoder<float[]> floatArrays() {
    return SparkSession.active().implicits().newFloatArrayEncoder();
  }

  private static float[] vector(long id) {
    SplittableRandom random = new SplittableRandom(id);
    float[] values = new float[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
      values[i] = (float) (random.nextGaussian() / Math.sqrt(LENGTH));
    }
    return values;
  }
}
