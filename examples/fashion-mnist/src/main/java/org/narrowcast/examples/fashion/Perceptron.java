package org.narrowcast.examples.fashion;

import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.Trainer;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;

/** The network, how it learns, and how pictures become its arrays. */
final class Perceptron {
  static final int BATCH = 100;
  private static final int HIDDEN_UNITS = 128;

  private Perceptron() {}

  static Model model() {
    Model model = Model.newInstance("perceptron");
    model.setBlock(
        new SequentialBlock()
            .add(Linear.builder().setUnits(HIDDEN_UNITS).build())
            .add(Activation::relu)
            .add(Linear.builder().setUnits(Garment.CLASSES).build()));
    return model;
  }

  static Trainer trainerOf(Model model, int steps, TrainingListener... listeners) {
    Tracker rate =
        Tracker.cosine().setBaseValue(0.05f).optFinalValue(0.0005f).setMaxUpdates(steps).build();
    Optimizer sgd = Optimizer.sgd().setLearningRateTracker(rate).optMomentum(0.9f).build();
    Trainer trainer =
        model.newTrainer(
            new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss())
                .optOptimizer(sgd)
                .addTrainingListeners(listeners));
    trainer.initialize(new Shape(BATCH, Garment.PIXELS));
    return trainer;
  }

  static double accuracy(Trainer trainer, List<Garment> garments) {
    try (NDManager arrays = trainer.getManager().newSubManager()) {
      NDArray guesses = trainer.evaluate(new NDList(pixelsOf(garments, arrays))).head().argMax(1);
      return 100.0 * guesses.eq(labelsOf(garments, arrays)).sum().getLong() / garments.size();
    }
  }

  static NDArray pixelsOf(List<Garment> batch, NDManager arrays) {
    ByteBuffer bytes = ByteBuffer.allocate(batch.size() * Garment.PIXELS);
    batch.forEach(garment -> bytes.put(garment.pixels));
    Shape shape = new Shape(batch.size(), Garment.PIXELS);
    return arrays
        .create(bytes.flip(), shape, DataType.UINT8)
        .toType(DataType.FLOAT32, false)
        .div(255);
  }

  static NDArray labelsOf(List<Garment> batch, NDManager arrays) {
    return arrays.create(batch.stream().mapToLong(garment -> garment.label).toArray());
  }

  static String digestOf(Model model) throws NoSuchAlgorithmException {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    for (Parameter parameter : model.getBlock().getParameters().values()) {
      digest.update(parameter.getArray().toByteBuffer());
    }
    return HexFormat.of().formatHex(digest.digest());
  }
}
