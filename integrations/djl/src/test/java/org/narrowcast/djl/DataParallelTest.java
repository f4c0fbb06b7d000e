package org.narrowcast.djl;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;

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
import ai.djl.nn.norm.BatchNorm;
import ai.djl.training.DefaultTrainingConfig;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.loss.Loss;
import ai.djl.training.optimizer.Optimizer;
import ai.djl.training.tracker.Tracker;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Quantization;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

class DataParallelTest {
  private static final float RATE = 0.125f;

  @ParameterizedTest
  @CsvSource({"1, 4", "100, 2", "1000000, 1"})
  void twoRanksTrainAsOneDoesOnBothBatches(long bucketBytes, long buckets) throws Exception {
    List<float[]> together =
        onRanks(
            2,
            rank -> perceptron(5),
            (trainer, world) -> {
              // Rank 1 keeps its random weights, which the broadcast must replace.
              if (world.rank() == 0) {
                setKnownWeights(trainer);
              }
              try (var parallel =
                  DataParallel.builder(trainer, world).bucketBytes(bucketBytes).open()) {
                long calls = world.statistics().calls();
                for (int step = 0; step < 5; step++) {
                  backward(trainer, 4 * world.rank(), 4);
                  parallel.step();
                }
                assertThat(world.statistics().calls() - calls).isEqualTo(5 * buckets);
              }
              return weightsOf(trainer);
            });
    List<float[]> alone =
        onRanks(
            1,
            rank -> perceptron(5),
            (trainer, world) -> {
              setKnownWeights(trainer);
              for (int step = 0; step < 5; step++) {
                backward(trainer, 0, 8);
                trainer.step();
              }
              return weightsOf(trainer);
            });

    assertThat(together.get(0)).isEqualTo(together.get(1));
    assertThat(together.get(0)).containsExactly(alone.get(0), within(1e-5f));
  }

  @Test
  void aCompressedWireAndBatchNormLeaveTheRanksIdentical() throws Exception {
    List<float[]> weights =
        onRanks(
            3,
            rank -> perceptron(300).add(BatchNorm.builder().build()),
            (trainer, world) -> {
              Quantization wire = Quantization.parse("e4m3b15/128");
              try (var parallel = DataParallel.builder(trainer, world).wire(wire).open()) {
                float[] initial = weightsOf(trainer);
                long sent = world.statistics().bytesSent();
                backward(trainer, 4 * world.rank(), 4);
                parallel.step();
                assertThat(weightsOf(trainer)).isNotEqualTo(initial);
                assertThat(world.statistics().bytesSent() - sent).isLessThan(3L * initial.length);
              }
              return weightsOf(trainer);
            });

    assertThat(weights.get(1)).isEqualTo(weights.get(0)).isEqualTo(weights.get(2));
  }

