package org.narrowcast.spark;

import java.util.List;
import java.util.function.Function;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import scala.Tuple3;
import scala.collection.Seq;
import scala.runtime.AbstractFunction1;

/** A SQL function's name, its help, and how a call of it becomes an expression. */
final class SqlFunction extends AbstractFunction1<Seq<Expression>, Expression> {
  private static final List<SqlFunction> ALL =
      List.of(
          new SqlFunction(
              EncodeCall.NAME,
              "(vector, name) - Stores a vector as binary, in a type or a scheme such as 'e4m3/row'.",
              2,
              EncodeCall::new),
          unary(DecodeCall.TO_FLOATS, "its values as array<float>", v -> new DecodeCall(false, v)),
          unary(DecodeCall.TO_DOUBLES, "its values as array<double>", v -> new DecodeCall(true, v)),
          unary(
              SumCall.SUM,
              "the group's sum, encoded as float64",
              v -> new SumCall(v.get(0), false)),
          unary(
              SumCall.AVERAGE,
              "the group's mean, encoded as float64",
              v -> new SumCall(v.get(0), true)),
          of(Measure.DOT, "their dot product"),
          of(Measure.COSINE, "the cosine of their angle, or null if one is all zeros"),
          of(Measure.DISTANCE, "the Euclidean distance between them"));

  private final FunctionIdentifier identifier;
  private final ExpressionInfo info;
  private final int arity;
  private final Function<List<Expression>, Expression> call;

  private SqlFunction(
      String name, String usage, int arity, Function<List<Expression>, Expression> call) {
    this.identifier = new FunctionIdentifier(name);
    this.info =
        new ExpressionInfo(
            SqlFunctions.class.getName(),
            null,
            name,
            "_FUNC_" + usage,
            "",
            "",
            "",
            "",
            "",
            "",
            "java_udf");
    this.arity = arity;
    this.call = call;
  }

  static void injectAll(SparkSessionExtensions extensions) {
    for (SqlFunction function : ALL) {
      extensions.injectFunction(new Tuple3<>(function.identifier, function.info, function));
    }
  }

  /** Goes by way of extensions, which qualify the names as this release of Spark wants them. */
  static void registerAll(FunctionRegistry registry) {
    SparkSessionExtensions ours = new SparkSessionExtensions();
    injectAll(ours);
    ours.registerFunctions(registry);
  }

  private static SqlFunction unary(
      String name, String result, Function<List<Expression>, Expression> call) {
    return new SqlFunction(name, "(vector) - Returns " + result + ".", 1, call);
  }

  private static SqlFunction of(Measure measure, String result) {
    return new SqlFunction(
        measure.functionName,
        "(vector, vector) - Returns " + result + ".",
        2,
        given -> new MeasureCall(measure, given));
  }

  @Override
  public Expression apply(Seq<Expression> arguments) {
    List<Expression> given = Sequences.toList(arguments);
    if (given.size() != arity) {
      SqlFunction.<RuntimeException>throwUndeclared(
          new AnalysisException(
              "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
              new scala.collection.immutable.Map.Map4<>(
                  "functionName", "`" + identifier.funcName() + "`",
                  "expectedNum", String.valueOf(arity),
                  "actualNum", String.valueOf(given.size()),
                  "docroot", org.apache.spark.package$.MODULE$.SPARK_DOC_ROOT())));
    }
    return call.apply(given);
  }

  /** Spark expects this exception here, though Java counts it as checked. */
  @SuppressWarnings("unchecked")
  private static <E extends Exception> void throwUndeclared(Exception exception) throws E {
    throw (E) exception;
  }
}
