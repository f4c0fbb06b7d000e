package org.narrowcast.djl;

import static java.util.Objects.requireNonNull;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import ai.djl.nn.ParameterList;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.translate.TranslateException;
import ai.djl.util.Pair;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.collective.Communicator;

/**
 * Trains one model on many ranks, each with its own {@link Trainer} and its share of the data.
 *
 * <pre>{@code
 * try (DataParallel parallel =
 *     DataParallel.builder(trainer, world).wire(Quantization.parse("int8/128")).open()) {
 *   for (Batch batch : trainer.iterateDataset(parallel.shard(dataset))) {
 *     EasyTrain.trainBatch(trainer, batch);
 *     parallel.step();   // in place of trainer.step()
 *     batch.close();
 *   }
 * }
 * }</pre>
 *
 * <p>The ranks start from rank 0's weights and apply the same averaged gradients, so with the same
 * optimizer their weights stay bit-identical. Every rank must take the same number of steps. An
 * instance is for one thread. DJL allows one gradient collector in a JVM, so give each rank its
 * own.
 */
public final class DataParallel implements AutoCloseable {
  /** Ranks that are threads of one JVM must take turns with its one gradient collector. */
  static final Object COLLECTOR_LOCK = new Object();

  private final Trainer trainer;
  private final Communicator world;
  private final ParameterList parameters;
  private final List<Boolean> trained;
  private final List<Bucket> buckets = new ArrayList<>();

  private DataParallel(Builder settings) {
    trainer = settings.trainer;
    world = settings.world;
    parameters = trainer.getModel().getBlock().getParameters();
    trained = whichAreTrained();
    Agreement.require(world, "model", describeParameters());
    Agreement.require(world, "exchange of gradients", settings.describe());
    createGradients();
    for (Parameter parameter : parameters.values()) {
      DjlTensors.update(parameter.getArray(), weights -> world.broadcast(weights, 0));
    }
    fillBuckets(settings);
  }

  /** Starts the settings for an initialized trainer with one device. */
  public static Builder builder(Trainer trainer, Communicator world) {
    return new Builder(trainer, world);
  }

  /**
   * Returns this rank's share of a dataset that all ranks have: records {@code rank}, {@code rank +
   * size} and so on. So that the shares are equal, the last few may wrap round to the first
   * records. Every rank must call it.
   *
   * @throws IllegalArgumentException if the ranks' datasets differ in size
   */
  public RandomAccessDataset shard(RandomAccessDataset dataset)
      throws IOException, TranslateException {
    dataset.prepare();
    long records = dataset.size();
    Agreement.require(world, "dataset", List.of(records + " records"));
    long share = (records + world.size() - 1) / world.size();
    return dataset.subDataset(
        LongStream.range(0, share)
            .mapToObj(i -> (i * world.size() + world.rank()) % records)
            .toList());
  }

  /**
   * Averages the gradients over the ranks, and then calls {@link Trainer#step}. Batch norm's
   * running statistics are averaged too, and never compressed.
   *
   * @throws IllegalStateException if a parameter was frozen or thawed since this was opened
   */
  public void step() {
    if (!whichAreTrained().equals(trained)) {
      throw new IllegalStateException(
          "a parameter was frozen or thawed; close this DataParallel and open another");
    }
    for (Bucket bucket : buckets) {
      bucket.allReduce(world);
    }
    trainer.step();
  }

  /** Frees the buckets. The trainer and the communicator stay open. */
  @Override
  public void close() {
    buckets.forEach(Bucket::close);
  }

  private List<Boolean> whichAreTrained() {
    return parameters.values().stream().map(Parameter::requiresGradient).toList();
  }

  private List<String> describeParameters() {
    List<String> facts = new ArrayList<>();
    for (Pair<String, Parameter> named : parameters) {
      Parameter parameter = named.getValue();
      if (!parameter.isInitialized()) {
        throw new IllegalStateException(
            "the parameter " + named.getKey() + " has no array yet; call trainer.initialize first");
      }
      NDArray array = parameter.getArray();
      facts.add(
          "%s (%s %s%s)"
              .formatted(
                  named.getKey(),
                  ArrayTypes.of(array),
                  array.getShape(),
                  parameter.requiresGradient() ? "" : ", frozen"));
    }
    return facts;
  }

