package org.narrowcast.benchmarks;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Runs each kernel and its peer by turns, and prints how many times as fast the kernel is.
 *
 * <p>Arguments: the device, a pattern that picks rows, and the number of turns.
 */
public final class KernelRatios {
  private record Row(String work, String peer, int log2Count) {
    @Override
    public String toString() {
      return work + " | 2^" + log2Count + " | " + peer;
    }
  }

  private KernelRatios() {}

  /** Prints a Markdown table. */
  public static void main(String[] args) throws RunnerException {
    Device device = Device.parse(args.length > 0 ? args[0] : "cpu");
    Pattern wanted = Pattern.compile(args.length > 1 ? args[1] : "");
    int turns = args.length > 2 ? Integer.parseInt(args[2]) : 3;
    System.out.println(device + ": " + device.describe() + "\n");
    System.out.println("| Work | Elements | Peer | Time | GB/s | Ratio | Spread |");
    System.out.println("| --- | --- | --- | --- | --- | --- | --- |");
    for (Row row : rows(device)) {
      if (wanted.matcher(row.toString()).find()) {
        measure(row, device, turns);
      }
    }
  }

  private static List<Row> rows(Device device) {
    int large = device.isCuda() ? 28 : 26;
    List<String> againstCopy = new ArrayList<>();
    for (DataType type : DataType.values()) {
      boolean narrow = type.kind() == DataType.Kind.REAL && type.bits() >= 8 && type.bits() <= 16;
      if (narrow && type != DataType.FLOAT8_E8M0FNU) {
        againstCopy.addAll(List.of("cast float32 " + type, "cast " + type + " float32"));
      }
    }
    againstCopy.addAll(List.of("cast bfloat16 e4m3fn", "cast e4m3fn bfloat16"));
    for (String type : List.of("e4m3b15", "e4m3b15fn", "e4m3fn", "bfloat16", "float32")) {
      againstCopy.add("sum 8 " + type + " wide");
    }
    againstCopy.addAll(
        List.of(
            "sum 2 e4m3fn wide",
            "sum 16 e4m3fn wide",
            "sum 64 e4m3fn wide",
            "sum 8 e4m3fn auto",
            "sum 8 e4m3fn float16"));
    for (String scheme :
        List.of("e4m3fn/128", "int8/128", "e4m3fn/128x128", "e4m3fn/row", "mxfp8", "mxfp4")) {
      againstCopy.addAll(List.of("quantize " + scheme, "dequantize " + scheme));
    }
    List<Row> rows =
        new ArrayList<>(againstCopy.stream().map(work -> new Row(work, "copy", large)).toList());
    rows.add(new Row("sum 8 e4m3fn exact", "sum 8 e4m3fn wide", large));
    rows.add(new Row("sum 8 float32 exact", "sum 8 float32 wide", large));
    if (!device.isCuda()) {
      rows.add(new Row("sum 8 e4m3b15 wide", "java-sum 8 e4m3b15", large));
      rows.add(new Row("cast e4m3fn float32", "java-cast e4m3fn float32", large));
      rows.add(new Row("cast e4m3fn float32", "java-cast e4m3fn float32", 15));
      rows.add(new Row("heap-cast float32 e4m3fn", "cast float32 e4m3fn", large));
      rows.add(new Row("heap-cast e4m3fn float32", "cast e4m3fn float32", large));
      rows.add(new Row("cast float32 e4m3fn", "empty-call", 4));
    }
    return rows;
  }

  /** Against a copy the ratio compares bytes read and written per second; otherwise, times. */
  private static void measure(Row row, Device device, int turns) throws RunnerException {
    double bytes = Workload.bytesPerElement(row.work);
    double weight = row.peer.equals("copy") ? bytes / Workload.bytesPerElement(row.peer) : 1;
    double[] times = new double[turns];
    double[] ratios = new double[turns];
    for (int turn = 0; turn < turns; turn++) {
      double peer = nanoseconds(row.peer, device, row.log2Count);
      times[turn] = nanoseconds(row.work, device, row.log2Count);
      ratios[turn] = weight * peer / times[turn];
    }
    Arrays.sort(times);
    Arrays.sort(ratios);
    double time = times[turns / 2];
    System.out.printf(
        Locale.ROOT,
        "| %s | %.3g %s | %.1f | %.2f | %.2f to %.2f |%n",
        row,
        time < 1e5 ? time / 1e3 : time / 1e6,
        time < 1e5 ? "us" : "ms",
        Math.scalb(bytes, row.log2Count) / time,
        ratios[turns / 2],
        ratios[0],
        ratios[turns - 1]);
  }

  private static double nanoseconds(String work, Device device, int log2Count)
      throws RunnerException {
    TimeValue iteration = TimeValue.milliseconds(device.isCuda() ? 10 : 40);
    // Short calls, and Java's own loops, need the JIT to have finished.
    boolean needsJit = log2Count < 20 || work.startsWith("java");
    return new Runner(
            new OptionsBuilder()
                .include(
                    KernelBenchmark.class.getName() + (device.isCuda() ? ".queued" : ".direct"))
                .param("work", work)
                .param("device", device.toString())
                .param("count", Integer.toString(1 << log2Count))
                .mode(Mode.AverageTime)
                .timeUnit(TimeUnit.NANOSECONDS)
                .forks(needsJit ? 1 : 0)
                .warmupIterations(needsJit ? 3 : 1)
                .warmupTime(needsJit ? TimeValue.milliseconds(300) : iteration)
                .measurementIterations(3)
                .measurementTime(iteration)
                .shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT)
                .build())
        .runSingle()
        .getPrimaryResult()
        .getStatistics()
        .getPercentile(50);
  }
}
