package org.narrowcast.internal;

import org.bytedeco.javacpp.annotation.NoException;
import org.bytedeco.javacpp.annotation.Platform;
import org.bytedeco.javacpp.annotation.Properties;
import org.bytedeco.javacpp.tools.Info;
import org.bytedeco.javacpp.tools.InfoMap;
import org.bytedeco.javacpp.tools.InfoMapper;

/** Tells JavaCPP how to generate {@code Abi} from the chapters of {@code narrowcast.h}. */
@Properties(
    target = "org.narrowcast.internal.Abi",
    value = {
      @Platform(
          value = {"linux", "macosx", "windows"},
          include = {
            "narrowcast/runtime.h",
            "narrowcast/arithmetic.h",
            "narrowcast/names.h",
            "narrowcast/collective.h",
            "narrowcast/algorithms.h",
            "narrowcast/dlpack.h",
            "narrowcast/survey.h",
            "narrowcast/tensors.h",
          },
          define = "STRING_BYTES_CHARSET \"UTF-8\"",
          link = "narrowcast",
          library = "jninarrowcast"),
      @Platform(value = "linux-x86_64", extension = "-gpu")
    })
@NoException
public class AbiPreset implements InfoMapper {
  /**
   * Hides JavaCPP's {@code Loader} from the generated classes, whose static initializers call it. A
   * class whose initializer has failed is lost for good, so {@code NativeLibrary} does the loading,
   * and can try again.
   */
  static final class Loader {
    private Loader() {}

    static void load() {}
  }

  @Override
  public void map(InfoMap infoMap) {
    infoMap
        .put(new Info("__cplusplus").define(false))
        .put(new Info("ncast_dlpack").cast().valueTypes("long").pointerTypes("long[]"))
        .put(
            new Info("ncast_caller::is_interrupted", "ncast_caller::pin", "ncast_caller::unpin")
                .skip())
        // Java's algorithms and selectors run in Java, with no call back from native code.
        .put(
            new Info(
                    "ncast_algorithm",
                    "ncast_algorithm_function",
                    "ncast_selector_function",
                    "ncast_comm_add_algorithm",
                    "ncast_comm_set_selector")
                .skip())
        .put(
            new Info("ncast_stream", "ncast_nccl_comm")
                .cast()
                .valueTypes("long")
                .pointerTypes("long[]"))
        .put(new Info("ncast_status").cast().valueTypes("int").pointerTypes("int[]"));
  }
}
