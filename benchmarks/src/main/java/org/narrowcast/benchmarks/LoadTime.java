package org.narrowcast.benchmarks;

import org.narrowcast.DataType;
import org.narrowcast.Tensor;

/** Prints the seconds from the start of {@code main} to the end of the first cast. */
public final class LoadTime {
  private LoadTime() {}

  /** Takes no arguments. */
  public static void main(String[] arguments) {
    long start = System.nanoTime();
    try (Tensor one = Tensor.of(1f)) {
      one.to(DataType.FLOAT8_E4M3FN).close();
    }
    double seconds = (System.nanoTime() - start) / 1e9;
    System.out.println("load\t" + seconds);
  }
}