  @ParameterizedTest
  @CsvSource({"false, 0, 0", "true, 0.01, 0.002"})
  void errorFeedbackDeliversWhatTheWireRoundsAway(boolean feedback, float moved, float error)
      throws Exception {
    int steps = 20;
    List<Float> small =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              NDArray weight = parameterOf(trainer, "weight");
              // The small elements are less than half a step of the wire.
              NDArray gradient = trainer.getManager().create(new float[] {1.27f, 0.004f, 0, 0});
              DjlTensors.update(weight, values -> values.copyFrom(new float[4]));
              var settings = DataParallel.builder(trainer, world).errorFeedback(feedback);
              try (var parallel = settings.wire(Quantization.parse("int8/128")).open()) {
                for (int step = 0; step < steps; step++) {
                  backward(trainer, () -> weight.mul(gradient).sum());
                  parallel.step();
                }
              }
              return weight.toFloatArray()[1];
            });

    assertThat(small.get(0)).isCloseTo(-moved, within(error));
  }

  @Test
  void aParameterThatOneRankNeverUsesIsStillUpdated() throws Exception {
    List<Float> biases =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                backward(trainer, parameterOf(trainer, world.rank() == 0 ? "bias" : "weight")::sum);
                parallel.step();
              }
              return parameterOf(trainer, "bias").getFloat();
            });

    assertThat(biases).containsExactly(-RATE / 2, -RATE / 2);
  }

  @Test
  void shardsAreEqualAndMissNoRecord() throws Exception {
    List<float[]> shards =
        onRanks(
            3,
            rank -> linear(1),
            (trainer, world) -> {
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                assertThatIllegalArgumentException()
                    .isThrownBy(() -> parallel.shard(numbers(trainer, 7 + world.rank() / 2)))
                    .withMessageContaining("rank 0 has 7 records where rank 2 has 8 records");
                var batches = trainer.iterateDataset(parallel.shard(numbers(trainer, 7)));
                try (Batch batch = batches.iterator().next()) {
                  return batch.getData().head().toFloatArray();
                }
              }
            });

    assertThat(shards)
        .containsExactly(new float[] {0, 3, 6}, new float[] {1, 4, 0}, new float[] {2, 5, 1});
  }

  @Test
  void everyRankIsToldHowTheModelsDiffer() throws Exception {
    List<String> messages =
        onRanks(
            2,
            rank -> perceptron(5 + rank),
            (trainer, world) ->
                catchThrowable(DataParallel.builder(trainer, world)::open).getMessage());

    assertThat(messages)
        .containsOnly(
            "the model differs between ranks: rank 0 has 01Linear_weight (float32 (5, 4))"
                + " where rank 1 has 01Linear_weight (float32 (6, 4))");
  }

  @Test
  void settingsThatCannotWorkAreRefused() throws Exception {
    onRanks(
        2,
        rank -> linear(1),
        (trainer, world) -> {
          assertThatIllegalArgumentException()
              .isThrownBy(DataParallel.builder(trainer, world).errorFeedback(true)::open)
              .withMessageContaining("needs a wire");
          assertThatIllegalArgumentException()
              .isThrownBy(DataParallel.builder(trainer, world).bucketBytes(1L + world.rank())::open)
              .withMessageContaining("rank 1 has buckets of 2 bytes");
          try (var parallel = DataParallel.builder(trainer, world).open()) {
            trainer.getModel().getBlock().freezeParameters(true);
            assertThatIllegalStateException()
                .isThrownBy(parallel::step)
                .withMessageContaining("frozen");
          }
          return true;
        });
  }

  private interface Rank<R> {
    R run(Trainer trainer, Communicator world) throws Exception;
  }

  /** Runs each rank on a thread, with an initialized trainer for four inputs. */
  private static <R> List<R> onRanks(int size, IntFunction<Block> blocks, Rank<R> body)
      throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(size);
    try (Rendezvous meeting = Rendezvous.create()) {
      List<Future<R>> running = new ArrayList<>();
      for (int rank = 0; rank < size; rank++) {
        Block block = blocks.apply(rank);
        var joining = Communicator.builder(meeting).rank(rank, size).timeout(Duration.ofMinutes(1));
        running.add(threads.submit(() -> runRank(joining, block, body)));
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

  private static <R> R runRank(Communicator.Builder joining, Block block, Rank<R> body)
      throws Exception {
    Optimizer sgd = Optimizer.sgd().setLearningRateTracker(Tracker.fixed(RATE)).build();
    try (Communicator world = joining.open();
        Model model = Model.newInstance("test")) {
      model.setBlock(block);
      try (Trainer trainer =
          model.newTrainer(new DefaultTrainingConfig(Loss.l2Loss()).optOptimizer(sgd))) {
        trainer.initialize(new Shape(1, 4));
        return body.run(trainer, world);
      }
    }
  }

  private static Block linear(int outputs) {
    return Linear.builder().setUnits(outputs).build();
  }

  private static SequentialBlock perceptron(int hidden) {
    return new SequentialBlock().add(linear(hidden)).add(Activation::tanh).add(linear(4));
  }

  private static ArrayDataset numbers(Trainer trainer, int count) {
    NDArray numbers = trainer.getManager().arange((float) count);
    return new ArrayDataset.Builder().setData(numbers).setSampling(count, false).build();
  }

  /** Learns to give back these rows of a fixed table. */
  private static void backward(Trainer trainer, int firstRow, int rows) {
    NDManager manager = trainer.getManager();
    NDList batch =
        new NDList(manager.arange(4f * firstRow, 4f * (firstRow + rows)).sin().reshape(rows, 4));
    backward(trainer, () -> trainer.getLoss().evaluate(batch, trainer.forward(batch)));
  }

  private static void backward(Trainer trainer, Supplier<NDArray> loss) {
    synchronized (DataParallel.COLLECTOR_LOCK) {
      try (GradientCollector collector = trainer.newGradientCollector()) {
        collector.backward(loss.get());
      }
    }
  }

  private static void setKnownWeights(Trainer trainer) {
    for (Parameter parameter : trainer.getModel().getBlock().getParameters().values()) {
      NDArray array = parameter.getArray();
      array.set(trainer.getManager().arange((float) array.size()).cos().toFloatArray());
    }
  }

  private static NDArray parameterOf(Trainer trainer, String name) {
    return trainer.getModel().getBlock().getParameters().get(name).getArray();
  }

  private static float[] weightsOf(Trainer trainer) {
    NDList all = new NDList();
    for (Parameter parameter : trainer.getModel().getBlock().getParameters().values()) {
      all.add(parameter.getArray().flatten());
    }
    return NDArrays.concat(all).toFloatArray();
  }
}
