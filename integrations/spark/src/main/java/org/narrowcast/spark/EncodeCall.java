package org.narrowcast.spark;

import java.io.Serializable;
import java.util.List;
import java.util.function.BiFunction;
import org.apache.spark.sql.catalyst.analysis.TypeCheckResult;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.StringType;

/** {@code narrowcast_encode}. */
final class EncodeCall extends ScalarCall {
  static final String NAME = "narrowcast_encode";
  private static final long serialVersionUID = 1;

  private record Encode(VectorReader reader)
      implements BiFunction<Object, Object, byte[]>, Serializable {
    @Override
    public byte[] apply(Object vector, Object name) {
      return CheckedEncoder.encode(reader.doubles(vector), Encoding.parse(name.toString()));
    }
  }

  EncodeCall(List<Expression> arguments) {
    super(NAME, arguments);
  }

  @Override
  public DataType dataType() {
    return DataTypes.BinaryType;
  }

  /**
   * The default depends on the check below, so a bad name that only the optimizer turns into a
   * literal would break the plan, and hide its own error. Analysis makes that check regardless.
   */
  @Override
  public boolean resolved() {
    return childrenResolved();
  }

  @Override
  public TypeCheckResult checkInputDataTypes() {
    DataType type = arguments[1].dataType();
    if (!(type instanceof StringType || type instanceof NullType)) {
      return new TypeCheckResult.TypeCheckFailure(
          "an encoding is named by a string, such as 'e4m3/row', not by " + type.simpleString());
    }
    if (arguments[1] instanceof Literal name && name.value() != null) {
      try {
        Encoding.parse(name.value().toString());
      } catch (IllegalArgumentException | UnsupportedOperationException e) {
        return new TypeCheckResult.TypeCheckFailure(e.getMessage());
      }
    }
    return VectorReader.check(arguments[0]);
  }

  @Override
  ScalarCall withArguments(List<Expression> others) {
    return new EncodeCall(others);
  }

  @Override
  Object evaluate(Object[] values) {
    return encode().apply(values[0], values[1]);
  }

  @Override
  String statements(CodegenContext context, String values, ExprCode result) {
    String encode = context.addReferenceObj("encode", encode(), BiFunction.class.getName());
    return "%s = (byte[]) %s.apply(%s);".formatted(result.value(), encode, values);
  }

  private Encode encode() {
    return new Encode(new VectorReader(arguments[0].dataType()));
  }
}
