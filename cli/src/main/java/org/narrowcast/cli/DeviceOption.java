package org.narrowcast.cli;

import org.narrowcast.Device;
import picocli.CommandLine.Option;

/** The mixin of every command that computes. */
final class DeviceOption {
  @Option(
      names = "--device",
      paramLabel = "DEVICE",
      description = "Where to compute: cpu (the default), cuda or cuda:N.")
  private Device device = Device.CPU;

  /** Returns the device, or throws why it cannot be used. */
  Device get() {
    var unused = device.describe();
    return device;
  }
}
