package org.narrowcast.benchmarks.spark;

import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Runs one part of the benchmark under spark-submit, and prints its figures for the harness. */
public final class Main {
  private Main() {}

  /** The one argument is {@code iterations}, {@code sums} or {@code search}. */
  public static void main(String[] arguments) throws Exception {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      switch (String.join(" ", arguments)) {
        case "iterations" -> Iterations.run(spark);
        case "sums" -> Sums.run(spark);
        case "search" -> Search.run(SparkSession.builder().getOrCreate());
        default -> throw new IllegalArgumentException("name a part: iterations, sums or search");
      }
    }
  }
}
