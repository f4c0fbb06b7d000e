package org.narrowcast.spark;

import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.analysis.TypeCheckResult;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.aggregate.ImperativeAggregate;
import org.apache.spark.sql.catalyst.expressions.aggregate.TypedImperativeAggregate;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.json4s.JsonAST;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * {@code narrowcast_sum} and {@code narrowcast_avg}, in float64. The running total is the sums
 * followed by the number of rows, and is empty before the first.
 */
final class SumCall extends TypedImperativeAggregate<double[]> implements CaseClass, Serializable {
  static final String SUM = "narrowcast_sum";
  static final String AVERAGE = "narrowcast_avg";
  private static final long serialVersionUID = 1;

  private final Expression vector;
  private final boolean averages;
  private final int mutableOffset;
  private final int inputOffset;

  SumCall(Expression vector, boolean averages) {
    this(vector, averages, 0, 0);
  }

  private SumCall(Expression vector, boolean averages, int mutableOffset, int inputOffset) {
    this.vector = vector;
    this.averages = averages;
    this.mutableOffset = mutableOffset;
    this.inputOffset = inputOffset;
  }

  @Override
  public String prettyName() {
    return averages ? AVERAGE : SUM;
  }

  @Override
  public DataType dataType() {
    return DataTypes.BinaryType;
  }

  @Override
  public boolean nullable() {
    return true;
  }

  @Override
  public TypeCheckResult checkInputDataTypes() {
    return VectorReader.check(vector);
  }

  @Override
  public double[] createAggregationBuffer() {
    return new double[0];
  }

  @Override
  public double[] update(double[] total, InternalRow row) {
    Object value = vector.eval(row);
    return value == null
        ? total
        : add(total, new VectorReader(vector.dataType()).doubles(value), 1);
  }

  @Override
  public double[] merge(double[] total, double[] more) {
    int length = more.length - 1;
    return length < 0 ? total : add(total, Arrays.copyOf(more, length), more[length]);
  }

  @Override
  public @Nullable Object eval(double[] total) {
    if (total.length == 0) {
      return null;
    }
    double divisor = averages ? total[total.length - 1] : 1;
    double[] result = Arrays.stream(total, 0, total.length - 1).map(sum -> sum / divisor).toArray();
    return EncodedVectors.encode(result, Encoding.parse("float64"));
  }

  @Override
  public byte[] serialize(double[] total) {
    ByteBuffer bytes = ByteBuffer.allocate(total.length * Double.BYTES);
    bytes.asDoubleBuffer().put(total);
    return bytes.array();
  }

  @Override
  public double[] deserialize(byte[] bytes) {
    double[] total = new double[bytes.length / Double.BYTES];
    ByteBuffer.wrap(bytes).asDoubleBuffer().get(total);
    return total;
  }

  @Override
  public int mutableAggBufferOffset() {
    return mutableOffset;
  }

  @Override
  public int inputAggBufferOffset() {
    return inputOffset;
  }

  @Override
  public ImperativeAggregate withNewMutableAggBufferOffset(int offset) {
    return new SumCall(vector, averages, offset, inputOffset);
  }

  @Override
  public ImperativeAggregate withNewInputAggBufferOffset(int offset) {
    return new SumCall(vector, averages, mutableOffset, offset);
  }

  /** The return type is Scala 2.13's, and the compiler's bridge to it is 2.12's method. */
  @Override
  public scala.collection.immutable.Seq<Expression> children() {
    return Sequences.of(List.of(vector));
  }

  @Override
  public Expression withNewChildrenInternal(scala.collection.IndexedSeq<Expression> children) {
    return withVector(children);
  }

  /** The same method as Scala 2.13 declares it. */
  public TreeNode<Expression> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<Expression> children) {
    return withVector(children);
  }

  @Override
  public Expression makeCopy(Object[] fields) {
    return new SumCall((Expression) fields[0], averages, (Integer) fields[2], (Integer) fields[3]);
  }

  @Override
  public scala.collection.immutable.List<Tuple2<String, JsonAST.JValue>> jsonFields() {
    return Sequences.empty();
  }

  @Override
  public List<Object> fields() {
    return List.of(vector, averages, mutableOffset, inputOffset);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return hasSameFields(other);
  }

  @Override
  public int hashCode() {
    return fields().hashCode();
  }

  private SumCall withVector(scala.collection.Seq<Expression> children) {
    return new SumCall(Sequences.toList(children).get(0), averages, mutableOffset, inputOffset);
  }

  private static double[] add(double[] total, double[] values, double rows) {
    if (total.length == 0) {
      double[] first = Arrays.copyOf(values, values.length + 1);
      first[values.length] = rows;
      return first;
    }
    if (total.length - 1 != values.length) {
      throw new IllegalArgumentException(
          "vectors of %d and %d elements cannot be added"
              .formatted(total.length - 1, values.length));
    }
    for (int i = 0; i < values.length; i++) {
      total[i] += values[i];
    }
    total[values.length] += rows;
    return total;
  }
}
