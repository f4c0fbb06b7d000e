package org.narrowcast.djl;

import static java.util.Objects.requireNonNull;

import ai.djl.metric.Metrics;
import ai.djl.training.Trainer;
import ai.djl.training.evaluator.Evaluator;
import ai.djl.training.listener.EvaluatorTrainingListener;
import ai.djl.training.listener.TrainingListener;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * Stands in for the listener that reports each epoch's evaluations, and has them cover all ranks.
 */
final class SharedMetrics extends EvaluatorTrainingListener {
  private final EvaluatorTrainingListener local;
  private final UnaryOperator<double[]> sumOverRanks;
  private long trainedRecords;
  private long validatedRecords;

  private SharedMetrics(EvaluatorTrainingListener local, UnaryOperator<double[]> sumOverRanks) {
    this.local = local;
    this.sumOverRanks = sumOverRanks;
  }

  /** Returns the listeners, with a stand-in for each that reports evaluations. */
  static List<TrainingListener> among(
      List<TrainingListener> listeners, UnaryOperator<double[]> sumOverRanks) {
    List<TrainingListener> shared = new ArrayList<>(listeners);
    shared.replaceAll(
        listener ->
            listener instanceof EvaluatorTrainingListener local
                ? new SharedMetrics(local, sumOverRanks)
                : listener);
    return shared;
  }

  /** Returns what the ranks must have in common for their figures to be combined. */
  static List<String> describe(Trainer trainer, List<TrainingListener> listeners) {
    long reporters = listeners.stream().filter(EvaluatorTrainingListener.class::isInstance).count();
    List<String> facts = new ArrayList<>(List.of(reporters + " EvaluatorTrainingListener"));
    if (reporters > 0) {
      trainer.getEvaluators().forEach(evaluator -> facts.add(evaluator.getName()));
    }
    return facts;
  }

  @Override
  public void onTrainingBatch(Trainer trainer, BatchData batch) {
    trainedRecords += batch.getBatch().getSize();
    local.onTrainingBatch(trainer, batch);
  }

  @Override
  public void onValidationBatch(Trainer trainer, BatchData batch) {
    validatedRecords += batch.getBatch().getSize();
    local.onValidationBatch(trainer, batch);
  }

  @Override
  public void onEpoch(Trainer trainer) {
    // A metric cannot be taken back, so this rank's own figures must not get there.
    Metrics metrics = trainer.getMetrics();
    trainer.setMetrics(null);
    try {
      local.onEpoch(trainer);
    } finally {
      trainer.setMetrics(metrics);
    }
    share(trainer, "train_", TRAIN_EPOCH, trainedRecords);
    share(trainer, "validate_", VALIDATE_EPOCH, validatedRecords);
    trainedRecords = 0;
    validatedRecords = 0;
  }

  @Override
  public void onTrainingEnd(Trainer trainer) {
    local.onTrainingEnd(trainer);
  }

  @Override
  public Map<String, Float> getLatestEvaluations() {
    return local.getLatestEvaluations();
  }

  /** Replaces each figure with its mean over the ranks, weighted by their records. */
  private void share(Trainer trainer, String prefix, String stage, long records) {
    List<Evaluator> evaluators = trainer.getEvaluators();
    Map<String, Float> latest = local.getLatestEvaluations();
    int count = evaluators.size();
    double[] mine = new double[count + 1];
    mine[count] = (double) records;
    // With no records, DJL's figure is NaN.
    for (int i = 0; i < count && records > 0; i++) {
      mine[i] = requireNonNull(latest.get(prefix + evaluators.get(i).getName())) * mine[count];
    }
    double[] sums = sumOverRanks.apply(mine);
    for (int i = 0; i < count; i++) {
      Evaluator evaluator = evaluators.get(i);
      float mean = (float) (sums[i] / sums[count]);
      latest.put(prefix + evaluator.getName(), mean);
      if (evaluator.equals(trainer.getLoss())) {
        latest.put(prefix + "loss", mean);
      }
      if (trainer.getMetrics() != null) {
        trainer.getMetrics().addMetric(metricName(evaluator, stage), mean);
      }
    }
  }
}
