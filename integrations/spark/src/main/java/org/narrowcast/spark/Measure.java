package org.narrowcast.spark;

import java.util.Arrays;

/** A number that says how alike two vectors are. */
enum Measure {
  DOT("narrowcast_dot", "dot product") {
    @Override
    double inFloat32(Workspace workspace, double querySquares) {
      return ifInRange(workspace.dot());
    }

    @Override
    double inFloat64(double[] a, double[] b) {
      double sum = 0;
      for (int i = 0; i < a.length; i++) {
        sum += a[i] * b[i];
      }
      return sum;
    }
  },

  COSINE("narrowcast_cosine", "cosine") {
    @Override
    double inFloat32(Workspace workspace, double querySquares) {
      double dot = workspace.dotWithSquares();
      return cosine(dot, ifInRange(workspace.rowSquares()), ifInRange(querySquares));
    }

    @Override
    double inFloat64(double[] a, double[] b) {
      double[] x = nearOne(a);
      double[] y = nearOne(b);
      double xSquares = DOT.inFloat64(x, x);
      double ySquares = DOT.inFloat64(y, y);
      return xSquares == 0 || ySquares == 0
          ? NO_COSINE
          : cosine(DOT.inFloat64(x, y), xSquares, ySquares);
    }
  },

  DISTANCE("narrowcast_distance", "distance") {
    @Override
    double inFloat32(Workspace workspace, double querySquares) {
      return Math.sqrt(ifInRange(workspace.squaredDistance()));
    }

    @Override
    double inFloat64(double[] a, double[] b) {
      double[] differences = new double[a.length];
      Arrays.setAll(differences, i -> a[i] - b[i]);
      double[] scaled = nearOne(differences);
      return Math.scalb(Math.sqrt(DOT.inFloat64(scaled, scaled)), exponentOf(differences));
    }
  };

  /** Stands for SQL's null, where a vector is all zeros. A NaN would sort above every match. */
  static final double NO_COSINE = -2;

  /** Sums below this may have lost terms to float32's underflow. */
  static final double LEAST_TRUSTED = 0x1p-100;

  final String functionName;
  private final String noun;

  Measure(String functionName, String noun) {
    this.functionName = functionName;
    this.noun = noun;
  }

  /** Measures the workspace's row against its query. NaN asks for {@link #inFloat64}. */
  abstract double inFloat32(Workspace workspace, double querySquares);

  abstract double inFloat64(double[] a, double[] b);

  void requireOneLength(int left, int right) {
    if (left != right) {
      throw new IllegalArgumentException(
          "vectors of %d and %d elements have no %s".formatted(left, right, noun));
    }
  }

  private static double ifInRange(double sum) {
    return Math.abs(sum) >= LEAST_TRUSTED && Math.abs(sum) <= Float.MAX_VALUE ? sum : Double.NaN;
  }

  private static double cosine(double dot, double leftSquares, double rightSquares) {
    return Math.max(-1, Math.min(1, dot / Math.sqrt(leftSquares * rightSquares)));
  }

  /** Scales by a power of two, so that no square overflows and no large one vanishes. */
  private static double[] nearOne(double[] values) {
    double factor = Math.scalb(1.0, -exponentOf(values));
    double[] scaled = new double[values.length];
    Arrays.setAll(scaled, i -> values[i] * factor);
    return scaled;
  }

  private static int exponentOf(double[] values) {
    double largest = 0;
    for (double value : values) {
      largest = Math.max(largest, Math.abs(value));
    }
    return Math.getExponent(largest);
  }
}
