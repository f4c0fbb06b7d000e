package org.narrowcast.djl;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.nn.Parameter;
import ai.djl.training.ParameterStore;
import ai.djl.training.Trainer;

/** Takes the place of a trainer's store, so that something runs before each of its updates. */
final class StepHook extends ParameterStore {
  private final PrivateField<Trainer, ParameterStore> field;
  private final Trainer trainer;
  private final ParameterStore original;
  private final Runnable beforeUpdate;

  StepHook(Trainer trainer, Runnable beforeUpdate) {
    super(trainer.getManager(), false);
    this.field = new PrivateField<>(Trainer.class, "parameterStore");
    this.trainer = trainer;
    this.original = field.get(trainer);
    this.beforeUpdate = beforeUpdate;
    if (original instanceof StepHook) {
      throw new IllegalStateException("the trainer already has an open DataParallel; close it");
    }
  }

  void install() {
    field.set(trainer, this);
  }

  void remove() {
    field.set(trainer, original);
  }

  /** Returns what the trainer updates: a copy, if the model lies on another device. */
  NDArray arrayOf(Parameter parameter) {
    return original.getValue(parameter, trainer.getDevices()[0], true);
  }

  @Override
  public void updateAllParameters() {
    beforeUpdate.run();
    original.updateAllParameters();
  }

  @Override
  public NDArray getValue(Parameter parameter, Device device, boolean training) {
    return original.getValue(parameter, device, training);
  }

  @Override
  public void sync() {
    original.sync();
  }
}
