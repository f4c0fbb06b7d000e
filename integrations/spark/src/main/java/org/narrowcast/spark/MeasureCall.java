package org.narrowcast.spark;

import java.util.List;
import java.util.Objects;
import java.util.function.ToDoubleBiFunction;
import org.apache.spark.sql.catalyst.analysis.TypeCheckResult;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.jspecify.annotations.Nullable;

/** {@code narrowcast_dot}, {@code narrowcast_cosine} and {@code narrowcast_distance}. */
final class MeasureCall extends ScalarCall {
  private static final long serialVersionUID = 1;

  private final Measure measure;
  private transient volatile @Nullable Scorer interpreted;

  MeasureCall(Measure measure, List<Expression> arguments) {
    super(measure.functionName, arguments);
    this.measure = measure;
  }

  @Override
  public DataType dataType() {
    return DataTypes.DoubleType;
  }

  @Override
  public TypeCheckResult checkInputDataTypes() {
    return VectorReader.check(arguments);
  }

  @Override
  ScalarCall withArguments(List<Expression> others) {
    return new MeasureCall(measure, others);
  }

  @Override
  @Nullable Object evaluate(Object[] values) {
    Scorer scorer = Objects.requireNonNullElseGet(interpreted, this::newScorer);
    interpreted = scorer;
    double result = scorer.applyAsDouble(values[0], values[1]);
    return measure == Measure.COSINE && result == Measure.NO_COSINE ? null : result;
  }

  @Override
  String statements(CodegenContext context, String values, ExprCode result) {
    String scorer =
        context.addReferenceObj("scorer", newScorer(), ToDoubleBiFunction.class.getName());
    String call = "%s = %s.applyAsDouble(%s);".formatted(result.value(), scorer, values);
    return measure == Measure.COSINE
        ? call + " %s = %s == %s;".formatted(result.isNull(), result.value(), Measure.NO_COSINE)
        : call;
  }

  private Scorer newScorer() {
    return new Scorer(measure, arguments[0], arguments[1]);
  }
}
