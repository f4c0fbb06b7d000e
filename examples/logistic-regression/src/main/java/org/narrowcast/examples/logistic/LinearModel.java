package org.narrowcast.examples.logistic;

import java.io.Serializable;
import org.apache.spark.ml.linalg.Vector;

/** The odds of label 1 are the exponential of a vector's margin. */
record LinearModel(Vector coefficients, double intercept) implements Serializable {
  double margin(Vector features) {
    return features.dot(coefficients) + intercept;
  }

  /** Returns minus the logarithm of the label's probability, with no overflow. */
  static double logLoss(double margin, double label) {
    return Math.max(margin, 0) + Math.log1p(Math.exp(-Math.abs(margin))) - label * margin;
  }
}
