package org.narrowcast;

import static org.narrowcast.FloatCodec.Specials.ALL_ONES;
import static org.narrowcast.FloatCodec.Specials.IEEE;
import static org.narrowcast.FloatCodec.Specials.MINUS_ZERO;
import static org.narrowcast.FloatCodec.Specials.NONE;
import static org.narrowcast.FloatCodec.Specials.TOP_AND_MINUS_ZERO;

import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * The type of a tensor's elements. In memory they are little-endian.
 *
 * <p>Everything here but the two methods that take arrays is plain Java, and works on any platform
 * without the native library.
 */
public enum DataType {
  /** One byte: 0 is false, and anything else true. */
  BOOL(0, Kind.BOOL, 8),
  /** A signed 8-bit integer. */
  INT8(1, Kind.INTEGER, 8),
  /** An unsigned 8-bit integer. */
  UINT8(2, Kind.INTEGER, 8),
  /** A signed 16-bit integer. */
  INT16(3, Kind.INTEGER, 16),
  /** An unsigned 16-bit integer. */
  UINT16(4, Kind.INTEGER, 16),
  /** A signed 32-bit integer. */
  INT32(5, Kind.INTEGER, 32),
  /** An unsigned 32-bit integer. */
  UINT32(6, Kind.INTEGER, 32),
  /** A signed 64-bit integer. */
  INT64(7, Kind.INTEGER, 64),
  /** An unsigned 64-bit integer. */
  UINT64(8, Kind.INTEGER, 64),
  /** IEEE 754 binary16. */
  FLOAT16(9, 5, 10, 15, IEEE),
  /** The upper half of a float32. */
  BFLOAT16(10, 8, 7, 127, IEEE),
  /** IEEE 754 binary32, Java's {@code float}. */
  FLOAT32(11, 8, 23, 127, IEEE),
  /** IEEE 754 binary64, Java's {@code double}. */
  FLOAT64(12, 11, 52, 1023, IEEE),
  /** IEEE 754 binary128. */
  FLOAT128(13, Kind.REAL, 128),
  /** x87's extended format in 16 bytes: {@code long double}, and NumPy's float128, on x86-64. */
  FLOAT80(14, Kind.REAL, 128),
  /** A pair of float16, the real part first. */
  COMPLEX32(15, Kind.COMPLEX, 32),
  /** A pair of float32, the real part first. */
  COMPLEX64(16, Kind.COMPLEX, 64),
  /** A pair of float64, the real part first. */
  COMPLEX128(17, Kind.COMPLEX, 128),
  /** A pair of float128, the real part first. */
  COMPLEX256(18, Kind.COMPLEX, 256),
  /** A pair of float80, the real part first. */
  COMPLEX160(19, Kind.COMPLEX, 256),
  /** MSCCL++'s software fp8, up to 0.9375. Exponent 15 and 0x80 are NaN. */
  FLOAT8_E4M3B15(20, 4, 3, 15, TOP_AND_MINUS_ZERO),
  /** The same with every code finite, up to 1.875: Triton's {@code fp8e4b15}. */
  FLOAT8_E4M3B15FN(21, 4, 3, 15, NONE),
  /** OCP's E4M3, up to 448, with NaN and no infinity. */
  FLOAT8_E4M3FN(22, 4, 3, 7, ALL_ONES),
  /** OCP's E5M2, up to 57344: the upper half of a float16. */
  FLOAT8_E5M2(23, 5, 2, 15, IEEE),
  /** AMD's E4M3, up to 240. 0x80 is NaN. */
  FLOAT8_E4M3FNUZ(24, 4, 3, 8, MINUS_ZERO),
  /** AMD's E5M2, up to 57344. 0x80 is NaN. */
  FLOAT8_E5M2FNUZ(25, 5, 2, 16, MINUS_ZERO),
  /** E4M3 with a bias of 11, up to 30. 0x80 is NaN. */
  FLOAT8_E4M3B11FNUZ(26, 4, 3, 11, MINUS_ZERO),
  /** E4M3 with IEEE's infinities, up to 240: ml_dtypes' {@code float8_e4m3}. */
  FLOAT8_E4M3IEEE(27, 4, 3, 7, IEEE),
  /** E3M4 with IEEE's infinities, up to 15.5. */
  FLOAT8_E3M4(28, 3, 4, 3, IEEE),
  /** OCP's fp4, up to 6. Two fill a byte, the first in the low bits. */
  FLOAT4_E2M1FN(29, 2, 1, 1, NONE),
  /** The power-of-two scale of the MX formats. It is decoded, but never cast to. 0xFF is NaN. */
  FLOAT8_E8M0FNU(30, Kind.REAL, 8),
  /** OCP's fp6 E2M3, up to 7.5. Four fill three bytes, the first in the low bits. */
  FLOAT6_E2M3FN(31, 2, 3, 1, NONE),
  /** OCP's fp6 E3M2, up to 28. Four fill three bytes, the first in the low bits. */
  FLOAT6_E3M2FN(32, 3, 2, 3, NONE);

