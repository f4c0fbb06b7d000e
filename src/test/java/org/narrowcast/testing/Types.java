package org.narrowcast.testing;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Predicate;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Overflow;
import org.narrowcast.Rounding;

/** Families of types and rules to loop over. */
public final class Types {
  public static final List<DataType> FLOAT8 =
      where(type -> Oracle.isFloat(type) && type.bits() == 8);
  public static final List<DataType> NARROW =
      where(type -> Oracle.isFloat(type) && type.bits() < 32);

  private Types() {}

  public static List<DataType> where(Predicate<DataType> test) {
    return Arrays.stream(DataType.values()).filter(test).toList();
  }

  /** Returns the types that a device computes in. */
  public static List<DataType> on(Device device) {
    return where(type -> !device.isCuda() || type.part().bits() <= 64);
  }

  public static <T> T pick(List<T> choices, Random random) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Returns the roundings that a cast to this type takes. */
  public static List<Rounding> roundingsTo(DataType target) {
    return Arrays.stream(Rounding.values())
        .filter(rounding -> rounding != Rounding.VIA_FLOAT16 || target.bits() == 8)
        .toList();
  }

  /** Returns any rules for a target, with indices that cross a multiple of 2^32. */
  public static Cast randomCast(DataType target, Random random) {
    Cast cast = Cast.of(pick(roundingsTo(target), random)).seed(random.nextLong());
    cast = cast.firstIndex(random.nextBoolean() ? 0 : (3L << 32) - random.nextInt(100));
    return random.nextInt(3) == 0 ? cast : cast.overflow(pick(List.of(Overflow.values()), random));
  }
}
