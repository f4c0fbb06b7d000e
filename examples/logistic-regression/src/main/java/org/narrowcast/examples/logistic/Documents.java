package org.narrowcast.examples.logistic;

import java.util.SortedMap;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Made-up documents, as the sparse counts that {@code HashingTF} gives, with noisy labels. */
final class Documents {
  private static final int WORDS = 60;
  private static final int STOP_WORDS = 16;

  private Documents() {}

  static Dataset<Row> generate(SparkSession spark, int count, int features, int partitions) {
    StructType schema =
        new StructType()
            .add("label", DataTypes.DoubleType)
            .add("features", SQLDataTypes.VectorType());
    return spark.createDataFrame(
        spark.range(0, count, 1, partitions).javaRDD().map(id -> document(id, features)), schema);
  }

  /** Neighbours have opposite weights and the commonest words none, which balances the labels. */
  private static double weightOf(int word) {
    double size = word < STOP_WORDS ? 0 : new SplittableRandom(-word / 2).nextDouble();
    return word % 2 == 0 ? size : -size;
  }

  private static Row document(long id, int features) {
    SplittableRandom random = new SplittableRandom(id);
    SortedMap<Integer, Double> counts = new TreeMap<>();
    double margin = 0;
    for (int k = 0; k < WORDS; k++) {
      // By Zipf's law, word n occurs in proportion to 1 / n.
      int word = (int) Math.pow(features, random.nextDouble());
      counts.merge(word, 1.0, Double::sum);
      margin += weightOf(word);
    }
    return RowFactory.create(
        random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1.0 : 0.0,
        Vectors.sparse(
            features,
            counts.keySet().stream().mapToInt(Integer::intValue).toArray(),
            counts.values().stream().mapToDouble(Double::doubleValue).toArray()));
  }
}
