package org.narrowcast.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Random;
import java.util.function.IntFunction;
import org.narrowcast.Cast;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Overflow;
import org.narrowcast.Tensor;

/** A tensor's bytes on the heap, seen as one code for each real value or half of a complex one. */
public final class Codes {
  private static final double[] SPECIALS = {
    0.0,
    -0.0,
    Double.NaN,
    Double.POSITIVE_INFINITY,
    Double.NEGATIVE_INFINITY,
    1,
    -1,
    65504,
    0x1p63,
    -0x1p63,
    0x1p64,
    0x1p31,
    255.5,
    Float.MAX_VALUE,
    Float.MIN_VALUE
  };

  private final DataType type;
  private final int count;
  private final byte[] bytes;

  public Codes(DataType type, int count, byte[] bytes) {
    this.type = type;
    this.count = count;
    this.bytes = bytes;
  }

  public static Codes of(Tensor tensor) {
    return new Codes(tensor.type(), Math.toIntExact(tensor.count()), tensor.toByteArray());
  }

  /** Returns the nearest codes to the values. */
  public static Codes of(DataType type, double... values) {
    int count = type == type.part() ? values.length : values.length / 2;
    return generate(
        type, count, i -> Oracle.encode(type.part(), Real.of(values[i]), Cast.DEFAULT, 0));
  }

  public static Codes generate(DataType type, int count, IntFunction<BigInteger> codeAt) {
    int bits = type.part().bits();
    Codes codes = new Codes(type, count, new byte[(int) (((long) count * type.bits() + 7) / 8)]);
    for (int i = 0; i < codes.parts(); i++) {
      BigInteger code = codeAt.apply(i);
      BigInteger shifted = code.shiftLeft(i * bits % 8);
      for (int bit = 0; bit < i * bits % 8 + bits; bit += 8) {
        codes.bytes[(i * bits + bit) / 8] |= shifted.shiftRight(bit).byteValue();
      }
    }
    return codes;
  }

  /**
   * Returns ordinary values, which take the vector paths, but for a last third in which any code
   * and every special value turn up.
   */
  public static Codes random(DataType type, int count, Random random) {
    DataType part = type.part();
    int wildFrom = (type == part ? count : 2 * count) * 2 / 3;
    double spread = Math.scalb(1.0, random.nextInt(-12, 8));
    return generate(type, count, i -> randomCode(part, i >= wildFrom, spread, random));
  }

  private static BigInteger randomCode(DataType type, boolean wild, double spread, Random random) {
    if (type == DataType.FLOAT8_E8M0FNU) {
      return new BigInteger(8, random);
    }
    if (wild && random.nextInt(4) == 0) {
      return Oracle.encode(
          type, Real.of(SPECIALS[random.nextInt(SPECIALS.length)]), Cast.DEFAULT, 0);
    }
    if (!Oracle.isFloat(type)) {
      return wild
          ? new BigInteger(type.bits(), random)
          : Oracle.encode(type, Real.of(random.nextInt(-9, 10)), Cast.DEFAULT, 0);
    }
    // Past 32 bits, most codes would have thousands of decimal digits.
    if (wild && type.bits() <= 32) {
      return new BigInteger(type.bits(), random);
    }
    double value =
        random.nextGaussian() * (wild ? Math.scalb(1.0, random.nextInt(-160, 140)) : spread);
    BigDecimal tail = new BigDecimal(type.bits() > 64 ? Math.ulp(value) * random.nextDouble() : 0);
    Cast finite = Cast.of(Overflow.SATURATE);
    return Oracle.encode(type, Real.of(new BigDecimal(value).add(tail)), finite, 0);
  }

  public DataType type() {
    return type;
  }

  public int count() {
    return count;
  }

  public byte[] bytes() {
    return bytes;
  }

  /** Returns the number of codes, which is twice the count for a complex type. */
  public int parts() {
    return type == type.part() ? count : 2 * count;
  }

  public BigInteger codeAt(int i) {
    int width = type.part().bits() / 8;
    if (width == 0) {
      int code = 0;
      for (int bit = 0, at = i * type.bits(); bit < type.bits(); bit++, at++) {
        code |= (bytes[at / 8] >> (at % 8) & 1) << bit;
      }
      return BigInteger.valueOf(code);
    }
    byte[] bigEndian = new byte[width];
    for (int b = 0; b < width; b++) {
      bigEndian[width - 1 - b] = bytes[i * width + b];
    }
    return new BigInteger(1, bigEndian);
  }

  public Real valueAt(int i) {
    return Oracle.decode(type.part(), codeAt(i));
  }

  /** Returns these codes over and over, up to {@code newCount} elements. */
  public Codes repeatedTo(int newCount) {
    if (type.bits() < 8) {
      return generate(type, newCount, i -> codeAt(i % count));
    }
    byte[] repeated = new byte[(int) type.byteSize(newCount)];
    for (int at = 0; at < repeated.length; at += bytes.length) {
      System.arraycopy(bytes, 0, repeated, at, Math.min(bytes.length, repeated.length - at));
    }
    return new Codes(type, newCount, repeated);
  }

  /** Returns what the oracle says a cast gives. */
  public Codes castTo(DataType target, Cast cast) {
    boolean addsImaginary = type == type.part() && target != target.part();
    Cast rules = cast.firstIndex(cast.firstIndex() * (target == target.part() ? 1 : 2));
    return generate(
        target,
        count,
        i ->
            addsImaginary && i % 2 == 1
                ? BigInteger.ZERO
                : Oracle.cast(target.part(), valueAt(addsImaginary ? i / 2 : i), rules, i));
  }

  public Tensor on(Device device) {
    Tensor tensor = Tensor.zeros(type, device, count);
    tensor.copyFrom(bytes);
    return tensor;
  }

  /** Fails at the first code that differs, with what {@code explain} says of that position. */
  public void assertHeldBy(Tensor tensor, IntFunction<String> explain) {
    Codes actual = of(tensor);
    assertThat(actual.bytes).hasSameSizeAs(bytes);
    int mismatch = Arrays.mismatch(actual.bytes, bytes);
    if (mismatch < 0) {
      return;
    }
    for (int i = (int) (8L * mismatch / type.part().bits()); i < parts(); i++) {
      assertThat(actual.codeAt(i).toString(16))
          .as("code %d of %s, for %s", i, tensor, explain.apply(i))
          .isEqualTo(codeAt(i).toString(16));
    }
    fail("the spare bits of the last byte of %s differ", tensor);
  }
}
