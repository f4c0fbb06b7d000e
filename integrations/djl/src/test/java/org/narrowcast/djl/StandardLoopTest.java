package org.narrowcast.djl;

import static org.assertj.core.api.Assertions.assertThat;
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
import static org.narrowcast.djl.Trainers.sgd;
import static org.narrowcast.djl.Trainers.weightsOf;

import ai.djl.metric.Metrics;
import ai.djl.ndarray.NDArray;
import ai.djl.training.EasyTrain;
import ai.djl.training.Trainer;
import ai.djl.training.TrainingConfig;
import ai.djl.training.TrainingResult;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.listener.TrainingListener;
import ai.djl.training.loss.Loss;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class StandardLoopTest {
  private static final int EPOCHS = 3;

  @SuppressWarnings("ArrayRecordComponent") // No two are compared whole.
  private record Fit(float[] weights, TrainingResult result, Metrics metrics) {}

  @Test
  void fitOnTwoRanksGivesTheWeightsAndTheMetricsOfOneWithTwiceTheBatch() throws Exception {
    List<Fit> together =
        onRanks(
            2,
            rank -> perceptron(5),
            rank -> listening(),
            (trainer, world) -> {
              setKnownWeights(trainer);
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                return fit(
                    trainer,
                    parallel.shard(table(trainer, 0, 16, 2)),
                    parallel.shard(table(trainer, 16, 8, 2)));
              }
            });
    Fit alone =
        onRanks(
                1,
                rank -> perceptron(5),
                rank -> listening(),
                (trainer, world) -> {
                  setKnownWeights(trainer);
                  return fit(trainer, table(trainer, 0, 16, 4), table(trainer, 16, 8, 4));
                })
            .get(0);

    assertThat(together.get(1).weights()).isEqualTo(together.get(0).weights());
    assertThat(together.get(1).result().getEvaluations())
        .isEqualTo(together.get(0).result().getEvaluations());
    Fit first = together.get(0);
    assertThat(first.weights()).containsExactly(alone.weights(), within(1e-5f));
    assertThat(alone.result().getEvaluations()).hasSize(6);
    alone
        .result()
        .getEvaluations()
        .forEach(
            (name, value) ->
                assertThat(first.result().getEvaluations().get(name))
                    .as(name)
                    .isCloseTo(value, within(1e-5f)));
    assertThat(first.metrics().getMetric("validate_epoch_L1Loss")).hasSize(EPOCHS);
    assertThat(first.metrics().mean("validate_epoch_L1Loss"))
        .isCloseTo(alone.metrics().mean("validate_epoch_L1Loss"), within(1e-5));
  }

  @Test
  void validationOnOneRankIsReportedOnAll() throws Exception {
    List<Float> losses =
        onRanks(
            2,
            rank -> perceptron(5),
            rank -> listening(),
            (trainer, world) -> {
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                var validation = world.rank() == 1 ? table(trainer, 16, 8, 2) : null;
                fit(trainer, parallel.shard(table(trainer, 0, 16, 2)), validation);
              }
              return trainer.getTrainingResult().getValidateLoss();
            });

    assertThat(losses.get(0)).isPositive().isEqualTo(losses.get(1));
  }

  @Test
  void shufflingDealsAllRecordsAnewInEachEpoch() throws Exception {
    List<List<List<Integer>>> seen =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              List<List<Integer>> epochs = new ArrayList<>();
              NDArray numbers = trainer.getManager().arange(64);
              try (var parallel = DataParallel.builder(trainer, world).open()) {
                var shard =
                    parallel.shard(
                        new ArrayDataset.Builder().setData(numbers).setSampling(32, true).build());
                for (int epoch = 0; epoch < EPOCHS; epoch++) {
                  // A pass that only one rank makes must not put the ranks out of step.
                  for (int pass = 0; pass <= world.rank(); pass++) {
                    try (Batch batch = trainer.iterateDataset(shard).iterator().next()) {
                      if (pass == 0) {
                        int[] records = batch.getData().head().toIntArray();
                        epochs.add(IntStream.of(records).sorted().boxed().toList());
                      }
                    }
                  }
                  backward(trainer, parameterOf(trainer, "bias")::sum);
                  trainer.step();
                }
              }
              return epochs;
            });

    assertThat(seen.get(0)).doesNotHaveDuplicates();
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
      List<Integer> all = new ArrayList<>(seen.get(0).get(epoch));
      all.addAll(seen.get(1).get(epoch));
      assertThat(all).containsExactlyInAnyOrderElementsOf(IntStream.range(0, 64).boxed().toList());
    }
  }

  @Test
  void aTrainerHasOneDataParallelAtATimeAndIsItsOwnAfterwards() throws Exception {
    List<Float> biases =
        onRanks(
            2,
            rank -> linear(1),
            (trainer, world) -> {
              DataParallel parallel = DataParallel.builder(trainer, world).open();
              assertThatIllegalStateException()
                  .isThrownBy(DataParallel.builder(trainer, world)::open)
                  .withMessageContaining("already has an open DataParallel");
              parallel.close();
              assertThatIllegalStateException()
                  .isThrownBy(parallel::step)
                  .withMessageContaining("closed");
              NDArray bias = parameterOf(trainer, "bias");
              backward(trainer, () -> bias.sum().mul(1 + world.rank()));
              trainer.step();
              return bias.getFloat();
            });

    assertThat(biases).containsExactly(-RATE, -2 * RATE);
  }

  @Test
  void ranksThatEvaluateDifferentlyAreAllTold() throws Exception {
    List<String> messages =
        onRanks(
            2,
            rank -> linear(1),
            rank -> rank == 0 ? listening() : sgd(),
            (trainer, world) ->
                catchThrowable(DataParallel.builder(trainer, world)::open).getMessage());

    assertThat(messages)
        .allSatisfy(it -> assertThat(it).contains("rank 1 has 0 EvaluatorTrainingListener"));
  }

  private static TrainingConfig listening() {
    return sgd()
        .addEvaluator(Loss.l1Loss())
        .addTrainingListeners(TrainingListener.Defaults.basic());
  }

  private static Fit fit(
      Trainer trainer, RandomAccessDataset training, RandomAccessDataset validation)
      throws Exception {
    trainer.setMetrics(new Metrics());
    EasyTrain.fit(trainer, EPOCHS, training, validation);
    return new Fit(weightsOf(trainer), trainer.getTrainingResult(), trainer.getMetrics());
  }

  private static ArrayDataset table(Trainer trainer, int firstRow, int rows, int batch) {
    NDArray values =
        trainer.getManager().arange(4f * firstRow, 4f * (firstRow + rows)).sin().reshape(rows, 4);
    return new ArrayDataset.Builder()
        .setData(values)
        .optLabels(values)
        .setSampling(batch, false)
        .build();
  }
}
