package org.narrowcast.spark;

import static org.apache.spark.sql.functions.udaf;
import static org.apache.spark.sql.types.DataTypes.BinaryType;
import static org.apache.spark.sql.types.DataTypes.DoubleType;
import static org.apache.spark.sql.types.DataTypes.FloatType;
import static org.apache.spark.sql.types.DataTypes.createArrayType;

import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.UDFRegistration;
import org.jspecify.annotations.Nullable;
import scala.collection.Iterator;
import scala.collection.Seq;

/**
 * SQL functions that store vectors as narrow {@code binary} values.
 *
 * <pre>{@code
 * SqlFunctions.register(spark);
 * spark.sql("SELECT id, narrowcast_encode(embedding, 'e4m3/row') AS packed FROM documents");
 * }</pre>
 *
 * <ul>
 *   <li>{@code narrowcast_encode(vector, 'TYPE or SCHEME')} gives {@code binary}.
 *   <li>{@code narrowcast_decode(vector)} gives {@code array<float>}, and {@code
 *       narrowcast_decode_double} gives {@code array<double>}.
 *   <li>{@code narrowcast_dot(vector, vector)} gives {@code double}.
 *   <li>{@code narrowcast_sum(binary)} and {@code narrowcast_avg(binary)} aggregate in float64, and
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
    UDFRegistration sql = spark.udf();
    sql.register("narrowcast_encode", SqlFunctions::encode, BinaryType);
    sql.register("narrowcast_decode", SqlFunctions::floats, createArrayType(FloatType, false));
    sql.register(
        "narrowcast_decode_double", SqlFunctions::doubles, createArrayType(DoubleType, false));
    sql.register("narrowcast_dot", SqlFunctions::dot, DoubleType);
    sql.register("narrowcast_sum", udaf(new VectorAggregator(false), Encoders.BINARY()));
    sql.register("narrowcast_avg", udaf(new VectorAggregator(true), Encoders.BINARY()));
  }

  private static byte @Nullable [] encode(@Nullable Object vector, @Nullable Object encoding) {
    if (vector == null || encoding == null) {
      return null;
    }
    return EncodedVectors.encode(valuesOf(vector), Encoding.parse(encoding.toString()));
  }

  private static double @Nullable [] doubles(@Nullable Object vector) {
    return vector == null ? null : valuesOf(vector);
  }

  private static float @Nullable [] floats(@Nullable Object vector) {
    if (vector == null) {
      return null;
    }
    double[] values = valuesOf(vector);
    float[] floats = new float[values.length];
    for (int i = 0; i < floats.length; i++) {
      floats[i] = (float) values[i];
    }
    return floats;
  }

  private static @Nullable Double dot(@Nullable Object left, @Nullable Object right) {
    if (left == null || right == null) {
      return null;
    }
    double[] a = valuesOf(left);
    double[] b = valuesOf(right);
    if (a.length != b.length) {
      throw new IllegalArgumentException(
          "vectors of %d and %d elements have no dot product".formatted(a.length, b.length));
    }
    double sum = 0;
    for (int i = 0; i < a.length; i++) {
      sum += a[i] * b[i];
    }
    return sum;
  }

  private static double[] valuesOf(Object vector) {
    if (vector instanceof byte[] encoded) {
      return EncodedVectors.decode(encoded);
    }
    if (vector instanceof Seq<?> array) {
      return numbersIn(array);
    }
    if (vector instanceof Vector ml) {
      return ml.toArray();
    }
    if (vector instanceof org.apache.spark.mllib.linalg.Vector mllib) {
      return mllib.toArray();
    }
    throw new IllegalArgumentException(
        "a vector is an array of numbers, an ML vector or an encoded value, not a "
            + vector.getClass().getSimpleName());
  }

  private static double[] numbersIn(Seq<?> array) {
    double[] values = new double[array.length()];
    Iterator<?> elements = array.iterator();
    for (int i = 0; i < values.length; i++) {
      Object element = elements.next();
      if (!(element instanceof Number number)) {
        throw new IllegalArgumentException(
            "element %d of a vector is %s, not a number"
                .formatted(
                    i, element == null ? "null" : "a " + element.getClass().getSimpleName()));
      }
      values[i] = number.doubleValue();
    }
    return values;
  }
}
