package org.narrowcast.testing;

import static org.junit.jupiter.api.Assumptions.abort;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.narrowcast.Device;

/** The devices to test on. A test whose device or CPU target this machine lacks is skipped. */
public final class Devices implements InvocationInterceptor {
  public static final Device GPU = Device.cuda(0);

  /** Spreads ranks over all the machine's GPUs. */
  public static Device gpuOf(int rank) {
    return Device.cuda(rank % Device.cudaCount());
  }

  public static boolean hasGpu() {
    return Device.cudaCount() > 0;
  }

  public static Stream<Device> underTest() {
    return Arrays.stream(System.getProperty("narrowcast.test.devices", "cpu,cuda").split(","))
        .map(Device::parse);
  }

  @Override
  public void interceptTestTemplateMethod(
      Invocation<Void> test, ReflectiveInvocationContext<Method> call, ExtensionContext context)
      throws Throwable {
    // Outside the try, so that a library that does not load fails the test.
    Device.cudaCount();
    try {
      ((Device) call.getArguments().get(0)).describe();
    } catch (UnsupportedOperationException missing) {
      abort(missing.getMessage());
    }
    test.proceed();
  }
}
