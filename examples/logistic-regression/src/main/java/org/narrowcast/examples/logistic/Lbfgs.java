package org.narrowcast.examples.logistic;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Minimizes a smooth, strictly convex function by L-BFGS, with a backtracking line search. */
final class Lbfgs {
  interface Objective {
    double valueAndGradient(double[] point, double[] gradient);
  }

  /** A step, what it did to the gradient, and the dot product of the two. */
  private static final class Correction {
    final double[] step;
    final double[] change;
    double curvature;

    Correction(int size) {
      step = new double[size];
      change = new double[size];
    }
  }

  /** As many as MLlib keeps. */
  private static final int CORRECTIONS = 10;

  /** It ends when a step gains less than this part of the value. */
  private static final double TOLERANCE = 1e-8;

  private static final double SUFFICIENT_DECREASE = 1e-4;
  private static final double SHORTEST_STEP = 1e-12;

  private Lbfgs() {}

  /** Moves {@code point} to the minimum, and returns it. */
  static double[] minimize(Objective objective, double[] point, int maxIterations) {
    int size = point.length;
    double[] gradient = new double[size];
    double[] direction = new double[size];
    double[] next = new double[size];
    double[] nextGradient = new double[size];
    List<Correction> history = new ArrayList<>();
    double value = objective.valueAndGradient(point, gradient);
    for (int iteration = 0; iteration < maxIterations; iteration++) {
      findDirection(history, gradient, direction);
      double slope = dot(gradient, direction);
      double length = 2;
      double nextValue;
      do {
        length /= 2;
        if (!(slope < 0) || length < SHORTEST_STEP) {
          return point;
        }
        System.arraycopy(point, 0, next, 0, size);
        addScaled(next, length, direction);
        nextValue = objective.valueAndGradient(next, nextGradient);
      } while (!(nextValue <= value + SUFFICIENT_DECREASE * length * slope));

      Correction latest = history.size() < CORRECTIONS ? new Correction(size) : history.remove(0);
      for (int j = 0; j < size; j++) {
        latest.step[j] = next[j] - point[j];
        latest.change[j] = nextGradient[j] - gradient[j];
        point[j] = next[j];
        gradient[j] = nextGradient[j];
      }
      latest.curvature = dot(latest.step, latest.change);
      history.add(latest);
      if (value - nextValue <= TOLERANCE * Math.abs(value)) {
        break;
      }
      value = nextValue;
    }
    return point;
  }

  /** The two-loop recursion, which multiplies the descent by an estimate of the inverse Hessian. */
  private static void findDirection(
      List<Correction> history, double[] gradient, double[] direction) {
    Arrays.setAll(direction, j -> -gradient[j]);
    double[] weights = new double[history.size()];
    for (int i = history.size() - 1; i >= 0; i--) {
      Correction past = history.get(i);
      weights[i] = dot(past.step, direction) / past.curvature;
      addScaled(direction, -weights[i], past.change);
    }
    if (!history.isEmpty()) {
      Correction latest = history.get(history.size() - 1);
      double scale = latest.curvature / dot(latest.change, latest.change);
      Arrays.setAll(direction, j -> scale * direction[j]);
    }
    for (int i = 0; i < history.size(); i++) {
      Correction past = history.get(i);
      addScaled(direction, weights[i] - dot(past.change, direction) / past.curvature, past.step);
    }
  }

  private static double dot(double[] a, double[] b) {
    double sum = 0;
    for (int j = 0; j < a.length; j++) {
      sum += a[j] * b[j];
    }
    return sum;
  }

  private static void addScaled(double[] target, double factor, double[] values) {
    for (int j = 0; j < target.length; j++) {
      target[j] += factor * values[j];
    }
  }
}
