package org.narrowcast.spark;

import static java.util.stream.Collectors.joining;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.codegen.Block;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeBlock;
import org.apache.spark.sql.catalyst.expressions.codegen.CodeGenerator;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.json4s.JsonAST;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * A call of a SQL function that gives null if any argument is null. Java cannot extend Spark's own
 * classes for that, whose generic signatures Scala's compiler leaves incomplete.
 */
abstract class ScalarCall extends Expression implements CaseClass, Serializable {
  private static final long serialVersionUID = 1;

  private final String name;
  final Expression[] arguments;

  ScalarCall(String name, List<Expression> arguments) {
    this.name = name;
    this.arguments = arguments.toArray(Expression[]::new);
  }

  abstract ScalarCall withArguments(List<Expression> others);

  abstract @Nullable Object evaluate(Object[] values);

  /**
   * Returns statements that set the result, which is not null unless they say so. They name only
   * types of the JDK and of Spark, so that they need no class loader of ours.
   *
   * @param values the arguments' values, between commas
   */
  abstract String statements(CodegenContext context, String values, ExprCode result);

  @Override
  public String prettyName() {
    return name;
  }

  @Override
  public boolean nullable() {
    return true;
  }

  @Override
  public boolean foldable() {
    return Stream.of(arguments).allMatch(Expression::foldable);
  }

  @Override
  public @Nullable Object eval(InternalRow row) {
    Object[] values = new Object[arguments.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = arguments[i].eval(row);
      if (values[i] == null) {
        return null;
      }
    }
    return evaluate(values);
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode result) {
    Block code =
        block(
            "boolean %s = true; %s %s = %s;"
                .formatted(
                    result.isNull(),
                    CodeGenerator.javaType(dataType()),
                    result.value(),
                    CodeGenerator.defaultValue(dataType(), false)));
    List<String> values = new ArrayList<>();
    for (Expression argument : arguments) {
      ExprCode evaluated = argument.genCode(context);
      code =
          code.$plus(evaluated.code()).$plus(block("if (!(%s)) {".formatted(evaluated.isNull())));
      values.add(evaluated.value().code());
    }
    String call = statements(context, String.join(", ", values), result);
    code = code.$plus(block(result.isNull() + " = false; " + call + "}".repeat(arguments.length)));
    return new ExprCode(code, result.isNull(), result.value());
  }

  /** The return type is Scala 2.13's, and the compiler's bridge to it is 2.12's method. */
  @Override
  public scala.collection.immutable.Seq<Expression> children() {
    return Sequences.of(List.of(arguments));
  }

  @Override
  public Expression withNewChildrenInternal(scala.collection.IndexedSeq<Expression> children) {
    return withArguments(Sequences.toList(children));
  }

  /** The same method as Scala 2.13 declares it. */
  public TreeNode<Expression> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<Expression> children) {
    return withArguments(Sequences.toList(children));
  }

  @Override
  public Expression makeCopy(Object[] fields) {
    return withArguments(
        Stream.of(fields).limit(arguments.length).map(Expression.class::cast).toList());
  }

  @Override
  public scala.collection.immutable.List<Tuple2<String, JsonAST.JValue>> jsonFields() {
    return Sequences.empty();
  }

  @Override
  public List<Object> fields() {
    return Stream.<Object>concat(Stream.of(arguments), Stream.of(name)).toList();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return hasSameFields(other);
  }

  @Override
  public int hashCode() {
    return fields().hashCode();
  }

  @Override
  public String toString() {
    return Stream.of(arguments).map(Expression::toString).collect(joining(", ", name + "(", ")"));
  }

  /** The one constructor takes another type of sequence in each Scala, so it cannot be linked. */
  private static Block block(String text) {
    try {
      return (Block)
          CodeBlock.class.getConstructors()[0].newInstance(
              Sequences.of(List.of(text)), Sequences.of(List.of()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("CodeBlock", e);
    }
  }
}
