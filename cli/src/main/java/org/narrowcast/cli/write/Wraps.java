package org.narrowcast.cli.write;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Reduction.Operator;
import org.narrowcast.Tensor;
import org.narrowcast.cli.pieces.Doubles;
import org.narrowcast.cli.pieces.Piece;
import org.narrowcast.cli.pieces.Range;
import org.narrowcast.cli.pieces.Scratch;
import org.narrowcast.cli.text.Table;
import org.narrowcast.cli.text.Text;

/** Counts the integer results that wrapped around. Any thread may add to it. */
final class Wraps {
  private record Place(String tensor, Piece piece) {}

  /** By place, since a piece is read twice where its tensor has one scale. */
  private final Map<Place, Long> counts = new ConcurrentHashMap<>();

  /** Looks at one piece of a group's reduction, whose true values are {@code reference}. */
  void count(
      Operands.Group group,
      Piece piece,
      Reduction reduction,
      DataType resultType,
      Tensor reference,
      Scratch scratch) {
    DataType type = wrappingType(reduction, group.first().type(), resultType);
    if (type == null) {
      return;
    }
    Range range = Range.of(type);
    long count = 0;
    for (Doubles values = new Doubles(reference, scratch); values.hasNext(); ) {
      count += Arrays.stream(values.next()).filter(range::excludes).count();
    }
    if (count > 0) {
      counts.put(new Place(group.first().entry().name(), piece), count);
    }
  }

  Table addTo(Table table) {
    long total = counts.values().stream().mapToLong(Long::longValue).sum();
    if (total == 0) {
      return table;
    }
    return table.row(
        "wrapped",
        Text.count(total, "integer")
            + " overflowed and wrapped around; --to names a wider result, and --accumulate a"
            + " wider running value");
  }

  /** Returns the integer type that holds the running result, or null if there is none. */
  private static @Nullable DataType wrappingType(
      Reduction reduction, DataType input, DataType output) {
    Operator operator = reduction.operator();
    DataType running =
        switch (reduction.accumulation()) {
          case DEFAULT -> operator == Operator.PROD || output == input ? input : null;
          case AUTO, WIDE -> input;
          case NAMED -> reduction.accumulatorType();
          case EXACT -> null;
        };
    boolean grows = operator == Operator.SUM || operator == Operator.PROD;
    return grows && running != null && running.kind() == DataType.Kind.INTEGER ? running : null;
  }
}
