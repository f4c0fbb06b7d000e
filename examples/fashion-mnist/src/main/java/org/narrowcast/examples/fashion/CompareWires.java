package org.narrowcast.examples.fashion;

import static java.util.Locale.ROOT;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.narrowcast.Quantization;
import org.narrowcast.spark.SparkCollectives;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The driver: it trains once for each wire and seed, and compares the results. */
@Command(
    name = "fashion-mnist",
    description = "Trains a perceptron on two Spark executors, with gradients in several widths.",
    showDefaultValues = true)
public final class CompareWires implements Callable<Integer> {
  private static final int RANKS = 2;

  @Option(
      names = "--wires",
      split = ",",
      defaultValue = "bf16,int8/128,e4m3b15/128",
      description = "What to compare with float32.")
  private List<Quantization> wires;

  @Option(names = "--seeds", defaultValue = "3", description = "Runs for each wire.")
  private int seeds;

  @Option(names = "--epochs", defaultValue = "5", description = "Passes over the data in a run.")
  private int epochs;

  @Option(
      names = "--data",
      defaultValue = "/usr/share/datasets/fashion-mnist",
      description = "The folder of the four IDX files.")
  private Path data;

  @Option(
      names = "--chart",
      defaultValue = "fashion-mnist.svg",
      description = "Where to draw the loss curves.")
  private Path chart;

  @Option(names = "--help", usageHelp = true, description = "Shows this help.")
  boolean help;

  private CompareWires() {}

  /** Runs under spark-submit. */
  public static void main(String[] arguments) {
    CommandLine command = new CommandLine(new CompareWires());
    System.exit(
        command.registerConverter(Quantization.class, Quantization::parse).execute(arguments));
  }

  @Override
  public Integer call() throws IOException {
    if (seeds < 1 || epochs < 1) {
      System.err.println("--seeds and --epochs must be at least 1");
      return CommandLine.ExitCode.USAGE;
    }
    List<Garment> trainingSet = Garment.read(data, "train");
    List<WireResult> results = new ArrayList<>();
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      // Dealt out from one partition, the rows come in the same order in every run.
      JavaRDD<Garment> rows = spark.parallelize(trainingSet, 1).repartition(RANKS).cache();
      Broadcast<List<Garment>> testSet = spark.broadcast(Garment.read(data, "t10k"));
      results.add(train(Quantization.parse("float32"), rows, testSet));
      for (Quantization wire : wires) {
        results.add(train(wire, rows, testSet));
      }
    }
    print(results);
    Files.writeString(chart, LossChart.of(results));
    System.err.println("The loss curves are in " + chart);
    return CommandLine.ExitCode.OK;
  }

  private WireResult train(
      Quantization wire, JavaRDD<Garment> rows, Broadcast<List<Garment>> testSet) {
    List<Outcome> runs = new ArrayList<>();
    for (int seed = 1; seed <= seeds; seed++) {
      List<Outcome> ranks =
          SparkCollectives.mapPartitions(rows, new Training(wire, seed, epochs, testSet)).collect();
      if (ranks.stream().map(Outcome::weightsDigest).distinct().count() != 1) {
        throw new IllegalStateException("the ranks' weights differ with " + wire + ": " + ranks);
      }
      runs.add(ranks.get(0));
      System.err.printf(ROOT, "%s, seed %d: %.2f%%%n", wire, seed, ranks.get(0).accuracy());
    }
    return new WireResult(wire, runs);
  }

  private static void print(List<WireResult> results) {
    System.out.printf(
        "%-14s %10s %16s %18s%n", "wire", "accuracy", "against float32", "MB sent by a rank");
    for (WireResult result : results) {
      System.out.printf(
          ROOT,
          "%-14s %9.2f%% %+16.2f %18.0f%n",
          result.wire(),
          result.accuracy(),
          result.accuracy() - results.get(0).accuracy(),
          result.megabytesSent());
    }
    System.out.println("In every run the ranks' weights were bit-identical.");
  }
}
