package org.narrowcast;

import static java.util.Objects.requireNonNull;

import org.narrowcast.internal.Abi;

/**
 * Reductions, scans, sorts, histograms and element-wise arithmetic that read narrow types as they
 * are stored, and compute wide.
 *
 * <pre>{@code
 * double total = Tensors.sum(weights);
 * long[] counts = Tensors.histogram(weights, 256, -4, 4);
 * Tensors.sort(weights);
 * }</pre>
 *
 * <p>Every method takes bool, the integers and the floats of 8 to 64 bits, and reads a tensor as
 * one row unless it says otherwise. The tensors of a call share a device. An output may have any
 * such type, into which each result is cast once; it overlaps no input unless the method allows
 * that.
 *
 * <p>Results have the same bits from run to run, for every thread count and instruction set, and on
 * the CPU and the GPU. Only float scans and {@code dotRows} have another order on a GPU. There, a
 * method that writes to a tensor queues its work on the current {@link CudaStream}, and one that
 * returns a value waits. So does a reduction into a tensor on the CPU, which is allowed.
 */
public final class Tensors {
  private Tensors() {}

  /**
   * Returns the sum, or 0 for no elements. Floats accumulate in at least float32, and integers
   * exactly.
   */
  public static double sum(Tensor input) {
    return reduce(
        input,
        input.type().kind() == DataType.Kind.INTEGER ? Reduction.sum().exact() : Reduction.sum());
  }

  /** Writes the sum to a tensor of one element, as {@link #reduce(Tensor, Tensor, Reduction)}. */
  public static void sum(Tensor input, Tensor output) {
    reduce(input, output, Reduction.sum());
  }

  /** Returns the average of one or more elements. That of integers keeps its fraction. */
  public static double mean(Tensor input) {
    return reduce(input, Reduction.avg());
  }

  /** Returns the least of one or more elements. Any NaN gives NaN, and -0 is below +0. */
  public static double min(Tensor input) {
    return reduce(input, Reduction.min());
  }

  /** Returns the greatest of one or more elements. Any NaN gives NaN, and +0 is above -0. */
  public static double max(Tensor input) {
    return reduce(input, Reduction.max());
  }

  /** Returns the first index of the {@link #min}, which is the first NaN's if there is one. */
  public static long argmin(Tensor input) {
    return TensorCalls.locate(input, Abi.NCAST_MIN);
  }

  /** Returns the first index of the {@link #max}, which is the first NaN's if there is one. */
  public static long argmax(Tensor input) {
    return TensorCalls.locate(input, Abi.NCAST_MAX);
  }

  /** Returns the sum of the elements' products, computed in float64. The two types may differ. */
  public static double dot(Tensor left, Tensor right) {
    return TensorCalls.number(result -> TensorCalls.dot(left, right, result));
  }

  /**
   * Writes the dot product of a query with each row of a matrix, whose codes are read as they are
   * stored, those of 4 and 6 bits too. Values and query are read as float32, and a few dozen
   * products at a time are added in float32, those sums in float64.
   *
   * @param query as many elements as the matrix's last side
   * @param scores one element for each row
   */
  public static void dotRows(Tensor matrix, Tensor query, Tensor scores) {
    requireQueryAndScores(matrix, query, scores);
    TensorCalls.dotRows(matrix, query, scores);
  }

  /** Does the same for the values that a quantized matrix stands for. */
  public static void dotRows(QuantizedTensor matrix, Tensor query, Tensor scores) {
    requireQueryAndScores(matrix.codes(), query, scores);
    TensorCalls.dotRows(matrix, query, scores);
  }

  /**
   * Returns the Euclidean norm, computed in float64. No square overflows or vanishes on the way.
   */
  public static double norm(Tensor input) {
    return TensorCalls.number(result -> TensorCalls.norm(input, result));
  }

  /** Returns the float64 that {@link #reduce(Tensor, Tensor, Reduction)} would write. */
  public static double reduce(Tensor input, Reduction reduction) {
    return TensorCalls.number(result -> reduce(input, result, reduction));
  }

  /**
   * Writes the sum, product, minimum, maximum or average to a tensor of one element.
   *
   * <p>Floats accumulate in at least float32, and integers in 64 bits, where they wrap. {@link
   * Reduction#accumulateIn} can ask for more, and {@link Reduction#exact} for the true sum or
   * average. Those two operators also take complex types and, on the CPU, 128-bit floats.
   *
   * @throws IllegalArgumentException for the minimum, maximum or average of no elements
   */
  public static void reduce(Tensor input, Tensor output, Reduction reduction) {
    requireCount(output, 1, "the one result", input);
    TensorCalls.fold(input, null, output, reduction);
  }

  /** Reduces along the last side, to an output with one element for each row. */
  public static void reduceRows(Tensor input, Tensor output, Reduction reduction) {
    requireOneForEachRow(output, input);
    TensorCalls.fold(input, null, output, reduction);
  }

  /** Writes as int64 the {@link #argmin} of each row, counted from the row's start. */
  public static void argminRows(Tensor input, Tensor indices) {
    requireOneForEachRow(indices, input);
    TensorCalls.locate(input, indices, Abi.NCAST_MIN);
  }

  /** Writes as int64 the {@link #argmax} of each row, counted from the row's start. */
  public static void argmaxRows(Tensor input, Tensor indices) {
    requireOneForEachRow(indices, input);
    TensorCalls.locate(input, indices, Abi.NCAST_MAX);
  }

