package org.narrowcast.spark;

import org.apache.spark.sql.SparkSession;

/**
 * SQL functions that store vectors as narrow {@code binary} values, and search them. {@link
 * Extensions} gives them to every session, and {@link #register} to one.
 *
 * <pre>{@code
 * spark.sql("SELECT id, narrowcast_encode(embedding, 'e4m3/row') AS packed FROM documents");
 * }</pre>
 *
 * <ul>
 *   <li>{@code narrowcast_encode(vector, 'TYPE or SCHEME')} gives {@code binary}, or fails if the
 *       encoding cannot hold a value.
 *   <li>{@code narrowcast_decode(vector)} gives {@code array<float>}, and {@code
 *       narrowcast_decode_double} gives {@code array<double>}.
 *   <li>{@code narrowcast_dot}, {@code narrowcast_cosine} and {@code narrowcast_distance} of two
 *       vectors give {@code double}.
 *   <li>{@code narrowcast_sum(vector)} and {@code narrowcast_avg(vector)} aggregate in float64, and
 *       give {@code binary} of that type.
 * </ul>
 *
 * <p>A vector is an array of numbers, an ML vector, or an encoded value. A null argument gives
 * null, and the aggregates skip nulls.
 */
public final class SqlFunctions {
  private SqlFunctions() {}

  /** Adds the functions to a session. Doing it again is harmless. */
  public static void register(SparkSession spark) {
    SqlFunction.registerAll(spark.sessionState().functionRegistry());
  }
}