  /**
   * Until a parameter takes part in a backward pass, DJL makes up its gradient and forgets writes
   * to it. A rank whose batch skips that parameter would then miss the others' update.
   */
  private void createGradients() {
    synchronized (COLLECTOR_LOCK) {
      try (GradientCollector collector = trainer.newGradientCollector()) {
        for (Parameter parameter : parameters.values()) {
          if (parameter.requiresGradient()) {
            try (NDManager scratch = trainer.getManager().newSubManager();
                NDArray sum = parameter.getArray().sum()) {
              sum.attach(scratch);
              collector.backward(sum.mul(0));
            }
          }
        }
      }
    }
  }

  private void fillBuckets(Builder settings) {
    List<Bucket.Member> gradients = new ArrayList<>();
    List<Bucket.Member> statistics = new ArrayList<>();
    for (Parameter parameter : parameters.values()) {
      NDArray array = parameter.getArray();
      if (parameter.requiresGradient()) {
        gradients.add(new Bucket.Member(array.size(), ArrayTypes.of(array), array::getGradient));
      } else if (parameter.getType() == Parameter.Type.RUNNING_MEAN
          || parameter.getType() == Parameter.Type.RUNNING_VAR) {
        statistics.add(new Bucket.Member(array.size(), ArrayTypes.of(array), array::stopGradient));
      }
    }
    Reduction average = Reduction.avg();
    Reduction compressed = settings.wire == null ? average : average.wire(settings.wire);
    buckets.addAll(
        Bucket.fill(gradients, settings.bucketBytes, compressed, settings.errorFeedback));
    buckets.addAll(Bucket.fill(statistics, settings.bucketBytes, average, false));
  }

  /** The settings of a {@link DataParallel}, which must be the same on every rank. */
  public static final class Builder {
    private final Trainer trainer;
    private final Communicator world;
    private @Nullable Quantization wire;
    private boolean errorFeedback;
    private long bucketBytes = 16 << 20;

    private Builder(Trainer trainer, Communicator world) {
      this.trainer = requireNonNull(trainer, "trainer");
      this.world = requireNonNull(world, "world");
    }

    /** Compresses gradients on their way. By default they travel as they are. */
    public Builder wire(Quantization scheme) {
      this.wire = requireNonNull(scheme, "scheme");
      return this;
    }

    /**
     * Adds what the wire loses in one step to the next, for one more float32 per weight. It is off
     * by default.
     */
    public Builder errorFeedback(boolean on) {
      this.errorFeedback = on;
      return this;
    }

    /**
     * Sets how many bytes of gradients, before compression, share a call. The default is 16 MiB.
     */
    public Builder bucketBytes(long bytes) {
      if (bytes <= 0) {
        throw new IllegalArgumentException("a bucket cannot hold " + bytes + " bytes");
      }
      this.bucketBytes = bytes;
      return this;
    }

    /**
     * Compares the ranks' models and gives them all rank 0's weights. Every rank must call it, with
     * no gradient collector open.
     *
     * @throws IllegalArgumentException on every rank, if the models or the settings differ
     */
    public DataParallel open() {
      if (errorFeedback && wire == null) {
        throw new IllegalArgumentException("error feedback needs a wire; without one none is lost");
      }
      if (trainer.getDevices().length != 1) {
        throw new IllegalArgumentException(
            "a rank trains on one device, but the trainer has %d; use optDevices"
                .formatted(trainer.getDevices().length));
      }
      return new DataParallel(this);
    }

    private List<String> describe() {
      return List.of(
          wire == null ? "no wire" : "the wire " + wire,
          errorFeedback ? "error feedback" : "no error feedback",
          "buckets of " + bucketBytes + " bytes");
    }
  }
}
