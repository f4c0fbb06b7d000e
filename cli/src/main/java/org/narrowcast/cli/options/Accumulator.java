package org.narrowcast.cli.options;

import java.util.Locale;
import java.util.function.UnaryOperator;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;

/** The value of {@code --accumulate}: default, auto, wide, exact or a type. */
public record Accumulator(String name, UnaryOperator<Reduction> choice) {
  static final Accumulator DEFAULT = new Accumulator("default", reduction -> reduction);

  /** The true result, rounded once. */
  public static final Accumulator EXACT = new Accumulator("exact", Reduction::exact);

  /** Reads the value as it is typed. */
  public static Accumulator parse(String text) {
    return switch (text.strip().toLowerCase(Locale.ROOT)) {
      case "default" -> DEFAULT;
      case "auto" -> new Accumulator("auto", Reduction::auto);
      case "wide" -> new Accumulator("wide", Reduction::wide);
      case "exact" -> EXACT;
      default -> named(text);
    };
  }

  /** Returns the accumulator that is this type. */
  public static Accumulator of(DataType type) {
    return new Accumulator(type.toString(), reduction -> reduction.accumulateIn(type));
  }

  private static Accumulator named(String text) {
    try {
      return of(DataType.parse(text));
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "give default, auto, wide, exact or a type: " + e.getMessage(), e);
    }
  }

  /** Returns the reduction with this accumulator. */
  public Reduction applyTo(Reduction reduction) {
    return choice.apply(reduction);
  }

  @Override
  public String toString() {
    return name;
  }
}
