package org.narrowcast.cli.options;

import org.narrowcast.Device;
import picocli.CommandLine.Option;

/** The mixin of every command that computes. */
public final class DeviceOption {
  @Option(
      names = "--device",
      paramLabel = "DEVICE",
      description = "Where to compute: cpu (the default), cuda or cuda:N.")
  private Device device = Device.CPU;

  /** Returns the device, or throws why it cannot be used. */
  public Device get() {
    var unused = device.describe();
    return device;
  }
}