  /** The families of types. */
  public enum Kind {
    /** True or false. */
    BOOL,
    /** Signed and unsigned integers. */
    INTEGER,
    /** Floats. */
    REAL,
    /** Pairs of floats. */
    COMPLEX
  }

  private final int id;
  private final Kind kind;
  private final int bits;
  private final long mostElements;

  @SuppressWarnings("ImmutableEnumChecker") // A record of numbers.
  private final @Nullable FloatCodec codec;

  DataType(int id, Kind kind, int bits) {
    this.id = id;
    this.kind = kind;
    this.bits = bits;
    this.mostElements = Long.MAX_VALUE / bits - 1;
    this.codec = null;
  }

  DataType(int id, int exponentBits, int fractionBits, int bias, FloatCodec.Specials specials) {
    this.id = id;
    this.kind = Kind.REAL;
    this.bits = 1 + exponentBits + fractionBits;
    this.mostElements = Long.MAX_VALUE / bits - 1;
    this.codec = new FloatCodec(exponentBits, fractionBits, bias, specials);
  }

  /**
   * Finds a type by any of its {@link #names}: ours, and those of C, PyTorch, NumPy, safetensors,
   * Triton, NCCL, NVSHMEM, UCC and MPI. Letter case and surrounding spaces do not matter.
   *
   * @throws IllegalArgumentException with the nearest names, if there is no such type
   */
  public static DataType parse(String name) {
    return TypeNames.parse(name);
  }

  /** Returns the type with this {@link #id}. */
  public static DataType fromId(int id) {
    for (DataType type : values()) {
      if (type.id == id) {
        return type;
      }
    }
    throw new IllegalArgumentException("no type has the id " + id);
  }

  /** Returns the signed or IEEE type of this kind and size, as {@code MPI_Type_match_size} does. */
  public static DataType matchSize(Kind kind, int bytes) {
    List<DataType> choices =
        switch (kind) {
          case BOOL -> List.of(BOOL);
          case INTEGER -> List.of(INT8, INT16, INT32, INT64);
          case REAL -> List.of(FLOAT16, FLOAT32, FLOAT64, FLOAT128);
          case COMPLEX -> List.of(COMPLEX32, COMPLEX64, COMPLEX128, COMPLEX256);
        };
    List<Integer> sizes = choices.stream().map(type -> type.bits / 8).toList();
    if (!sizes.contains(bytes)) {
      throw new IllegalArgumentException(
          "no standard " + kind + " type has " + bytes + " bytes; the sizes are " + sizes);
    }
    return choices.get(sizes.indexOf(bytes));
  }

  /** Returns the number that stands for this type in the C ABI and in stored data, for ever. */
  public int id() {
    return id;
  }

  /** Returns this type's family. */
  public Kind kind() {
    return kind;
  }

  /** Returns the bits that one element takes in memory. */
  public int bits() {
    return bits;
  }

  /**
   * Returns the fewest elements that fill whole bytes: 2 for a 4-bit type, 4 for a 6-bit type, and
   * otherwise 1. Elements lie end to end, low bits first.
   */
  public int packingUnit() {
    return bits < Byte.SIZE ? Byte.SIZE / Integer.lowestOneBit(bits) : 1;
  }

  /** Returns the bytes that {@code count} elements fill; a part of a byte counts as one. */
  public long byteSize(long count) {
    if (count < 0 || count > mostElements) {
      throw new IllegalArgumentException("there cannot be " + count + " elements of " + this);
    }
    return (count * bits + 7) / 8;
  }

  /** Returns the type of each half of a complex element; any other type is its own part. */
  public DataType part() {
    return switch (this) {
      case COMPLEX32 -> FLOAT16;
      case COMPLEX64 -> FLOAT32;
      case COMPLEX128 -> FLOAT64;
      case COMPLEX256 -> FLOAT128;
      case COMPLEX160 -> FLOAT80;
      default -> this;
    };
  }

  /** Returns the spellings that {@link #parse} takes for this type, our own first. */
  public List<String> names() {
    return TypeNames.of(this);
  }

