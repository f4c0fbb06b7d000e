package org.narrowcast.djl;

import ai.djl.ndarray.NDManager;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.dataset.Record;
import ai.djl.training.dataset.Sampler;
import ai.djl.translate.TranslateException;
import ai.djl.util.Progress;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutorService;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** One rank's share of a dataset that all ranks have. The records are dealt anew for each pass. */
final class Shard extends RandomAccessDataset {
  /**
   * What a deal follows from. The order depends on the steps taken, which the ranks have in common,
   * and not on the passes made, so a rank may read its share again on its own.
   */
  record Position(int rank, int size, long steps) {}

  private final RandomAccessDataset whole;
  private final OptionalLong shuffleSeed;
  private final Supplier<Position> position;
  private RandomAccessDataset share;

  Shard(RandomAccessDataset whole, OptionalLong shuffleSeed, Supplier<Position> position) {
    super(new ArrayDataset.Builder().setSampling(samplerOf(whole)));
    this.whole = whole;
    this.shuffleSeed = shuffleSeed;
    this.position = position;
    this.share = deal();
  }

  /** Returns whether a prepared dataset's sampler takes its records out of order. */
  static boolean isShuffled(RandomAccessDataset dataset) {
    long previous = -1;
    for (Iterator<List<Long>> batches = samplerOf(dataset).sample(dataset); batches.hasNext(); ) {
      for (long index : batches.next()) {
        if (index < previous) {
          return true;
        }
        previous = index;
      }
    }
    return false;
  }

  @Override
  public Iterable<Batch> getData(NDManager manager, Sampler sampler, ExecutorService executor)
      throws IOException, TranslateException {
    share = deal();
    return share.getData(manager, sampler, executor);
  }

  @Override
  public Record get(NDManager manager, long index) throws IOException {
    return share.get(manager, index);
  }

  @Override
  public void prepare(Progress progress) {} // The whole has been prepared.

  @Override
  protected long availableSize() {
    return share.size();
  }

  @Override
  protected RandomAccessDataset newSubDataset(int[] indices, int from, int to) {
    return share.subDataset(Arrays.stream(indices, from, to).asLongStream().boxed().toList());
  }

  @Override
  protected RandomAccessDataset newSubDataset(List<Long> indices) {
    return share.subDataset(indices);
  }

  private RandomAccessDataset deal() {
    Position now = position.get();
    int[] order = IntStream.range(0, Math.toIntExact(whole.size())).toArray();
    shuffleSeed.ifPresent(seed -> shuffle(order, new SplittableRandom(seed + now.steps())));
    long each = ((long) order.length + now.size() - 1) / now.size();
    return whole.subDataset(
        LongStream.range(0, each)
            .mapToObj(i -> (long) order[(int) ((i * now.size() + now.rank()) % order.length)])
            .toList());
  }

  private static void shuffle(int[] order, SplittableRandom random) {
    for (int last = order.length - 1; last > 0; last--) {
      int drawn = random.nextInt(last + 1);
      int record = order[drawn];
      order[drawn] = order[last];
      order[last] = record;
    }
  }

  private static Sampler samplerOf(RandomAccessDataset dataset) {
    return new PrivateField<RandomAccessDataset, Sampler>(RandomAccessDataset.class, "sampler")
        .get(dataset);
  }
}
