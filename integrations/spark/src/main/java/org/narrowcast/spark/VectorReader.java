package org.narrowcast.spark;

import java.io.Serializable;
import java.util.Arrays;
import java.util.Set;
import java.util.function.IntToDoubleFunction;
import org.apache.spark.sql.catalyst.analysis.TypeCheckResult;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.UserDefinedType;

/** Reads the values of a SQL argument as vectors, in Spark's internal form and with no boxes. */
record VectorReader(DataType type) implements Serializable {
  private static final Set<String> ML_VECTORS =
      Set.of("org.apache.spark.ml.linalg.Vector", "org.apache.spark.mllib.linalg.Vector");

  /** Returns whether these arguments are all vectors, for Spark's analysis. */
  static TypeCheckResult check(Expression... arguments) {
    for (Expression argument : arguments) {
      if (!isVector(argument.dataType())) {
        return new TypeCheckResult.TypeCheckFailure(
            "a vector is an array of numbers, an ML vector or an encoded value, not "
                + argument.dataType().simpleString());
      }
    }
    return TypeCheckResult.TypeCheckSuccess$.MODULE$;
  }

  private static boolean isVector(DataType type) {
    if (type instanceof ArrayType array) {
      return array.elementType() instanceof NumericType || array.elementType() instanceof NullType;
    }
    if (type instanceof UserDefinedType<?> custom) {
      return custom.userClass() != null && ML_VECTORS.contains(custom.userClass().getName());
    }
    return type instanceof BinaryType || type instanceof NullType;
  }

  boolean isEncoded() {
    return type instanceof BinaryType;
  }

  double[] doubles(Object vector) {
    if (vector instanceof byte[] encoded) {
      return EncodedVectors.decode(encoded);
    }
    if (type instanceof ArrayType array) {
      return numbersIn(withoutNulls(vector, array), array.elementType());
    }
    Object ml = ((UserDefinedType<?>) type).deserialize(vector);
    return ml instanceof org.apache.spark.ml.linalg.Vector current
        ? current.toArray()
        : ((org.apache.spark.mllib.linalg.Vector) ml).toArray();
  }

  float[] floats(Object vector) {
    if (type instanceof ArrayType array && array.elementType() instanceof FloatType) {
      return withoutNulls(vector, array).toFloatArray();
    }
    if (vector instanceof byte[] encoded) {
      Workspace workspace = Workspace.get();
      if (workspace.load(encoded)) {
        return workspace.rowAsFloats();
      }
    }
    double[] doubles = doubles(vector);
    float[] floats = new float[doubles.length];
    for (int i = 0; i < floats.length; i++) {
      floats[i] = (float) doubles[i];
    }
    return floats;
  }

  private static ArrayData withoutNulls(Object vector, ArrayType type) {
    ArrayData array = (ArrayData) vector;
    int checked = type.containsNull() ? array.numElements() : 0;
    for (int i = 0; i < checked; i++) {
      if (array.isNullAt(i)) {
        throw new IllegalArgumentException("element " + i + " of a vector is null, not a number");
      }
    }
    return array;
  }

  private static double[] numbersIn(ArrayData array, DataType element) {
    if (element instanceof DoubleType) {
      return array.toDoubleArray();
    }
    IntToDoubleFunction number;
    if (element instanceof FloatType) {
      number = array::getFloat;
    } else if (element instanceof DecimalType decimal) {
      number = i -> array.getDecimal(i, decimal.precision(), decimal.scale()).toDouble();
    } else {
      number =
          switch (element.defaultSize()) {
            case Byte.BYTES -> array::getByte;
            case Short.BYTES -> array::getShort;
            case Integer.BYTES -> array::getInt;
            default -> i -> (double) array.getLong(i);
          };
    }
    double[] values = new double[array.numElements()];
    Arrays.setAll(values, number);
    return values;
  }
}
