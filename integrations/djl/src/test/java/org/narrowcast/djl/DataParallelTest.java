package org.narrowcast.djl;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.within;
import static org.narrowcast.djl.Trainers.RATE;
import static org.narrowcast.djl.Trainers.backward;
import static org.narrowcast.djl.Trainers.linear;
import static org.narrowcast.djl.Trainers.numbers;
import static org.narrowcast.djl.Trainers.onRanks;
import static org.narrowcast.djl.Trainers.parameterOf;
import static org.narrowcast.djl.Trainers.perceptron;
import static org.narrowcast.djl.Trainers.setKnownWeights;
import static org.narrowcast.djl.Trainers.weightsOf;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.nn.Parameter;
import ai.djl.nn.norm.BatchNorm;
import ai.djl.training.dataset.Batch;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.narrowcast.Quantization;

class DataParallelTest {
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

  @Test
  void theTrainersOwnArraysAreAveragedWhereTheyAreNotTheModels() throws Exception {
    List<float[]> weights =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              Parameter weight = trainer.getModel().getBlock().getParameters().get("weight");
              NDArray trainers = weight.getArray();
              DjlTensors.update(trainers, it -> it.copyFrom(new int[] {world.rank(), 0, 0, 0}));
              // As when the model is on another device, which needs a GPU.
              new PrivateField<Parameter, NDArray>(Parameter.class, "array")
                  .set(weight, trainers.getManager().ones(trainers.getShape()));
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                backward(trainer, () -> trainers.sum().mul(1 + 2 * world.rank()));
                parallel.step();
              }
              return trainers.toFloatArray();
            });

    assertThat(weights).allSatisfy(weight -> assertThat(weight).containsOnly(-2 * RATE));
  }

  @Test
  void gradientsCanBeClippedByTheirGlobalNormBeforeTheStep() throws Exception {
    List<float[]> weights =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              NDArray weight = parameterOf(trainer, "weight");
              DjlTensors.clear(weight);
              float[] mine =
                  world.rank() == 0 ? new float[] {6, 0, 0, 0} : new float[] {0, 8, 0, 0};
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                backward(trainer, () -> weight.mul(trainer.getManager().create(mine)).sum());
                parallel.average();
                try (NDList gradients = parallel.gradients()) {
                  float norm = gradients.head().norm().getFloat();
                  assertThat(norm).isEqualTo(5);
                  gradients.forEach(gradient -> gradient.divi(norm));
                }
                long sent = world.statistics().bytesSent();
                trainer.step();
                assertThat(world.statistics().bytesSent() - sent).isEqualTo(Long.BYTES);
              }
              return weight.toFloatArray();
            });

    assertThat(weights).containsOnly(new float[] {-0.6f * RATE, -0.8f * RATE, 0, 0});
  }

  @Test
  void aStepWithANanOnOneRankCanBeSkippedOnAll() throws Exception {
    List<Float> biases =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              NDArray bias = parameterOf(trainer, "bias");
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                for (float factor : new float[] {world.rank() == 1 ? Float.NaN : 1, 2}) {
                  backward(trainer, () -> bias.sum().mul(factor));
                  parallel.average();
                  try (NDList gradients = parallel.gradients()) {
                    if (Float.isNaN(gradients.get(1).getFloat())) {
                      parallel.skip();
                    } else {
                      parallel.step();
                    }
                  }
                }
              }
              return bias.getFloat();
            });

    assertThat(biases).containsOnly(-2 * RATE);
  }

  @Test
  void gradientsThatDifferAgainAfterAnAverageAreAveragedAgain() throws Exception {
    List<Float> biases =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              NDArray bias = parameterOf(trainer, "bias");
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                backward(trainer, bias::sum);
                parallel.average();
                backward(trainer, () -> bias.sum().mul(4 * world.rank()));
                trainer.step();
              }
              return bias.getFloat();
            });

    assertThat(biases).containsOnly(-3 * RATE);
  }
}
