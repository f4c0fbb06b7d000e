package org.narrowcast.spark;

import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.analysis.TypeCheckResult;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;

/** {@code narrowcast_decode} and {@code narrowcast_decode_double}. */
final class DecodeCall extends ScalarCall {
  static final String TO_FLOATS = "narrowcast_decode";
  static final String TO_DOUBLES = "narrowcast_decode_double";
  private static final long serialVersionUID = 1;

  private final boolean toDoubles;

  private record Decode(VectorReader reader, boolean toDoubles)
      implements Function<Object, ArrayData>, Serializable {
    @Override
    public ArrayData apply(Object vector) {
      return toDoubles
          ? UnsafeArrayData.fromPrimitiveArray(reader.doubles(vector))
          : UnsafeArrayData.fromPrimitiveArray(reader.floats(vector));
    }
  }

  DecodeCall(boolean toDoubles, List<Expression> arguments) {
    super(toDoubles ? TO_DOUBLES : TO_FLOATS, arguments);
    this.toDoubles = toDoubles;
  }

  @Override
  public DataType dataType() {
    return DataTypes.createArrayType(toDoubles ? DataTypes.DoubleType : DataTypes.FloatType, false);
  }

  @Override
  public TypeCheckResult checkInputDataTypes() {
    return VectorReader.check(arguments);
  }

  @Override
  ScalarCall withArguments(List<Expression> others) {
    return new DecodeCall(toDoubles, others);
  }

  @Override
  Object evaluate(Object[] values) {
    return decode().apply(values[0]);
  }

  @Override
  String statements(CodegenContext context, String values, ExprCode result) {
    String decode = context.addReferenceObj("decode", decode(), Function.class.getName());
    return "%s = (%s) %s.apply(%s);"
        .formatted(result.value(), ArrayData.class.getName(), decode, values);
  }

  private Decode decode() {
    return new Decode(new VectorReader(arguments[0].dataType()), toDoubles);
  }
}
