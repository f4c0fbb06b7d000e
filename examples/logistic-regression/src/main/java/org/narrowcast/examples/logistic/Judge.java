package org.narrowcast.examples.logistic;

import java.util.Arrays;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;

/** Computes a model's objective with Spark alone, so that both fits are measured alike. */
final class Judge {
  private Judge() {}

  static double objectiveOf(LinearModel model, Dataset<Row> examples, double regParam) {
    double loss =
        examples
            .select("label", "features")
            .javaRDD()
            .mapToDouble(row -> LinearModel.logLoss(model.margin(row.getAs(1)), row.getDouble(0)))
            .mean();
    Vector deviations = examples.select(Summarizer.std(functions.col("features"))).first().getAs(0);
    double[] scaled = deviations.toArray();
    Arrays.setAll(scaled, j -> scaled[j] * model.coefficients().apply(j));
    return loss + regParam / 2 * Arrays.stream(scaled).map(value -> value * value).sum();
  }
}
