package org.narrowcast;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How values get into a float type that cannot hold them.
 *
 * <pre>{@code
 * weights.to(DataType.FLOAT8_E4M3FN, Cast.of(Rounding.STOCHASTIC).seed(step));
 * }</pre>
 *
 * <p>A rule that is not set is the target's own. That is {@link Rounding#NEAREST_EVEN}, except that
 * casts (not reductions) to the two b15 types use {@link Rounding#VIA_FLOAT16}; and a type with an
 * infinity overflows to it, while the others saturate. A cast to an integer always truncates and
 * saturates. Instances are immutable.
 */
public final class Cast implements Serializable {
  /** Leaves every rule to the target type. */
  public static final Cast DEFAULT = new Cast(null, null, 0, 0);

  private static final long serialVersionUID = 1;

  private final @Nullable Rounding rounding;
  private final @Nullable Overflow overflow;
  private final long seed;
  private final long firstIndex;

  private Cast(
      @Nullable Rounding rounding, @Nullable Overflow overflow, long seed, long firstIndex) {
    this.rounding = rounding;
    this.overflow = overflow;
    this.seed = seed;
    this.firstIndex = firstIndex;
  }

  /** Returns a cast with this rounding. */
  public static Cast of(Rounding rounding) {
    return DEFAULT.rounding(rounding);
  }

  /** Returns a cast with this overflow rule. */
  public static Cast of(Overflow overflow) {
    return DEFAULT.overflow(overflow);
  }

  /** Returns a copy with this rounding. */
  public Cast rounding(Rounding rule) {
    return new Cast(requireNonNull(rule, "rounding"), overflow, seed, firstIndex);
  }

  /** Returns the rounding, or null if it is left to the target type. */
  public @Nullable Rounding rounding() {
    return rounding;
  }

  /** Returns a copy with this overflow rule. */
  public Cast overflow(Overflow rule) {
    return new Cast(rounding, requireNonNull(rule, "overflow"), seed, firstIndex);
  }

  /** Returns the overflow rule, or null if it is left to the target type. */
  public @Nullable Overflow overflow() {
    return overflow;
  }

  /** Returns a copy with this seed for {@link Rounding#STOCHASTIC}. Change it from step to step. */
  public Cast seed(long value) {
    return new Cast(rounding, overflow, value, firstIndex);
  }

  /** Returns the seed, which is 0 unless set. */
  public long seed() {
    return seed;
  }

  /**
   * Returns a copy whose stochastic rounding counts elements from {@code index}, so that a tensor
   * cast in pieces gets the bits that it would get whole.
   */
  public Cast firstIndex(long index) {
    if (index < 0) {
      throw new IllegalArgumentException(
          "the first index is " + index + ", but cannot be negative");
    }
    return new Cast(rounding, overflow, seed, index);
  }

  /** Returns the index of element 0, which is 0 unless set. */
  public long firstIndex() {
    return firstIndex;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Cast that
        && rounding == that.rounding
        && overflow == that.overflow
        && seed == that.seed
        && firstIndex == that.firstIndex;
  }

  @Override
  public int hashCode() {
    return Objects.hash(rounding, overflow, seed, firstIndex);
  }

  @Override
  public String toString() {
    return "Cast[rounding="
        + Objects.toString(rounding, "default")
        + ", overflow="
        + Objects.toString(overflow, "default")
        + (rounding == Rounding.STOCHASTIC ? ", seed=" + seed + ", firstIndex=" + firstIndex : "")
        + "]";
  }
}
