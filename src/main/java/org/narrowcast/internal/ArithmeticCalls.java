package org.narrowcast.internal;

import org.bytedeco.javacpp.annotation.Name;
import org.bytedeco.javacpp.annotation.NoException;
import org.bytedeco.javacpp.annotation.Platform;
import org.bytedeco.javacpp.annotation.Properties;
import org.bytedeco.javacpp.annotation.Raw;
import org.jspecify.annotations.Nullable;

/**
 * The C ABI's calls that must be cheap on a few elements, or that work on heap arrays in place.
 * Pointers travel as numbers, since JavaCPP reads two fields of each pointer object through JNI.
 */
@Properties(
    inherit = AbiPreset.class,
    value = @Platform(include = "jni/arithmetic.h", library = "jninarrowcast"))
@NoException
public final class ArithmeticCalls {
  private ArithmeticCalls() {}

  /** Calls {@code ncast_cast} with the fields of two buffers on one device. */
  @Name("narrowcast::jni::cast")
  public static native int cast(
      long input,
      long inputCount,
      int inputType,
      long output,
      long outputCount,
      int outputType,
      int device,
      long options,
      long stream);

  /**
   * Casts on the CPU. Where an array is given, the address after it is an offset into it. The
   * collector is blocked meanwhile, so keep each call to about a millisecond.
   */
  @Name("narrowcast::jni::cast_pinned")
  public static native int castPinned(
      @Raw(withEnv = true) @Nullable Object inputArray,
      long input,
      int inputType,
      @Raw @Nullable Object outputArray,
      long output,
      int outputType,
      long count,
      long options);

  /** Calls {@code ncast_reduce}. */
  @Name("narrowcast::jni::reduce")
  public static native int reduce(long inputs, int count, long output, long options, long stream);
}
