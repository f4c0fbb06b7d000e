import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.narrowcast.Reduction;
import org.narrowcast.spark.SparkCollectives;

/** What a team runs on a laptop: Spark in local mode, with a sum, a collective and SQL. */
final class SparkJob {
  private SparkJob() {}

  public static void main(String[] arguments) {
    try (SparkSession spark =
        SparkSession.builder()
            .master("local[2]")
            .config("spark.sql.extensions", "org.narrowcast.spark.Extensions")
            .getOrCreate()) {
      JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
      JavaRDD<Double> rows = context.parallelize(List.of(1.0, 2.0, 3.0, 4.0), 2);

      double[] sum = SparkCollectives.sumDoubles(rows, 1 << 18, (total, row) -> total[7] += row);
      List<Float> reduced =
          SparkCollectives.mapPartitions(
                  rows,
                  (world, part) -> {
                    float[] total = {0};
                    part.forEachRemaining(row -> total[0] += row.floatValue());
                    world.allReduce(total, Reduction.avg());
                    return List.of(total[0]).iterator();
                  })
              .collect();
      List<Float> decoded =
          spark
              .sql("SELECT narrowcast_decode(narrowcast_encode(array(1.06F, -440F), 'e4m3'))")
              .first()
              .getList(0);
      System.out.println(sum[7] + " " + reduced + " " + List.copyOf(decoded));
    }
    // Spark 3.5 leaves the timer of its barriers running, which would keep this JVM alive.
    System.exit(0);
  }
}
