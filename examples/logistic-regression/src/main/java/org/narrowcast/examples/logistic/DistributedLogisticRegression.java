package org.narrowcast.examples.logistic;

import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.narrowcast.collective.Communicator;
import org.narrowcast.spark.SparkCollectives;

/**
 * Fits what MLlib's {@code LogisticRegression} does by default, with all iterations inside one
 * stage. No weight and no gradient passes through the driver until the end.
 *
 * @param regParam the L2 penalty on the coefficients of standardized features
 */
record DistributedLogisticRegression(int features, double regParam, int maxIter)
    implements Serializable {

  /** Takes a {@code label} of 0 or 1, and ML vectors in {@code features}. */
  LinearModel fit(Dataset<Row> examples) {
    return SparkCollectives.on(examples.select("label", "features"))
        .mapPartitions(this::train)
        .first();
  }

  /** Every rank gets the same sums, so all take the same steps, and stop together. */
  private Iterator<LinearModel> train(Communicator world, Iterator<Row> rows) {
    LogisticLoss loss = new LogisticLoss(world, rows, features, regParam);
    double[] best = Lbfgs.minimize(loss, new double[features + 1], maxIter);
    return world.rank() == 0 ? List.of(loss.modelOf(best)).iterator() : Collections.emptyIterator();
  }
}
