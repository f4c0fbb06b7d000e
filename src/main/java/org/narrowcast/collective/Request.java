package org.narrowcast.collective;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/** One rank's call of a collective, as an {@link Algorithm} or a {@link Selector} sees it. */
public final class Request {
  private final Collective collective;
  private final @Nullable Tensor input;
  private final @Nullable Tensor output;
  private final Tensor either;
  private final @Nullable Reduction reduction;
  private final int root;
  private final int ranks;

  Request(
      Collective collective,
      @Nullable Tensor input,
      @Nullable Tensor output,
      @Nullable Reduction reduction,
      int root,
      int ranks) {
    this.collective = collective;
    this.input = input;
    this.output = output;
    this.either = requireNonNull(input != null ? input : output);
    this.reduction = reduction;
    this.root = root;
    this.ranks = ranks;
  }

  /** Returns which collective was called. */
  public Collective collective() {
    return collective;
  }

  /**
   * Returns this rank's input.
   *
   * @throws IllegalStateException if it passed none
   */
  public Tensor input() {
    return present(input, "input");
  }

  /**
   * Returns this rank's output, which is the input in a call in place.
   *
   * @throws IllegalStateException if it passed none
   */
  public Tensor output() {
    return present(output, "output");
  }

  /**
   * Returns the operator, the accumulator, the rounding and the wire.
   *
   * @throws IllegalStateException if the collective is no reduction
   */
  public Reduction reduction() {
    return present(reduction, "reduction");
  }

  /** Returns the root, or 0 if the collective has none. */
  public int root() {
    return root;
  }

  /** Returns the inputs' type. */
  public DataType type() {
    return either.type();
  }

  /** Returns where the data lies. */
  public Device device() {
    return either.device();
  }

  /**
   * Returns the elements in one rank's input, or in its output for a scatter or a reduceScatter.
   * All ranks get the same number.
   */
  public long count() {
    return switch (collective) {
      case SCATTER, REDUCE_SCATTER, BROADCAST -> output().count();
      default -> input().count();
    };
  }

  /** Returns the number of ranks. */
  public int ranks() {
    return ranks;
  }

  @Override
  public String toString() {
    return collective + " of " + count() + " " + type() + " on " + device();
  }

  private <T> T present(@Nullable T value, String role) {
    if (value == null) {
      throw new IllegalStateException("this rank's " + collective + " has no " + role);
    }
    return value;
  }
}
