package org.narrowcast.cli.options;

import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.narrowcast.DataType;
import org.narrowcast.Overflow;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.Rounding;
import org.narrowcast.collective.Transport;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/**
 * The names that options take. Help texts and shell completion get them from the nested classes,
 * through {@code completionCandidates}, and a test tries each one on its option.
 */
public final class Names {
  /** MPI's short names. */
  private static final Map<String, Operator> OPERATOR_ALIASES =
      Map.of(
          "band", Operator.BITWISE_AND,
          "bor", Operator.BITWISE_OR,
          "bxor", Operator.BITWISE_XOR,
          "land", Operator.LOGICAL_AND,
          "lor", Operator.LOGICAL_OR,
          "lxor", Operator.LOGICAL_XOR,
          "mean", Operator.AVG);

  private Names() {}

  /** A constant as it is typed: {@code nearest-even}. */
  public static String of(Enum<?> constant) {
    return spelling(constant.name());
  }

  private static List<String> all(Class<? extends Enum<?>> type) {
    return Arrays.stream(type.getEnumConstants()).map(Names::of).toList();
  }

  private static <E extends Enum<E>> E parse(Class<E> type, String text) {
    int index = all(type).indexOf(spelling(text));
    if (index < 0) {
      throw new IllegalArgumentException(
          "'" + text + "' is not one of " + String.join(", ", all(type)));
    }
    return type.getEnumConstants()[index];
  }

  /** Reads an operator, by its own name or by an alias. */
  public static Operator operator(String text) {
    Operator aliased = OPERATOR_ALIASES.get(spelling(text));
    return aliased != null ? aliased : parse(Operator.class, text);
  }

  private static String spelling(String text) {
    return text.strip().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** Reads a constant as it is typed. */
  public static <E extends Enum<E>> ITypeConverter<E> converter(Class<E> type) {
    return converter(text -> parse(type, text));
  }

  /** Shows the parser's own message, without picocli's wrapping. */
  public static <T> ITypeConverter<T> converter(Function<String, T> parser) {
    return text -> {
      try {
        return parser.apply(text);
      } catch (IllegalArgumentException | UnsupportedOperationException e) {
        throw new TypeConversionException(e.getMessage());
      }
    };
  }

  private static Stream<String> castTargets() {
    return Arrays.stream(DataType.values())
        .filter(type -> type != DataType.FLOAT8_E8M0FNU)
        .map(DataType::toString);
  }

  abstract static class Choices implements Iterable<String> {
    private final List<String> names;

    Choices(Stream<String> names) {
      this.names = names.toList();
    }

    @Override
    public Iterator<String> iterator() {
      return names.iterator();
    }
  }

  /** The types that values can be cast to. */
  public static final class Types extends Choices {
    Types() {
      super(castTargets());
    }
  }

  /** Those types, and a scheme of each kind. */
  public static final class Formats extends Choices {
    /** Describes an option that takes one of these. */
    public static final String HELP =
        "A type or a scaled format: ${COMPLETION-CANDIDATES}. See 'narrowcast info'.";

    Formats() {
      super(
          Stream.concat(
              castTargets(),
              Stream.of(
                  "e4m3fn/tensor",
                  "e4m3fn/row",
                  "e4m3fn/128",
                  "e4m3fn/128x128",
                  "int8/row",
                  "int8/128",
                  "mxfp8",
                  "mxfp8-ocp",
                  "mxfp6-e2m3",
                  "mxfp6-e3m2",
                  "mxfp4",
                  "nvfp4")));
    }
  }

  /** A wire of each kind. */
  public static final class Wires extends Choices {
    /** Lists them. */
    public Wires() {
      super(
          Stream.of(
              "bf16",
              "fp16",
              "int8/128",
              "e4m3fn/128",
              "e4m3b15/128",
              "mxfp8",
              "mxfp6-e2m3",
              "mxfp4"));
    }
  }

  static final class Transports extends Choices {
    Transports() {
      super(all(Transport.class).stream());
    }
  }

  /** Every operator. */
  public static final class Operators extends Choices {
    /** Lists them. */
    public Operators() {
      super(all(Operator.class).stream());
    }
  }

  /** The accumulators that are not types, and the usual types. */
  public static final class Accumulators extends Choices {
    /** Lists them. */
    public Accumulators() {
      super(
          Stream.of("default", "auto", "wide", "exact", "float16", "float32", "float64", "int64"));
    }
  }

  static final class Roundings extends Choices {
    Roundings() {
      super(all(Rounding.class).stream());
    }
  }

  static final class Overflows extends Choices {
    Overflows() {
      super(all(Overflow.class).stream());
    }
  }
}
