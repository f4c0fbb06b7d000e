package org.narrowcast.examples.fashion;

import ai.djl.Model;
import ai.djl.engine.Engine;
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
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import org.apache.spark.broadcast.Broadcast;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.collective.Communicator;
import org.narrowcast.djl.DataParallel;
import org.narrowcast.spark.RankFunction;

/** What each Spark task does: it trains on its partition, in step with the other tasks. */
record Training(Quantization wire, int seed, int epochs, Broadcast<List<Garment>> testSet)
    implements RankFunction<Garment, Outcome> {
  private static final int HIDDEN_UNITS = 128;
  private static final int BATCH = 100;

  @Override
  public Iterator<Outcome> call(Communicator world, Iterator<Garment> rows)
      throws NoSuchAlgorithmException {
    List<Garment> garments = new ArrayList<>();
    rows.forEachRemaining(garments::add);
    // Partitions may differ in size, but every rank must take the same number of steps.
    int steps = (int) Arrays.stream(world.allGather(garments.size())).min().orElseThrow() / BATCH;
    Engine.getInstance().setRandomSeed(seed);
    Random order = new Random((long) seed * world.size() + world.rank());

    try (Model model = perceptron();
        Trainer trainer = trainerOf(model, epochs * steps);
        DataParallel parallel = DataParallel.builder(trainer, world).wire(wire).open()) {
      List<Double> losses = new ArrayList<>();
      for (int epoch = 0; epoch < epochs; epoch++) {
        Collections.shuffle(garments, order);
        double[] loss = {0};
        for (int step = 0; step < steps; step++) {
          loss[0] += backward(trainer, garments.subList(step * BATCH, (step + 1) * BATCH));
          parallel.step();
        }
        world.allReduce(loss, Reduction.avg());
        losses.add(loss[0] / steps);
      }
      long sent = world.statistics().bytesSent();
      return List.of(new Outcome(losses, accuracy(trainer), sent, digestOf(model))).iterator();
    }
  }

  private static Model perceptron() {
    Model model = Model.newInstance("perceptron");
    model.setBlock(
        new SequentialBlock()
            .add(Linear.builder().setUnits(HIDDEN_UNITS).build())
            .add(Activation::relu)
            .add(Linear.builder().setUnits(Garment.CLASSES).build()));
    return model;
  }

  private static Trainer trainerOf(Model model, int steps) {
    Tracker rate =
        Tracker.cosine().setBaseValue(0.05f).optFinalValue(0.0005f).setMaxUpdates(steps).build();
    Optimizer sgd = Optimizer.sgd().setLearningRateTracker(rate).optMomentum(0.9f).build();
    Trainer trainer =
        model.newTrainer(
            new DefaultTrainingConfig(Loss.softmaxCrossEntropyLoss()).optOptimizer(sgd));
    trainer.initialize(new Shape(BATCH, Garment.PIXELS));
    return trainer;
  }

  /** Leaves the batch's gradients in the parameters, and returns its loss. */
  private static float backward(Trainer trainer, List<Garment> batch) {
    try (NDManager arrays = trainer.getManager().newSubManager();
        GradientCollector collector = trainer.newGradientCollector()) {
      NDList scores = trainer.forward(new NDList(pixelsOf(batch, arrays)));
      NDArray loss = trainer.getLoss().evaluate(new NDList(labelsOf(batch, arrays)), scores);
      collector.backward(loss);
      return loss.getFloat();
    }
  }

  private double accuracy(Trainer trainer) {
    List<Garment> garments = testSet.value();
    try (NDManager arrays = trainer.getManager().newSubManager()) {
      NDArray guesses = trainer.evaluate(new NDList(pixelsOf(garments, arrays))).head().argMax(1);
      return 100.0 * guesses.eq(labelsOf(garments, arrays)).sum().getLong() / garments.size();
    }
  }

  private static NDArray pixelsOf(List<Garment> batch, NDManager arrays) {
    ByteBuffer bytes = ByteBuffer.allocate(batch.size() * Garment.PIXELS);
    batch.forEach(garment -> bytes.put(garment.pixels));
    Shape shape = new Shape(batch.size(), Garment.PIXELS);
    return arrays
        .create(bytes.flip(), shape, DataType.UINT8)
        .toType(DataType.FLOAT32, false)
        .div(255);
  }

  private static NDArray labelsOf(List<Garment> batch, NDManager arrays) {
    return arrays.create(batch.stream().mapToLong(garment -> garment.label).toArray());
  }

  private static String digestOf(Model model) throws NoSuchAlgorithmException {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    for (Parameter parameter : model.getBlock().getParameters().values()) {
      digest.update(parameter.getArray().toByteBuffer());
    }
    return HexFormat.of().formatHex(digest.digest());
  }
}
