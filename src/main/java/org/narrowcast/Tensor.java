package org.narrowcast;

import static java.util.Objects.requireNonNull;

import java.math.BigDecimal;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.narrowcast.internal.Memory;
import org.narrowcast.internal.MemoryHolder;

/**
 * Contiguous, row-major elements of one type, outside the Java heap, on the CPU or a GPU.
 *
 * <pre>{@code
 * try (Tensor floats = Tensor.of(0.25f, -0.5f);
 *     Tensor narrow = floats.to(DataType.FLOAT8_E4M3FN)) {
 *   byte[] codes = narrow.toByteArray();
 * }
 * }</pre>
 *
 * <p>The static factories and {@code to} return an owner, which the caller closes. {@link #slice},
 * {@link #reshape} and {@link #view} share their owner's memory, need no closing, and end when it
 * is closed. Operations match tensors by their counts, not their shapes. Threads may share a
 * tensor; ordering their writes is up to them.
 *
 * <p>Arrays of numbers hold a complex tensor as pairs, the real part first.
 */
@SuppressWarnings("exports") // The superclass has nothing that a user can reach.
public final class Tensor extends MemoryHolder implements AutoCloseable {
  private final boolean owner;
  private final long address;
  private final DataType type;
  private final Device device;
  private final long[] shape;
  private final long count;

  private Tensor(
      Memory memory, boolean owner, long address, DataType type, Device device, long[] shape) {
    super(memory);
    this.owner = owner;
    this.address = address;
    this.type = type;
    this.device = device;
    this.shape = shape;
    this.count = Shapes.count(shape);
  }

  /** Allocates a tensor whose bits are all zero. No shape at all makes a scalar. */
  public static Tensor zeros(DataType type, Device device, long... shape) {
    long[] sides = shape.clone();
    Memory memory =
        Allocator.of(requireNonNull(device, "device"))
            .allocate(type, Shapes.count(sides), describer(type, device, sides));
    return new Tensor(memory, true, memory.address(), type, device, sides);
  }

  /** Returns a float32 tensor on the CPU with a copy of the values. */
  public static Tensor of(float... values) {
    return HeapArray.of(values).toTensor();
  }

  /** Returns a float64 tensor on the CPU with a copy of the values. */
  public static Tensor of(double... values) {
    return HeapArray.of(values).toTensor();
  }

  /** Returns an int32 tensor on the CPU with a copy of the array. {@code of(1, 2)} is float32. */
  public static Tensor of(int[] values) {
    return HeapArray.of(values).toTensor();
  }

  /** Returns an int64 tensor on the CPU with a copy of the array. */
  public static Tensor of(long[] values) {
    return HeapArray.of(values).toTensor();
  }

  /**
   * Returns a tensor on the CPU with a copy of a buffer's floats, doubles, shorts, ints or longs,
   * from its position, which stays, to its limit. The buffer may have either byte order.
   */
  public static Tensor of(Buffer values) {
    return Buffers.copyOf(values, Buffers.typeOf(values), values.remaining());
  }

  /**
   * Returns a tensor on the CPU with a copy of a heap or direct buffer's bytes, from its position,
   * which stays, to its limit.
   *
   * @throws IllegalArgumentException if the type is wider than a byte, and the buffer's {@link
   *     ByteBuffer#order()} is not little-endian. Java's default is big-endian.
   */
  public static Tensor of(ByteBuffer bytes, DataType type) {
    requireByteOrderFits(bytes.order() == ByteOrder.BIG_ENDIAN, type);
    return Buffers.copyOf(bytes, type, elementsIn(8L * bytes.remaining(), type));
  }

  /**
   * Shares a direct buffer's memory from its position to its limit. The tensor keeps the buffer
   * alive, and can be written unless the buffer is read-only.
   *
   * <p>If the buffer comes from an arena, a call made after the arena is closed throws {@link
   * IllegalStateException}. The arena must not be closed during a call, nor a mapped file
   * truncated.
   *
   * @throws IllegalArgumentException if the type is wider than a byte, and the buffer's {@link
   *     ByteBuffer#order()} is not little-endian. Java's default is big-endian.
   */
  public static Tensor wrap(ByteBuffer direct, DataType type) {
    if (!direct.isDirect()) {
      throw new IllegalArgumentException(
          "a heap buffer can move, so it cannot be wrapped; use ByteBuffer.allocateDirect, or copy"
              + " it with Tensor.of");
    }
    long[] shape = {elementsIn(8L * direct.remaining(), type)};
    requireByteOrderFits(direct.order() == ByteOrder.BIG_ENDIAN, type);
    Memory memory = ForeignMemory.share(direct, describer(type, Device.CPU, shape));
    return new Tensor(memory, true, memory.address(), type, Device.CPU, shape);
  }

