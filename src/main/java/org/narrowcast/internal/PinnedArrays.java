package org.narrowcast.internal;

import org.bytedeco.javacpp.annotation.Name;
import org.bytedeco.javacpp.annotation.NoException;
import org.bytedeco.javacpp.annotation.Platform;
import org.bytedeco.javacpp.annotation.Properties;
import org.bytedeco.javacpp.annotation.Raw;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi.ncast_buffer;
import org.narrowcast.internal.Abi.ncast_cast_options;

/** Calls that work on heap arrays in place, which JavaCPP would otherwise copy. */
@Properties(
    inherit = AbiPreset.class,
    value = @Platform(include = "jni/pinned_array.h", library = "jninarrowcast"))
@NoException
public final class PinnedArrays {
  private PinnedArrays() {}

  /**
   * Casts on the CPU. Where an array is given, its buffer's address is an offset into it. The
   * collector is blocked meanwhile, so keep each call to about a millisecond.
   */
  @Name("narrowcast::jni::cast_pinned")
  public static native int cast(
      @Raw(withEnv = true) @Nullable Object inputArray,
      ncast_buffer input,
      @Raw @Nullable Object outputArray,
      ncast_buffer output,
      @Nullable ncast_cast_options options);
}
