package org.narrowcast.internal;

import org.bytedeco.javacpp.annotation.ByPtrPtr;
import org.bytedeco.javacpp.annotation.Name;
import org.bytedeco.javacpp.annotation.NoException;
import org.bytedeco.javacpp.annotation.Platform;
import org.bytedeco.javacpp.annotation.Properties;
import org.bytedeco.javacpp.annotation.Raw;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi.ncast_comm;

/**
 * The C ABI's calls that wait for other ranks. They end when the thread is interrupted. Each {@code
 * long} is an address, and {@code unused} is how JavaCPP is asked for the JNI environment.
 */
@Properties(
    inherit = AbiPreset.class,
    value = @Platform(include = "jni/collective.h", library = "jninarrowcast"))
@NoException
public final class CollectiveCalls {
  private CollectiveCalls() {}

  /** Calls {@code ncast_comm_open}. */
  @Name("narrowcast::jni::open_communicator")
  public static native int open(
      @Raw(withEnv = true) @Nullable Object unused, long options, @ByPtrPtr ncast_comm comm);

  /** Calls {@code ncast_comm_split}. */
  @Name("narrowcast::jni::split_communicator")
  public static native int split(
      @Raw(withEnv = true) @Nullable Object unused,
      long comm,
      int color,
      int key,
      @ByPtrPtr ncast_comm part);

  /** Calls {@code ncast_comm_shrink}, and excludes no rank. */
  @Name("narrowcast::jni::shrink_communicator")
  public static native int shrink(
      @Raw(withEnv = true) @Nullable Object unused, long comm, @ByPtrPtr ncast_comm survivors);

  /** Calls {@code ncast_comm_add_algorithm} for one that Java runs, and knows by a number. */
  @Name("narrowcast::jni::add_java_algorithm")
  public static native int addAlgorithm(
      long comm, String name, int collective, boolean isForGpu, long number);

  /** Calls {@code ncast_comm_run}. An array, if given, holds the data of an allreduce in place. */
  @Name("narrowcast::jni::run_collective")
  public static native int run(
      @Raw(withEnv = true) @Nullable Object array, long comm, long request);

  /** Calls {@code ncast_comm_exchange}. */
  @Name("narrowcast::jni::run_transfers")
  public static native int exchange(
      @Raw(withEnv = true) @Nullable Object unused,
      long comm,
      long transfers,
      int count,
      long stream);
}
