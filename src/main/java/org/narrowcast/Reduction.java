package org.narrowcast;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Abi.ncast_scaled;
import org.narrowcast.internal.ArithmeticCalls;
import org.narrowcast.internal.Call;

/**
 * How several tensors, or several ranks' tensors, become one: an operator, and how its result is
 * rounded.
 *
 * <pre>{@code
 * Reduction.avg().apply(List.of(a, b, c), out);
 * }</pre>
 *
 * <p>Unless an accumulator is named, a sum or an average is the true one, cast once to the output's
 * type, so it depends on nothing but the values. With {@link #wide}, {@link #accumulateIn} or
 * {@link #auto}, each element starts from input 0, takes in the other inputs in order, and is
 * rounded to the accumulator after each step. Either way the bits are the same on every device,
 * rank and instruction set. Instances are immutable.
 */
public final class Reduction implements Serializable {
  private static final long serialVersionUID = 1;

  /** What is done with each pair of values. */
  public enum Operator {
    /** Adds. Integers wrap in an accumulator, and by default if the output has their type. */
    SUM,
    /** Multiplies. Integers wrap; a complex product is (ac - bd, ad + bc), each step rounded. */
    PROD,
    /** Takes the least. Any NaN gives NaN, and -0 is below +0. */
    MIN,
    /** Takes the greatest. Any NaN gives NaN, and +0 is above -0. */
    MAX,
    /** Adds, then divides. An integer accumulator or output truncates toward zero. */
    AVG,
    /** And of integers' bits. */
    BITWISE_AND,
    /** Or of integers' bits. */
    BITWISE_OR,
    /** Exclusive or of integers' bits. */
    BITWISE_XOR,
    /** 1 if neither integer or bool is zero, else 0. */
    LOGICAL_AND,
    /** 1 if either integer or bool is not zero, else 0. */
    LOGICAL_OR,
    /** 1 if just one integer or bool is not zero, else 0. */
    LOGICAL_XOR;

    /** Returns the name in messages and on the command line, such as {@code bitwise-and}. */
    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
  }

  /** How the accumulator is chosen. */
  public enum Accumulation {
    /** See {@link Reduction#auto}. */
    AUTO,
    /** See {@link Reduction#wide}. */
    WIDE,
    /** See {@link Reduction#exact}. */
    EXACT,
    /** See {@link Reduction#accumulateIn}. */
    NAMED,
    /**
     * None was named. A sum or an average is the true one, cast once, but integers that are summed
     * into their own type wrap. Other operators, float80, float128, quantized values, wires and
     * {@link Tensors} are {@link #WIDE}.
     */
    DEFAULT
  }

  private static final Reduction SUM = of(Operator.SUM);
  private static final Reduction AVG = of(Operator.AVG);

  private final Operator operator;
  private final Accumulation accumulation;
  private final @Nullable DataType accumulatorType;
  private final Cast cast;
  private final @Nullable Quantization wire;

  private Reduction(
      Operator operator,
      Accumulation accumulation,
      @Nullable DataType accumulatorType,
      Cast cast,
      @Nullable Quantization wire) {
    this.operator = operator;
    this.accumulation = accumulation;
    this.accumulatorType = accumulatorType;
    this.cast = cast;
    this.wire = wire;
  }

  /** Returns a reduction with this operator and the {@link Accumulation#DEFAULT} accumulator. */
  public static Reduction of(Operator operator) {
    return new Reduction(
        requireNonNull(operator, "operator"), Accumulation.DEFAULT, null, Cast.DEFAULT, null);
  }

  /** Returns the true sum, rounded once. Integers that are summed into their own type wrap. */
  public static Reduction sum() {
    return SUM;
  }

  /** Returns a product, which accumulates {@linkplain #wide wide}. */
  public static Reduction prod() {
    return of(Operator.PROD);
  }

  /** Returns the minimum. */
  public static Reduction min() {
    return of(Operator.MIN);
  }

  /** Returns the maximum. */
  public static Reduction max() {
    return of(Operator.MAX);
  }

  /** Returns the true average, rounded once. */
  public static Reduction avg() {
    return AVG;
  }

  /**
   * Returns a copy that accumulates in {@code type}: the inputs' own or, if it holds all their
   * values, float16, float32, float64, int64 or a wider complex type.
   */
  public Reduction accumulateIn(DataType type) {
    return new Reduction(operator, Accumulation.NAMED, requireNonNull(type, "type"), cast, wire);
  }

  /** Returns a copy that accumulates narrower floats in float32, and complex32 in complex64. */
  public Reduction wide() {
    return new Reduction(operator, Accumulation.WIDE, null, cast, wire);
  }

  /**
   * Returns a copy that accumulates in the inputs' own type, as MSCCL++'s AUTO does, so narrow
   * floats lose small terms. An average accumulates {@linkplain #wide wide}.
   */
  public Reduction auto() {
    return new Reduction(operator, Accumulation.AUTO, null, cast, wire);
  }