  /** Returns the largest finite value of a real type of at most 64 bits, as the nearest double. */
  public double largest() {
    if (kind == Kind.INTEGER || this == BOOL) {
      return decode(encode(Double.POSITIVE_INFINITY));
    }
    return decode(this == FLOAT8_E8M0FNU ? 0xFE : codec().largestCode());
  }

  /** Returns the smallest positive value that has this type's full precision. */
  public double smallestNormal() {
    return codec == null ? smallestPositive() : decode(1L << codec.fractionBits());
  }

  /** Returns the smallest value above zero. */
  public double smallestPositive() {
    return decode(this == FLOAT8_E8M0FNU ? 0 : 1);
  }

  /** Returns the code of a value with this type's default rules. */
  public long encode(double value) {
    return encode(value, Cast.DEFAULT);
  }

  /** Returns the code of a value with this rounding. */
  public long encode(double value, Rounding rounding) {
    return encode(value, Cast.of(rounding));
  }

  /**
   * Returns the bits that a tensor's cast would write, in the low {@link #bits} of the result.
   *
   * @throws UnsupportedOperationException unless this is a real type of at most 64 bits
   */
  public long encode(double value, Cast cast) {
    if (this == BOOL) {
      return value != 0 ? 1 : 0;
    }
    if (kind == Kind.INTEGER) {
      return encodeInteger(value);
    }
    Rounding rounding = cast.rounding();
    if (rounding == null) {
      boolean b15 = this == FLOAT8_E4M3B15 || this == FLOAT8_E4M3B15FN;
      rounding = b15 ? Rounding.VIA_FLOAT16 : Rounding.NEAREST_EVEN;
    } else if (rounding == Rounding.VIA_FLOAT16 && bits != 8) {
      throw new UnsupportedOperationException(
          "rounding via float16 is for 8-bit floats, not " + this);
    }
    return codec().encode(value, rounding, cast);
  }

  /** Casts floats into the bytes of this type, on the heap. The sizes must match. */
  public void encode(float[] values, byte[] codes, Cast cast) {
    HeapArray.of(values).castTo(HeapArray.ofCodes(codes, this, values.length), cast);
  }

  /**
   * Returns the value of a code, which may be sign-extended, as Java's {@code byte} and {@code
   * short} are. A 64-bit integer becomes the nearest double.
   *
   * @throws UnsupportedOperationException unless this is a real type of at most 64 bits
   */
  public double decode(long code) {
    int spare = Math.max(Long.SIZE - bits, 0);
    long unsigned = code << spare >>> spare;
    long signed = code << spare >> spare;
    if (code != unsigned && code != signed) {
      throw new IllegalArgumentException(
          this + " has " + bits + " bits, so " + code + " is not a code");
    }
    return switch (this) {
      case BOOL -> unsigned != 0 ? 1 : 0;
      case INT8, INT16, INT32, INT64 -> (double) signed;
      case UINT8, UINT16, UINT32 -> (double) unsigned;
      case UINT64 -> code >= 0 ? (double) code : 2 * (double) (code >>> 1 | (code & 1));
      case FLOAT8_E8M0FNU -> unsigned == 0xFF ? Double.NaN : Math.scalb(1.0, (int) unsigned - 127);
      default -> codec().decode(unsigned);
    };
  }

  /** Casts the bytes of this type into floats, on the heap. The sizes must match. */
  public void decode(byte[] codes, float[] values) {
    HeapArray.ofCodes(codes, this, values.length).castTo(HeapArray.of(values), Cast.DEFAULT);
  }

  /** Returns our own name, such as {@code bfloat16} or {@code e4m3fn}. */
  @Override
  public String toString() {
    String name = name().toLowerCase(Locale.ROOT);
    return name.substring(name.indexOf('_') + 1);
  }

  private long encodeInteger(double value) {
    long mask = -1L >>> (Long.SIZE - bits);
    if (this == UINT64) {
      return value >= 0x1p63 ? (long) (value - 0x1p63) | Long.MIN_VALUE : Math.max((long) value, 0);
    }
    boolean signed = this == INT8 || this == INT16 || this == INT32 || this == INT64;
    long highest = signed ? mask >>> 1 : mask;
    return Math.max(Math.min((long) value, highest), signed ? ~highest : 0) & mask;
  }

  private FloatCodec codec() {
    if (codec == null) {
      throw new UnsupportedOperationException(
          this == FLOAT8_E8M0FNU
              ? this + " is a scale and is never cast to; quantize with an MX scheme to make scales"
              : this + " does not fit one long and one double; read and write it through a Tensor");
    }
    return codec;
  }
}