  /**
   * Shares memory that another library owns. A wrong address or shape can crash the JVM.
   *
   * @param release runs once, when the tensor is closed or collected and the device's queued work
   *     is done. That may be later and on another thread, if threads here are amid a collective.
   */
  public static Tensor wrapAddress(
      long address, DataType type, Device device, Runnable release, long... shape) {
    return adopt(address, type, device, true, release, shape);
  }

  /**
   * Does {@link #wrapAddress} for memory that must not change. Writing to the tensor, or to a slice
   * of it, throws {@link IllegalArgumentException}.
   */
  public static Tensor wrapReadOnlyAddress(
      long address, DataType type, Device device, Runnable release, long... shape) {
    return adopt(address, type, device, false, release, shape);
  }

  private static Tensor adopt(
      long address,
      DataType type,
      Device device,
      boolean writable,
      Runnable release,
      long[] shape) {
    long[] sides = shape.clone();
    if (Shapes.count(sides) != 0 && address == 0) {
      throw new IllegalArgumentException(
          describer(type, device, sides).get() + " cannot be at address 0");
    }
    Memory memory =
        ForeignMemory.adopt(
            address,
            device,
            writable,
            requireNonNull(release, "release"),
            describer(type, device, sides));
    return new Tensor(memory, true, address, type, device, sides);
  }

  /** Returns the elements' type. */
  public DataType type() {
    return type;
  }

  /** Returns where the elements lie. */
  public Device device() {
    return device;
  }

  /** Returns a copy of the sides' lengths. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns the number of elements. */
  public long count() {
    return count;
  }

  /** Returns the bytes that the elements fill. */
  public long byteSize() {
    return type.byteSize(count);
  }

  /**
   * Returns the first element's address, for other libraries. It is valid until the owner closes.
   */
  public long address() {
    memory.handle().requireOpen();
    return address;
  }

  /**
   * Returns elements {@code from} up to {@code to}, in one dimension, sharing this memory. A tensor
   * of 4 or 6 bits is cut only at whole bytes.
   */
  public Tensor slice(long from, long to) {
    if (from < 0 || from > to || to > count) {
      throw new IllegalArgumentException(
          "the slice [%d, %d) is out of range for %s".formatted(from, to, this));
    }
    int unit = type.packingUnit();
    if (unit > 1 && (from % unit != 0 || (to % unit != 0 && to != count))) {
      throw new IllegalArgumentException(
          "the slice [%d, %d) would split a byte of %s; use multiples of %d"
              .formatted(from, to, this, unit));
    }
    return new Tensor(
        memory, false, address() + type.byteSize(from), type, device, new long[] {to - from});
  }

  /** Returns the same elements in another shape, sharing this memory. */
  public Tensor reshape(long... newShape) {
    long[] sides = newShape.clone();
    if (Shapes.count(sides) != count) {
      throw new IllegalArgumentException(
          this + " does not have the shape " + Arrays.toString(sides));
    }
    return new Tensor(memory, false, address(), type, device, sides);
  }

  /**
   * Returns the same bits read as another type, sharing this memory. The shape stays if the types
   * are equally wide, and is one dimension otherwise.
   *
   * @throws IllegalArgumentException for a type wider than a byte, if this wraps a big-endian
   *     buffer
   */
  public Tensor view(DataType other) {
    requireByteOrderFits(memory.isBigEndian(), other);
    long[] sides =
        other.bits() == type.bits() ? shape : new long[] {elementsIn(8 * byteSize(), other)};
    return new Tensor(memory, false, address(), other, device, sides);
  }

  /** Returns a new tensor with these values in another type, by its default rules. */
  public Tensor to(DataType target) {
    return to(target, Cast.DEFAULT);
  }

  /** Returns a new tensor with these values in another type. */
  public Tensor to(DataType target, Cast cast) {
    memory.handle().requireOpen();
    return zeros(target, device, shape).filled(it -> it.copyFrom(this, cast));
  }

  /** Returns a new tensor with these bits on a device, which may be this one. */
  public Tensor to(Device target) {
    memory.handle().requireOpen();
    return zeros(type, target, shape).filled(it -> it.copyFrom(this));
  }

  /** Casts another tensor's elements into this one, by this type's default rules. */
  public void copyFrom(Tensor source) {
    copyFrom(source, Cast.DEFAULT);
  }

  /**
   * Casts another tensor's elements into this one, rounding each once. Between equal types the bits
   * are copied. The two must be apart, or be exactly the same bytes.
   *
   * <p>This allocates nothing, except that a cast between devices passes through a small buffer.
   */
  public void copyFrom(Tensor source, Cast cast) {
    TensorCasts.cast(source, this, cast);
  }

  /** Casts the values into this tensor. */
  public void copyFrom(float[] values) {
    HeapArray.of(values).castTo(parts());
  }

  /** Casts the values into this tensor. */
  public void copyFrom(double[] values) {
    HeapArray.of(values).castTo(parts());
  }

  /** Casts the values into this tensor. */
  public void copyFrom(int[] values) {
    HeapArray.of(values).castTo(parts());
  }

