package org.narrowcast.djl;

import static java.util.Objects.requireNonNull;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import ai.djl.nn.ParameterList;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.listener.TrainingListener;
import ai.djl.translate.TranslateException;
import ai.djl.util.Pair;
import ai.djl.util.RandomUtils;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;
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
 *   EasyTrain.fit(trainer, epochs, parallel.shard(training), parallel.shard(validation));
 * }
 * }</pre>
 *
 * <p>While this is open, {@link Trainer#step} first averages the gradients over the ranks, and the
 * evaluations of each epoch cover them all. The ranks start from rank 0's weights, so with the same
 * optimizer their weights stay bit-identical. Every rank must take the same number of steps. An
 * instance is for one thread. DJL allows one gradient collector in a JVM, so give each rank its
 * own.
 */
public final class DataParallel implements AutoCloseable {
  /** Ranks that are threads of one JVM must take turns with its one gradient collector. */
  private static final Object COLLECTOR_LOCK = new Object();

  /** What is known of the gradients since the last update. */
  private enum Gradients {
    LOCAL,
    /** They were averaged, but the caller has had them since. */
    AVERAGED,
    IDENTICAL
  }

  private final PrivateField<Trainer, List<TrainingListener>> listeners =
      new PrivateField<>(Trainer.class, "listeners");
  private final Trainer trainer;
  private final Ranks ranks;
  private final StepHook hook;
  private final List<TrainingListener> ownListeners;
  private final ParameterList parameters;
  private final List<Boolean> trained;
  private final List<Bucket> buckets = new ArrayList<>();
  private Gradients state = Gradients.LOCAL;
  private long steps;
  private boolean closed;

  private DataParallel(Builder settings) {
    trainer = settings.trainer;
    Communicator world = settings.world;
    ranks = new Ranks(world, settings.carriesOn);
    hook = new StepHook(trainer, this::beforeUpdate);
    ownListeners = listeners.get(trainer);
    parameters = trainer.getModel().getBlock().getParameters();
    trained = whichAreTrained();
    Agreement.require(world, "model", describeParameters());
    Agreement.require(world, "exchange of gradients", settings.describe());
    Agreement.require(world, "evaluation", SharedMetrics.describe(trainer, ownListeners));
    createGradients();
    for (Parameter parameter : parameters.values()) {
      DjlTensors.update(hook.arrayOf(parameter), weights -> world.broadcast(weights, 0));
    }
    fillBuckets(settings);
    hook.install();
    listeners.set(trainer, SharedMetrics.among(ownListeners, this::sumOverRanks));
  }

  /** Starts the settings for an initialized trainer with one device. */
  public static Builder builder(Trainer trainer, Communicator world) {
    return new Builder(trainer, world);
  }

  /**
   * Returns this rank's share of a dataset that all ranks have. Each pass deals the records to the
   * ranks in turn: in a new order if the dataset's sampler shuffles, and otherwise in their own. So
   * that the shares are equal, the last few may wrap round to the first records. Every rank must
   * call it.
   *
   * @throws IllegalArgumentException if the ranks' datasets differ in size
   */
  public RandomAccessDataset shard(RandomAccessDataset dataset)
      throws IOException, TranslateException {
    dataset.prepare();
    long mySeed = Shard.isShuffled(dataset) ? RandomUtils.nextInt(Integer.MAX_VALUE) : -1;
    long seed =
        ranks.exchange(
            world -> {
              Agreement.require(world, "dataset", List.of(dataset.size() + " records"));
              return world.allGather(mySeed)[0];
            });
    return new Shard(
        dataset,
        seed < 0 ? OptionalLong.empty() : OptionalLong.of(seed),
        () -> new Shard.Position(ranks.rank(), ranks.size(), steps));
  }

  /**
   * Averages the gradients over the ranks now, so that the caller can look at them or change them
   * before {@link #step} or {@link #skip}. Batch norm's running statistics are averaged too, and
   * never compressed. Every rank must call it, or none.
   *
   * @throws IllegalStateException if a parameter was frozen or thawed since this was opened
   */
  public void average() {
    requireUsable();
    List<Bucket> reduced =
        ranks.exchange(
            world -> {
              buckets.forEach(bucket -> bucket.allReduce(world));
              return buckets;
            });
    reduced.forEach(Bucket::writeBack);
    state = Gradients.AVERAGED;
  }

  /**
   * Returns the gradients that the next step applies, in the order of the model's parameters. They
   * may be changed in place. The caller closes the list, which leaves the trainer its gradients.
   */
  public NDList gradients() {
    requireUsable();
    return new NDList(
        parameters.values().stream()
            .filter(Parameter::requiresGradient)
            .map(parameter -> hook.arrayOf(parameter).getGradient())
            .toList());
  }

  /**
   * Does {@link #average}, and then updates the weights, as {@link Trainer#step} does while this is
   * open. Gradients that were averaged already are averaged again only if they have come to differ
   * between the ranks.
   */
  public void step() {
    // Ahead of the trainer's check for gradients that are all zero, as one rank's own may be.
    makeGradientsIdentical();
    try {
      trainer.step();
    } finally {
      state = Gradients.LOCAL;
    }
  }

  /** Sets this rank's gradients to zero, also those that are NaN, in place of a step. */
  public void skip() {
    try (NDList gradients = gradients()) {
      gradients.forEach(DjlTensors::clear);
    }
    state = Gradients.LOCAL;
  }

  /**
   * Returns the communicator that this was opened with or, once it has {@linkplain Builder#carryOn
   * carried on}, that of the ranks that are left.
   */
  public Communicator communicator() {
    return ranks.current();
  }

  /**
   * Frees the buckets and any communicator of survivors, and leaves the trainer to itself. The
   * trainer and the communicator that this was opened with are the caller's to close.
   */
  @Override
  public void close() {
    if (!closed) {
      closed = true;
      hook.remove();
      listeners.set(trainer, ownListeners);
      buckets.forEach(Bucket::close);
      ranks.close();
    }
  }

  private void beforeUpdate() {
    makeGradientsIdentical();
    state = Gradients.LOCAL;
    steps++;
  }

  private void makeGradientsIdentical() {
    if (state == Gradients.LOCAL || (state == Gradients.AVERAGED && !gradientsAgree())) {
      average();
    }
    state = Gradients.IDENTICAL;
  }

  /** After {@link #average} the caller may have run another backward pass, or clipped unevenly. */
  private boolean gradientsAgree() {
    CRC32C checksum = new CRC32C();
    try (NDList gradients = gradients()) {
      gradients.forEach(gradient -> DjlTensors.addTo(checksum, gradient));
    }
    long[] all = ranks.exchange(world -> world.allGather(checksum.getValue()));
    return LongStream.of(all).distinct().count() == 1;
  }

  private double[] sumOverRanks(double[] mine) {
    return ranks.exchange(
        world -> {
          double[] sums = mine.clone();
          world.allReduce(sums, Reduction.sum());
          return sums;
        });
  }

  private void requireUsable() {
    if (closed) {
      throw new IllegalStateException("this DataParallel is closed");
    }
    if (!whichAreTrained().equals(trained)) {
      throw new IllegalStateException(
          "a parameter was frozen or thawed; close this DataParallel and open another");
    }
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
                NDArray sum = hook.arrayOf(parameter).sum()) {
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
      NDArray array = hook.arrayOf(parameter);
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
    private boolean carriesOn;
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
     * Lets the rest train on when ranks are lost after {@link #open}, for one barrier more in each
     * step. They {@linkplain Communicator#shrink shrink} the communicator, which closes it, and
     * keep identical weights. It is off by default, and a loss then throws on every rank.
     */
    public Builder carryOn(boolean on) {
      this.carriesOn = on;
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
     * @throws IllegalArgumentException on every rank, if the models, the settings or the evaluators
     *     differ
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
          carriesOn ? "carrying on" : "no carrying on",
          "buckets of " + bucketBytes + " bytes");
    }
  }
}
