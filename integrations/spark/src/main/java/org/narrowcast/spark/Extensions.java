package org.narrowcast.spark;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry$;
import scala.runtime.AbstractFunction1;
import scala.runtime.BoxedUnit;

/**
 * Gives every session the {@link SqlFunctions}, also in PySpark, Spark Connect and permanent views.
 * Name it in the configuration: {@code spark.sql.extensions=org.narrowcast.spark.Extensions}.
 */
public final class Extensions extends AbstractFunction1<SparkSessionExtensions, BoxedUnit> {
  /** Spark calls this. */
  public Extensions() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    SqlFunction.injectAll(extensions);
    // Up to Spark 4.1, any other function counts as temporary, and a permanent view cannot use it.
    SqlFunction.registerAll(FunctionRegistry$.MODULE$.builtin());
    return BoxedUnit.UNIT;
  }
}