  /** Casts the values into this tensor. For all of uint64, write to its {@link #view} as int64. */
  public void copyFrom(long[] values) {
    HeapArray.of(values).castTo(parts());
  }

  /** Casts the values into this tensor, rounding each once, however wide the type. */
  public void copyFrom(BigDecimal[] values) {
    memory.handle().requireOpen();
    try (Tensor wide = zeros(DataType.FLOAT128, Device.CPU, values.length)) {
      wide.copyFrom(Decimals.encode(values, type.part() != DataType.FLOAT128));
      parts().copyFrom(wide);
    }
  }

  /** Copies raw bytes into this tensor. */
  public void copyFrom(byte[] bytes) {
    HeapArray.ofCodes(bytes, type, count).castTo(this);
  }

  /** Casts the elements into an array of their number. */
  public void copyTo(float[] values) {
    HeapArray.of(values).castFrom(parts());
  }

  /** Casts the elements into an array of their number. */
  public void copyTo(double[] values) {
    HeapArray.of(values).castFrom(parts());
  }

  /** Casts the elements into an array of their number. */
  public void copyTo(int[] values) {
    HeapArray.of(values).castFrom(parts());
  }

  /** Casts the elements into an array of their number. */
  public void copyTo(long[] values) {
    HeapArray.of(values).castFrom(parts());
  }

  /** Copies the raw bytes into an array of their number. */
  public void copyTo(byte[] bytes) {
    HeapArray.ofCodes(bytes, type, count).castFrom(this);
  }

  /** Returns the elements cast to float32. */
  public float[] toFloatArray() {
    float[] values = new float[HeapArray.lengthFor(this, parts().count)];
    copyTo(values);
    return values;
  }

  /** Returns the elements cast to float64. */
  public double[] toDoubleArray() {
    double[] values = new double[HeapArray.lengthFor(this, parts().count)];
    copyTo(values);
    return values;
  }

  /** Returns the elements cast to int32. */
  public int[] toIntArray() {
    int[] values = new int[HeapArray.lengthFor(this, parts().count)];
    copyTo(values);
    return values;
  }

  /** Returns the elements cast to int64. For all of uint64, read its {@link #view} as int64. */
  public long[] toLongArray() {
    long[] values = new long[HeapArray.lengthFor(this, parts().count)];
    copyTo(values);
    return values;
  }

  /**
   * Returns the elements' exact values, however wide the type.
   *
   * @throws ArithmeticException if one is infinite or NaN
   */
  public BigDecimal[] toBigDecimalArray() {
    Tensor parts = parts();
    HeapArray.lengthFor(this, parts.count * Decimals.BYTES);
    try (Tensor wide = zeros(DataType.FLOAT128, Device.CPU, parts.count)) {
      wide.copyFrom(parts);
      return Decimals.decode(wide.toByteArray());
    }
  }

  /** Returns the raw bytes. */
  public byte[] toByteArray() {
    byte[] bytes = new byte[HeapArray.lengthFor(this, byteSize())];
    copyTo(bytes);
    return bytes;
  }

  /**
   * Frees an owner's memory, after any GPU work that is queued on it. Closing twice, or closing a
   * slice, does nothing.
   *
   * @throws IllegalStateException if a running call uses the tensor, which then stays open
   */
  @Override
  public void close() {
    if (owner) {
      memory.handle().close();
    }
  }

  /** Returns the type, shape and device, such as {@code Tensor(bfloat16 [2, 3] on cpu)}. */
  @Override
  public String toString() {
    return describer(type, device, shape).get();
  }

  private Tensor parts() {
    return type.kind() == DataType.Kind.COMPLEX ? view(type.part()) : this;
  }

  /** Returns this new tensor once it is filled, or frees it if that fails. */
  Tensor filled(Consumer<Tensor> fill) {
    try {
      fill.accept(this);
      return this;
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  private static void requireByteOrderFits(boolean isBigEndian, DataType type) {
    if (isBigEndian && type.bits() > 8) {
      throw new IllegalArgumentException(
          "the buffer is big-endian, but tensors of "
              + type
              + " are little-endian; call"
              + " order(ByteOrder.LITTLE_ENDIAN) before you put numbers in, and again after slice,"
              + " duplicate or asReadOnlyBuffer, which reset the order");
    }
  }

  private static long elementsIn(long bits, DataType type) {
    if (bits % type.bits() != 0) {
      throw new IllegalArgumentException(
          "%d bytes are not a whole number of %s elements, which take %d bits each"
              .formatted(bits / 8, type, type.bits()));
    }
    return bits / type.bits();
  }

  private static Supplier<String> describer(DataType type, Device device, long[] shape) {
    requireNonNull(type, "type");
    requireNonNull(device, "device");
    return () -> "Tensor(" + type + " " + Arrays.toString(shape) + " on " + device + ")";
  }
}