  /**
   * Reduces the elements from {@code offsets[i]} up to {@code offsets[i + 1]} to {@code output[i]}.
   * On a GPU this first waits for the stream, to check the offsets.
   *
   * @param offsets int64 positions that never fall, one more than the output has elements
   */
  public static void reduceSegments(
      Tensor input, Tensor offsets, Tensor output, Reduction reduction) {
    TensorCalls.fold(input, requireNonNull(offsets, "offsets"), output, reduction);
  }

  /**
   * Writes the sum, product, minimum or maximum of the elements up to and including each one. The
   * running value is as wide as in {@link #reduce(Tensor, Tensor, Reduction)}.
   *
   * @param output may be the input
   */
  public static void inclusiveScan(Tensor input, Tensor output, Reduction reduction) {
    TensorCalls.scan(input, output, Abi.NCAST_INCLUSIVE, reduction);
  }

  /**
   * Does the same for the elements before each one. The first result is 0 for a sum, 1 for a
   * product, and the accumulator's highest value for a minimum or its lowest for a maximum.
   */
  public static void exclusiveScan(Tensor input, Tensor output, Reduction reduction) {
    TensorCalls.scan(input, output, Abi.NCAST_EXCLUSIVE, reduction);
  }

  /** Sorts in place, in {@link Order#ASCENDING} order. */
  public static void sort(Tensor keys) {
    sort(keys, Order.ASCENDING);
  }

  /**
   * Sorts in place. NaNs keep their bits, and are ordered by them. Keys of 8 or 16 bits need only a
   * table of counts; wider ones need as much memory again.
   */
  public static void sort(Tensor keys, Order order) {
    TensorCalls.sort(keys, null, order);
  }

  /**
   * Sorts the keys in place, and moves each value with its key.
   *
   * @param values as many as the keys, of any type of whole bytes
   */
  public static void sortByKey(Tensor keys, Tensor values, Order order) {
    TensorCalls.sort(keys, requireNonNull(values, "values"), order);
  }

  /**
   * Writes where each key of the sorted order is now. The keys stay as they are.
   *
   * @param indices int64, as many as the keys
   */
  public static void argsort(Tensor keys, Tensor indices, Order order) {
    requireCount(indices, keys.count(), "an index for each element", keys);
    TensorCalls.argsort(keys, null, indices, order);
  }

  /**
   * Writes the first k keys of the sorted order and where they are now, without sorting the rest.
   * {@link Order#DESCENDING} gives the largest.
   *
   * @param values k elements of the keys' type
   * @param indices k elements of int64
   */
  public static void topK(Tensor keys, Tensor values, Tensor indices, Order order) {
    TensorCalls.argsort(keys, requireNonNull(values, "values"), indices, order);
  }

  /**
   * Counts the samples in even, half-open bins. The bin of {@code x} is {@code floor((x - lower) *
   * bins / (upper - lower))} in exact arithmetic. NaNs and samples outside are dropped.
   *
   * @param bins 1 to 2^24
   * @throws IllegalArgumentException if the range is empty or not finite
   */
  public static long[] histogram(Tensor samples, int bins, double lower, double upper) {
    return TensorCalls.histogram(samples, bins, new double[] {lower, upper});
  }

  /** Does the same, and overwrites an int64 tensor that has one element for each bin. */
  public static void histogram(Tensor samples, Tensor counts, double lower, double upper) {
    TensorCalls.histogram(samples, new double[] {lower, upper}, counts);
  }

  /**
   * Counts the samples from each edge up to the next. NaNs and samples outside are dropped.
   *
   * @param edges two or more finite values, each above the one before
   */
  public static long[] histogram(Tensor samples, double[] edges) {
    return TensorCalls.histogram(samples, Math.max(edges.length - 1, 0), edges);
  }

  /**
   * Writes {@code left + right}. Floats of up to 32 bits compute in float32, integers exactly, and
   * any other mix in float64. An integer output saturates, as in any cast.
   *
   * @param output may be an input
   */
  public static void add(Tensor left, Tensor right, Tensor output) {
    TensorCalls.elementwise(1, left, Abi.NCAST_SUM, requireNonNull(right, "right"), output);
  }

  /** Writes {@code left * right}, by the rules of {@link #add}. */
  public static void multiply(Tensor left, Tensor right, Tensor output) {
    TensorCalls.elementwise(1, left, Abi.NCAST_PROD, requireNonNull(right, "right"), output);
  }

  /** Writes {@code alpha * x}, by the rules of {@link #add}. */
  public static void scale(double alpha, Tensor x, Tensor output) {
    TensorCalls.elementwise(alpha, x, Abi.NCAST_SUM, null, output);
  }

  /** Writes {@code alpha * x + y}, by the rules of {@link #add}. The two steps are not fused. */
  public static void axpy(double alpha, Tensor x, Tensor y, Tensor output) {
    TensorCalls.elementwise(alpha, x, Abi.NCAST_SUM, requireNonNull(y, "y"), output);
  }

  private static void requireQueryAndScores(Tensor matrix, Tensor query, Tensor scores) {
    if (query.count() != Shapes.columns(matrix.shape())) {
      throw new IllegalArgumentException(
          "the query %s is not as long as a row of %s".formatted(query, matrix));
    }
    requireOneForEachRow(scores, matrix);
  }

  private static void requireOneForEachRow(Tensor output, Tensor input) {
    requireCount(output, Shapes.rows(input.shape()), "a result for each row", input);
  }

  private static void requireCount(Tensor output, long count, String what, Tensor input) {
    if (output.count() != count) {
      throw new IllegalArgumentException(
          "%s of %s needs an output of size %d, not %s".formatted(what, input, count, output));
    }
  }
}
