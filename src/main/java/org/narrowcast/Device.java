package org.narrowcast;

import java.io.Serializable;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.bytedeco.javacpp.BytePointer;
import org.jspecify.annotations.Nullable;
import org.narrowcast.internal.Abi;
import org.narrowcast.internal.Call;
import org.narrowcast.internal.NativeLibrary;
import org.narrowcast.internal.Waits;

/**
 * Where a tensor lies and its work runs: the CPU, or one CUDA device.
 *
 * <p>Work on the CPU is done when a call returns. Work on a GPU is queued; see {@link CudaStream}.
 * Naming a device does not check that it exists. Its first use does, and throws {@link
 * UnsupportedOperationException} with the reason.
 */
public final class Device implements Serializable {
  /** The host's processors and memory. */
  public static final Device CPU = new Device(-1);

  private static final long serialVersionUID = 1;
  private static final Pattern CUDA = Pattern.compile("cuda(?::(\\d{1,9}))?");

  private final int index;

  private Device(int index) {
    this.index = index;
  }

  /** Returns the CUDA device with this index, as {@code CUDA_VISIBLE_DEVICES} orders them. */
  public static Device cuda(int index) {
    if (index < 0) {
      throw new IllegalArgumentException("a CUDA device's index cannot be " + index);
    }
    return new Device(index);
  }

  /** Reads {@code cpu}, {@code cuda} or {@code cuda:N}, in any letter case. */
  public static Device parse(String name) {
    String key = name.strip().toLowerCase(Locale.ROOT);
    Matcher cuda = CUDA.matcher(key);
    if (cuda.matches()) {
      return cuda(cuda.group(1) == null ? 0 : Integer.parseInt(cuda.group(1)));
    }
    if (key.equals("cpu")) {
      return CPU;
    }
    throw new IllegalArgumentException("unknown device \"" + name + "\"; use cpu, cuda or cuda:N");
  }

  /** Returns how many CUDA devices can be used: 0 with no driver, or without the GPU jar. */
  public static int cudaCount() {
    NativeLibrary.require();
    return Abi.ncast_cuda_device_count();
  }

  /** Returns whether this is a GPU. */
  public boolean isCuda() {
    return index >= 0;
  }

  /** Returns the CUDA index, or -1 for the CPU. */
  public int index() {
    return index;
  }

  /** Returns the code path that runs here, such as {@code avx2, 8 threads}, for people to read. */
  public String describe() {
    NativeLibrary.require();
    BytePointer text = new BytePointer();
    Call.check(Abi.ncast_describe_device(index, text));
    return NativeLibrary.textAt(text);
  }

  /** Waits for all the work that is queued on this device, on any stream. */
  public void synchronize() {
    NativeLibrary.require();
    Waits.synchronize(this);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Device that && index == that.index;
  }

  @Override
  public int hashCode() {
    return index;
  }

  /** Returns the name that {@link #parse} reads. */
  @Override
  public String toString() {
    return isCuda() ? "cuda:" + index : "cpu";
  }

  private Object readResolve() {
    return isCuda() ? this : CPU;
  }
}
