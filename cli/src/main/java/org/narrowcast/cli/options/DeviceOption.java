package org.narrowcast.cli.options;

import org.narrowcast.Device;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The mixin of every command that computes. */
public final class DeviceOption {
  @Option(
      names = "--device",
      paramLabel = "DEVICE",
      description = "Where to compute: cpu (the default), cuda or cuda:N.")
  private Device device = Device.CPU;

  @Spec(Spec.Target.MIXEE)
  private CommandSpec command;

  /** Returns the device, or throws why it cannot be used. */
  public Device get() {
    var unused = device.describe();
    return device;
  }

  /** Returns a rank's device. {@code cuda} with no number spreads the ranks over all GPUs. */
  public Device of(int rank) {
    boolean hasNumber = command.findOption("--device").stringValues().toString().contains(":");
    return get().isCuda() && !hasNumber ? Device.cuda(rank % Device.cudaCount()) : device;
  }
}
