package org.narrowcast.djl;

import static java.util.concurrent.TimeUnit.SECONDS;

import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDArrays;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.core.Linear;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingConfig;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** Small models, and ranks that train them as threads. */
final class Trainers {
  static final float RATE = 0.125f;
  private static final Semaphore COLLECTOR = new Semaphore(1);

  private Trainers() {}

  interface Rank<R> {
    R run(Trainer trainer, Communicator world) throws Exception;
  }

  /** Runs each rank on a thread, with an initialized trainer for four inputs. */
  static <R> List<R> onRanks(int size, IntFunction<Block> blocks, Rank<R> body) throws Exception {
    return onRanks(size, blocks, rank -> sgd(), body);
  }

  static <R> List<R> onRanks(
      int size, IntFunction<Block> blocks, IntFunction<TrainingConfig> configs, Rank<R> body)
      throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(size);
    try (Rendezvous meeting = Rendezvous.create()) {
      List<Future<R>> running = new ArrayList<>();
      for (int rank = 0; rank < size; rank++) {
        Block block = blocks.apply(rank);
        TrainingConfig config = configs.apply(rank);
        var joining = Communicator.builder(meeting).rank(rank, size).timeout(Duration.ofMinutes(1));
        running.add(threads.submit(() -> runRank(joining, block, config, body)));
      }
      List<R> results = new ArrayList<>();
      for (Future<R> result : running) {
        results.add(result.get(120, SECONDS));
      }
      return results;
    } finally {
      threads.shutdownNow();
    }
  }

  private static <R> R runRank(
      Communicator.Builder joining, Block block, TrainingConfig config, Rank<R> body)
      throws Exception {
    try (Communicator world = joining.open();
        Model model = Model.newInstance("test")) {
      model.setBlock(block);
      try (Trainer trainer = newTrainer(model, config)) {
        trainer.initialize(new Shape(1, 4));
        return body.run(trainer, world);
      }
    }
  }

  /** The trainer waits for the JVM's one collector, so that threads can run the standard loop. */
  private static Trainer newTrainer(Model model, TrainingConfig config) {
    return new Trainer(model, config) {
      @Override
      public GradientCollector newGradientCollector() {
        COLLECTOR.acquireUninterruptibly();
        return new HeldCollector(super.newGradientCollector());
      }
    };
  }

  private record HeldCollector(GradientCollector collector) implements GradientCollector {
    @Override
    public void backward(NDArray target) {
      collector.backward(target);
    }

    @Override
    public void zeroGradients() {
      collector.zeroGradients();
    }

    @Override
    public void close() {
      collector.close();
      COLLECTOR.release();
    }
  }

  static DefaultTrainingConfig sgd() {
    return new DefaultTrainingConfig(Loss.l2Loss())
        .optOptimizer(Optimizer.sgd().setLearningRateTracker(Tracker.fixed(RATE)).build());
  }

  static Block linear(int outputs) {
    return Linear.builder().setUnits(outputs).build();
  }

  static SequentialBlock perceptron(int hidden) {
    return new SequentialBlock().add(linear(hidden)).add(Activation::tanh).add(linear(4));
  }

  static ArrayDataset numbers(Trainer trainer, int count) {
    NDArray numbers = trainer.getManager().arange((float) count);
    return new ArrayDataset.Builder().setData(numbers).setSampling(count, false).build();
  }

  /** Learns to give back these rows of a fixed table. */
  static void backward(Trainer trainer, int firstRow, int rows) {
    NDManager manager = trainer.getManager();
    NDList batch =
        new NDList(manager.arange(4f * firstRow, 4f * (firstRow + rows)).sin().reshape(rows, 4));
    backward(trainer, () -> trainer.getLoss().evaluate(batch, trainer.forward(batch)));
  }

  static void backward(Trainer trainer, Supplier<NDArray> loss) {
    try (GradientCollector collector = trainer.newGradientCollector()) {
      collector.backward(loss.get());
    }
  }

  static void setKnownWeights(Trainer trainer) {
    for (Parameter parameter : trainer.getModel().getBlock().getParameters().values()) {
      NDArray array = parameter.getArray();
      array.set(trainer.getManager().arange((float) array.size()).cos().toFloatArray());
    }
  }

  static NDArray parameterOf(Trainer trainer, String name) {
    return trainer.getModel().getBlock().getParameters().get(name).getArray();
  }

  static float[] weightsOf(Trainer trainer) {
    NDList all = new NDList();
    for (Parameter parameter : trainer.getModel().getBlock().getParameters().values()) {
      all.add(parameter.getArray().flatten());
    }
    return NDArrays.concat(all).toFloatArray();
  }
}
