package org.narrowcast.spark;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import org.apache.spark.Partition;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.storage.RDDInfo;
import org.jspecify.annotations.Nullable;
import scala.collection.Seq;

/**
 * The same rows, in a barrier stage that fails when slots have gone away for good. By itself Spark
 * would put off a new job for ten minutes, and wait for ever to retry a stage.
 */
final class RankStage<T> extends RDD<T> {
  private static final long serialVersionUID = 1;
  private static final String NAME = "Narrowcast's ranks";
  private static final long POLL_MILLIS = 200;
  private static final Set<SparkContext> WATCHED =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

  private final RDD<T> rows;
  // Only Spark's scheduler thread uses it.
  private final transient Shortage shortage = new Shortage();

  private RankStage(JavaRDD<T> rows) {
    super(rows.rdd(), rows.classTag());
    this.rows = rows.rdd();
  }

  static <T> JavaRDD<T> of(JavaRDD<T> rows) {
    Slots.require(rows.rdd(), rows.getNumPartitions());
    SparkContext spark = rows.context();
    if (WATCHED.add(spark)) {
      spark.addSparkListener(new RetryWatch(spark));
    }
    return Stages.barrier(rows.wrapRDD(new RankStage<>(rows).setName(NAME)));
  }

  @Override
  public Partition[] getPartitions() {
    return rows.partitions();
  }

  @Override
  public scala.collection.Iterator<T> compute(Partition partition, TaskContext task) {
    return rows.iterator(partition, task);
  }

  /** Spark asks this each time that it tries to plan a job, and fails the job if it throws. */
  @Override
  public ResourceProfile getResourceProfile() {
    int slots = Slots.available(rows);
    if (shortage.hasLasted(context(), getNumPartitions(), slots)) {
      throw new IllegalStateException(Slots.tooFew(getNumPartitions(), slots));
    }
    return super.getResourceProfile();
  }

  private static final class Shortage {
    private boolean isShort;
    private long sinceNanos;

    /** Notes the slots, and returns whether they have been too few for as long as Spark waits. */
    boolean hasLasted(SparkContext spark, int needed, int slots) {
      long now = System.nanoTime();
      sinceNanos = isShort ? sinceNanos : now;
      isShort = slots < needed;
      return isShort && now - sinceNanos >= 1_000_000 * Slots.patienceMillis(spark);
    }
  }

  /** Watches each attempt at a stage of ranks, from its submission to its end. */
  private static final class RetryWatch extends SparkListener {
    private final SparkContext spark;
    private final Map<Integer, CountDownLatch> running = new ConcurrentHashMap<>();

    RetryWatch(SparkContext spark) {
      this.spark = spark;
    }

    @Override
    public void onStageSubmitted(SparkListenerStageSubmitted event) {
      StageInfo stage = event.stageInfo();
      if (rddsOf(stage).stream().anyMatch(rdd -> rdd.name().equals(NAME))) {
        CountDownLatch ended = new CountDownLatch(1);
        end(running.put(stage.stageId(), ended));
        Daemons.start("narrowcast-stage-" + stage.stageId(), () -> watch(stage, ended));
      }
    }

    @Override
    public void onStageCompleted(SparkListenerStageCompleted event) {
      end(running.remove(event.stageInfo().stageId()));
    }

    /** The method returns another type of sequence in each Scala, so it cannot be linked. */
    @SuppressWarnings("unchecked")
    private static List<RDDInfo> rddsOf(StageInfo stage) {
      try {
        return Sequences.toList((Seq<RDDInfo>) StageInfo.class.getMethod("rddInfos").invoke(stage));
      } catch (ReflectiveOperationException e) {
        throw new LinkageError("StageInfo.rddInfos", e);
      }
    }

    private static void end(@Nullable CountDownLatch attempt) {
      if (attempt != null) {
        attempt.countDown();
      }
    }

    private void watch(StageInfo stage, CountDownLatch ended) {
      ResourceProfile profile =
          spark.resourceProfileManager().resourceProfileFromId(stage.resourceProfileId());
      Shortage shortage = new Shortage();
      while (!Daemons.await(ended, POLL_MILLIS) && !spark.isStopped()) {
        int slots = spark.maxNumConcurrentTasks(profile);
        if (shortage.hasLasted(spark, stage.numTasks(), slots)) {
          spark.cancelStage(stage.stageId(), "of " + Slots.tooFew(stage.numTasks(), slots));
          return;
        }
      }
    }
  }
}
