package org.narrowcast.examples.logistic;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Row;
import org.narrowcast.Reduction;
import org.narrowcast.collective.Communicator;

/**
 * The mean loss of all ranks' examples, plus the penalty. Its point is the coefficients of features
 * that are standardized, as in MLlib, followed by the intercept.
 */
final class LogisticLoss implements Lbfgs.Objective {
  private record Example(double label, SparseVector features) {}

  private final Communicator world;
  private final List<Example> mine = new ArrayList<>();
  private final int features;
  private final double regParam;
  private final double examples;
  private final double[] means;
  private final double[] inverseDeviations;
  private final double[] coefficients;

  LogisticLoss(Communicator world, Iterator<Row> rows, int features, double regParam) {
    this.world = world;
    this.features = features;
    this.regParam = regParam;
    rows.forEachRemaining(
        row -> mine.add(new Example(row.getDouble(0), row.<Vector>getAs(1).toSparse())));
    examples = (double) world.allReduce(mine.size(), Reduction.sum());
    means = new double[features];
    inverseDeviations = new double[features];
    coefficients = new double[features];
    measureFeatures();
  }

  @Override
  public double valueAndGradient(double[] point, double[] gradient) {
    LinearModel model = modelOf(point);
    double loss = 0;
    Arrays.fill(gradient, 0);
    for (Example example : mine) {
      double margin = model.margin(example.features());
      double slope = 1 / (1 + Math.exp(-margin)) - example.label();
      loss += LinearModel.logLoss(margin, example.label());
      int[] indices = example.features().indices();
      double[] values = example.features().values();
      for (int k = 0; k < indices.length; k++) {
        gradient[indices[k]] += slope * values[k];
      }
      gradient[features] += slope;
    }

    world.allReduce(gradient, Reduction.sum());
    loss = world.allReduce(loss, Reduction.sum()) / examples;

    double meanSlope = gradient[features] /= examples;
    for (int j = 0; j < features; j++) {
      gradient[j] =
          (gradient[j] / examples - means[j] * meanSlope) * inverseDeviations[j]
              + regParam * point[j];
      loss += regParam / 2 * point[j] * point[j];
    }
    return loss;
  }

  /** Returns the model on the features as they are. The next call overwrites it. */
  LinearModel modelOf(double[] point) {
    double intercept = point[features];
    for (int j = 0; j < features; j++) {
      coefficients[j] = point[j] * inverseDeviations[j];
      intercept -= coefficients[j] * means[j];
    }
    return new LinearModel(Vectors.dense(coefficients), intercept);
  }

  private void measureFeatures() {
    double[] squares = new double[features];
    for (Example example : mine) {
      if (example.features().size() != features) {
        throw new IllegalArgumentException(
            "a vector has %d features, not %d".formatted(example.features().size(), features));
      }
      int[] indices = example.features().indices();
      double[] values = example.features().values();
      for (int k = 0; k < indices.length; k++) {
        means[indices[k]] += values[k];
        squares[indices[k]] += values[k] * values[k];
      }
    }
    world.allReduce(means, Reduction.sum());
    world.allReduce(squares, Reduction.sum());
    for (int j = 0; j < features; j++) {
      means[j] /= examples;
      double variance = (squares[j] - examples * means[j] * means[j]) / (examples - 1);
      inverseDeviations[j] = variance > 0 ? 1 / Math.sqrt(variance) : 0;
    }
  }
}
