package org.narrowcast.examples.fashion;

import static org.narrowcast.examples.fashion.Perceptron.BATCH;

import ai.djl.Model;
import ai.djl.engine.Engine;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.Collections;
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
  @Override
  public Iterator<Outcome> call(Communicator world, Iterator<Garment> rows)
      throws NoSuchAlgorithmException {
    List<Garment> garments = new ArrayList<>();
    rows.forEachRemaining(garments::add);
    // Partitions may differ in size, but every rank must take the same number of steps.
    int steps = (int) world.allReduce(garments.size(), Reduction.min()) / BATCH;
    Engine.getInstance().setRandomSeed(seed);
    Random order = new Random((long) seed * world.size() + world.rank());

    try (Model model = Perceptron.model();
        Trainer trainer = Perceptron.trainerOf(model, epochs * steps);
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
      double accuracy = Perceptron.accuracy(trainer, testSet.value());
      long sent = world.statistics().bytesSent();
      return List.of(new Outcome(losses, accuracy, sent, Perceptron.digestOf(model))).iterator();
    }
  }

  /** Leaves the batch's gradients in the parameters, and returns its loss. */
  private static float backward(Trainer trainer, List<Garment> batch) {
    try (NDManager arrays = trainer.getManager().newSubManager();
        GradientCollector collector = trainer.newGradientCollector()) {
      NDList scores = trainer.forward(new NDList(Perceptron.pixelsOf(batch, arrays)));
      NDArray loss =
          trainer.getLoss().evaluate(new NDList(Perceptron.labelsOf(batch, arrays)), scores);
      collector.backward(loss);
      return loss.getFloat();
    }
  }
}