  /**
   * Returns a copy that insists on the true sum or average, cast once. Unlike the default, it also
   * holds along a tensor, saturates integers of any output type, and is refused where it cannot
   * hold: for other operators, quantized values, wires and parts of over 64 bits.
   */
  public Reduction exact() {
    return new Reduction(operator, Accumulation.EXACT, null, cast, wire);
  }

  /**
   * Returns a copy with these rules for the final cast, and for each step in an accumulator
   * narrower than float32. Unless they name another, the rounding is to nearest-even for every
   * type.
   */
  public Reduction cast(Cast rules) {
    return new Reduction(
        operator, accumulation, accumulatorType, requireNonNull(rules, "cast"), wire);
  }

  /** Returns the rules for roundings. */
  public Cast cast() {
    return cast;
  }

  /** Returns a copy with which a collective sends float32 data quantized in this scheme. */
  public Reduction wire(Quantization scheme) {
    return new Reduction(
        operator, accumulation, accumulatorType, cast, requireNonNull(scheme, "wire"));
  }

  /** Returns a copy with which a collective sends float32 data in a narrower float, unscaled. */
  public Reduction wire(DataType type) {
    return wire(Quantization.unscaled(type));
  }

  /** Returns how a collective sends its data, or null for as it stands. */
  public @Nullable Quantization wire() {
    return wire;
  }

  /** Returns the operator. */
  public Operator operator() {
    return operator;
  }

  /** Returns how the accumulator is chosen. */
  public Accumulation accumulation() {
    return accumulation;
  }

  /** Returns the type given to {@link #accumulateIn}, or null if none was. */
  public @Nullable DataType accumulatorType() {
    return accumulatorType;
  }

  /**
   * Checks that this operator and accumulator exist for a type on a kind of device, which need not
   * be present. Every reduction makes this same check before any work.
   *
   * @throws UnsupportedOperationException with what would be accepted
   */
  public void check(DataType type, Device device) {
    Call.check(statusOfCheck(type, device));
  }

  /** Returns whether {@link #check} passes. */
  public boolean supports(DataType type, Device device) {
    return statusOfCheck(type, device) == Abi.NCAST_OK;
  }

  /**
   * Reduces the inputs, element by element, in one pass and with no allocation.
   *
   * @param inputs one or more, of one type, count and device
   * @param output of 8 bits or more, and complex just if the inputs are; it may be one of the
   *     inputs, but may not overlap one in part
   */
  public void apply(List<Tensor> inputs, Tensor output) {
    try (Call call = Call.begin()) {
      int count = inputs.size();
      Call.check(
          ArithmeticCalls.reduce(
              call.inputs(inputs, count),
              count,
              call.output(output).address(),
              call.reduction(this).address(),
              Call.stream(output.device())));
    }
  }

  /**
   * Dequantizes the inputs and reduces them in float32, in one pass.
   *
   * @param inputs one or more, of one scheme, shape and device
   * @param output floats that overlap no input
   */
  public void applyQuantized(List<QuantizedTensor> inputs, Tensor output) {
    List<QuantizedTensor> all = List.copyOf(inputs);
    try (Call call = Call.begin()) {
      long columns = all.isEmpty() ? output.count() : all.get(0).columns;
      reduceScaled(call, all, call.unscaled(call.output(output)), columns, output.device());
    }
  }

  /** Does the same, and quantizes the result into an output of any scheme, in that one pass. */
  public void applyQuantized(List<QuantizedTensor> inputs, QuantizedTensor output) {
    try (Call call = Call.begin()) {
      reduceScaled(
          call,
          List.copyOf(inputs),
          call.scaledOutput(output),
          output.columns,
          output.codes().device());
    }
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Reduction that
        && operator == that.operator
        && accumulation == that.accumulation
        && accumulatorType == that.accumulatorType
        && cast.equals(that.cast)
        && Objects.equals(wire, that.wire);
  }

  @Override
  public int hashCode() {
    return Objects.hash(operator, accumulation, accumulatorType, cast, wire);
  }

  /** Returns a description for people, such as {@code sum in float32}. */
  @Override
  public String toString() {
    String accumulator =
        switch (accumulation) {
          case DEFAULT -> "";
          case AUTO -> ", auto";
          case WIDE -> ", wide";
          case EXACT -> ", exact";
          case NAMED -> " in " + accumulatorType;
        };
    return operator
        + accumulator
        + (cast.equals(Cast.DEFAULT) ? "" : ", " + cast)
        + (wire == null ? "" : ", wire " + wire);
  }

  private int statusOfCheck(DataType type, Device device) {
    try (Call call = Call.begin()) {
      return Abi.ncast_check_reduction(type.id(), device.index(), call.reduction(this));
    }
  }

  private void reduceScaled(
      Call call, List<QuantizedTensor> inputs, ncast_scaled output, long columns, Device device) {
    for (QuantizedTensor input : inputs) {
      if (input.columns != columns) {
        throw new IllegalArgumentException(
            "the shapes differ: " + input + " does not have rows of " + columns);
      }
    }
    Call.check(
        Abi.ncast_reduce_scaled(
            call.scaledInputs(inputs),
            inputs.size(),
            output,
            columns,
            call.reduction(this),
            Call.stream(device)));
  }
}
