package org.narrowcast.spark;

import java.io.Serializable;
import java.util.function.ToDoubleBiFunction;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.execution.ScalarSubquery;
import org.apache.spark.sql.types.BinaryType;
import org.jspecify.annotations.Nullable;

/**
 * Takes a {@link Measure} of a SQL function's two arguments. One is the row, whose codes a kernel
 * reads if it is encoded narrow. The other is the query, which is converted once if it is constant.
 */
final class Scorer implements ToDoubleBiFunction<Object, Object>, Serializable {
  private static final long serialVersionUID = 1;

  private final Measure measure;
  private final boolean rowIsLeft;
  private final VectorReader rows;
  private final VectorReader queries;
  private final boolean queryIsConstant;
  // Threads that race make equal ones.
  private transient volatile @Nullable NarrowQuery narrowQuery;
  private transient volatile double @Nullable [] wideQuery;

  private static final class NarrowQuery {
    final float[] values;
    final double squares;

    /** A tiny query has lost bits, which a large row would bring back into range. */
    final boolean isTrusted;

    NarrowQuery(float[] values, boolean needsSquares) {
      double sum = 0;
      for (int i = 0; needsSquares && i < values.length; i++) {
        sum += (double) values[i] * values[i];
      }
      this.values = values;
      this.squares = sum;
      this.isTrusted = hasLargeEnough(values);
    }

    private static boolean hasLargeEnough(float[] values) {
      for (float value : values) {
        if (Math.abs(value) >= Measure.LEAST_TRUSTED) {
          return true;
        }
      }
      return false;
    }
  }

  Scorer(Measure measure, Expression left, Expression right) {
    this.measure = measure;
    rowIsLeft = fitnessAsRow(left) >= fitnessAsRow(right);
    Expression query = rowIsLeft ? right : left;
    rows = new VectorReader((rowIsLeft ? left : right).dataType());
    queries = new VectorReader(query.dataType());
    queryIsConstant = isConstant(query);
  }

  @Override
  public double applyAsDouble(Object left, Object right) {
    Object row = rowIsLeft ? left : right;
    Object query = rowIsLeft ? right : left;
    double result = rows.isEncoded() ? inFloat32((byte[]) row, query) : Double.NaN;
    return Double.isNaN(result) ? inFloat64(row, query) : result;
  }

  private double inFloat32(byte[] row, Object query) {
    // First, since reading an encoded query takes the workspace too.
    NarrowQuery narrow = narrowQuery;
    if (narrow == null) {
      narrow = new NarrowQuery(queries.floats(query), measure == Measure.COSINE);
      narrowQuery = queryIsConstant ? narrow : null;
    }
    Workspace workspace = Workspace.get();
    if (!narrow.isTrusted
        || !workspace.load(row)
        || workspace.rowLength() != narrow.values.length) {
      return Double.NaN;
    }
    workspace.setQuery(narrow.values);
    return measure.inFloat32(workspace, narrow.squares);
  }

  private double inFloat64(Object row, Object query) {
    double[] wide = wideQuery;
    if (wide == null) {
      wide = queries.doubles(query);
      wideQuery = queryIsConstant ? wide : null;
    }
    double[] values = rows.doubles(row);
    measure.requireOneLength(
        rowIsLeft ? values.length : wide.length, rowIsLeft ? wide.length : values.length);
    return measure.inFloat64(values, wide);
  }

  private static int fitnessAsRow(Expression argument) {
    return (argument.dataType() instanceof BinaryType ? 2 : 0) + (isConstant(argument) ? 0 : 1);
  }

  private static boolean isConstant(Expression argument) {
    return argument.foldable() || argument instanceof ScalarSubquery;
  }
}
