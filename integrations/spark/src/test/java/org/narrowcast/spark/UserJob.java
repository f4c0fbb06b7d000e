package org.narrowcast.spark;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.io.Safetensors;

/** The only class in the jar that {@link SubmitIT} submits. */
public final class UserJob {
  private UserJob() {}

  public static void main(String[] arguments) {
    String folder = arguments[0];
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      SparkCollectives.mapPartitions(
              spark.parallelize(List.of(1.5f, 2f), 2),
              (world, rows) -> {
                try (Tensor mine = Tensor.of(rows.next().floatValue());
                    Tensor narrow = mine.to(DataType.FLOAT8_E4M3FN)) {
                  world.allReduce(narrow, Reduction.sum().wide());
                  Path file = Path.of(folder, world.rank() + ".safetensors");
                  Safetensors.write(file, Map.of("sum", narrow));
                }
                return rows;
              })
          .count();
    }
  }
}
