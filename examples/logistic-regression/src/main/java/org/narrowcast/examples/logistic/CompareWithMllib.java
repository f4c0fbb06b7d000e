package org.narrowcast.examples.logistic;

import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The driver: it fits one model both ways, and compares their losses and times. */
@Command(
    name = "logistic-regression",
    description = "Fits a logistic regression with MLlib, and with L-BFGS inside one Spark stage.",
    showDefaultValues = true)
public final class CompareWithMllib implements Callable<Integer> {
  private static final double REG_PARAM = 0.01;
  private static final int MAX_ITER = 100;

  /** By how much of MLlib's loss the other may exceed it. */
  private static final double LOSS_TOLERANCE = 1e-6;

  @Option(names = "--features", defaultValue = "1048576", description = "The vectors' length.")
  private int features;

  @Option(names = "--rows", defaultValue = "200000", description = "Documents to make up.")
  private int rows;

  @Option(names = "--ranks", defaultValue = "2", description = "Partitions, which all run at once.")
  private int ranks;

  @Option(names = "--help", usageHelp = true, description = "Shows this help.")
  boolean help;

  private CompareWithMllib() {}

  /** Runs under spark-submit. */
  public static void main(String[] arguments) {
    System.exit(new CommandLine(new CompareWithMllib()).execute(arguments));
  }

  @Override
  public Integer call() {
    if (features < 2 || rows < 2 || ranks < 1) {
      System.err.println("--features and --rows must be at least 2, and --ranks at least 1");
      return CommandLine.ExitCode.USAGE;
    }
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      Dataset<Row> examples = Documents.generate(spark, rows, features, ranks).cache();
      examples.count();
      System.out.printf("%-12s %8s %14s%n", "fit", "seconds", "loss");
      // Going first, it is Narrowcast that pays for whatever Spark has yet to warm up.
      double ours =
          report(
              "Narrowcast",
              examples,
              () -> new DistributedLogisticRegression(features, REG_PARAM, MAX_ITER).fit(examples));
      double theirs = report("MLlib", examples, () -> fitWithMllib(examples, REG_PARAM, MAX_ITER));
      if (ours > theirs * (1 + LOSS_TOLERANCE)) {
        System.err.println("Narrowcast's fit has not reached MLlib's loss");
        return CommandLine.ExitCode.SOFTWARE;
      }
    }
    return CommandLine.ExitCode.OK;
  }

  static LinearModel fitWithMllib(Dataset<Row> examples, double regParam, int maxIter) {
    var model = new LogisticRegression().setRegParam(regParam).setMaxIter(maxIter).fit(examples);
    return new LinearModel(model.coefficients().toDense(), model.intercept());
  }

  private static double report(String name, Dataset<Row> examples, Supplier<LinearModel> fit) {
    long start = System.nanoTime();
    LinearModel model = fit.get();
    double seconds = (System.nanoTime() - start) / 1e9;
    double loss = Judge.objectiveOf(model, examples, REG_PARAM);
    System.out.printf(Locale.ROOT, "%-12s %8.2f %14.9f%n", name, seconds, loss);
    return loss;
  }
}
