package org.narrowcast.cli.bench;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.io.PrintWriter;
import org.narrowcast.Quantization;
import org.narrowcast.cli.options.Accumulator;
import org.narrowcast.cli.options.Names;
import org.narrowcast.cli.text.Text;

/** Prints {@code bench}'s results: nccl-tests' table row by row, or one JSON object at the end. */
final class BenchReport {
  private static final String ROW =
      "%s%12s %12s %11s %11s %5s %10s %10s %10s %8s %8s %7s %10s %10s";

  private final PrintWriter out;
  private final BenchTrial trial;
  private final boolean json;
  private final JsonObject whole = new JsonObject();
  private final JsonArray results = new JsonArray();
  private final String operator;
  private final int root;
  private double busBandwidths;

  BenchReport(PrintWriter out, BenchTrial trial, boolean json) {
    this.out = out;
    this.trial = trial;
    this.json = json;
    operator = trial.collective().reduces() ? Names.of(trial.reduction().operator()) : "none";
    root = trial.collective().hasRoot() ? trial.root() : -1;
  }

  void begin(Accumulator accumulator, int warmUps, int iterations) {
    int peers = trial.world().size() - 1;
    int sharing = trial.world().sharedMemoryPeers();
    whole.addProperty("collective", Names.of(trial.collective()));
    whole.addProperty("ranks", peers + 1);
    whole.addProperty("transport", sharing == peers ? "shm" : sharing == 0 ? "tcp" : "shm+tcp");
    whole.addProperty("device", trial.device() + " (" + trial.device().describe() + ")");
    if (trial.collective().reduces()) {
      Quantization wire = trial.reduction().wire();
      whole.addProperty("accumulator", accumulator.toString());
      whole.addProperty("wire", wire == null ? "none" : wire.toString());
    }
    whole.addProperty("warmups", warmUps);
    whole.addProperty("iterations", iterations);
    if (!json) {
      whole.asMap().forEach((key, value) -> out.println("# " + key + ": " + value.getAsString()));
      out.println("#");
      boolean onGpu = trial.device().isCuda();
      heading(
          "size,count,type,op,root,time,min,max,algbw,busbw,#wrong,"
              + (onGpu ? "copy,launch" : ","));
      heading("(B),(elements),,,,(us),(us),(us),(GB/s),(GB/s),," + (onGpu ? "(us),(us)" : ","));
    }
  }

  void add(BenchTrial.Result result, boolean checked) {
    double algorithmBandwidth = result.bytes() / result.mean() / 1e3;
    double busBandwidth = algorithmBandwidth * trial.collective().busFactor(trial.world().size());
    busBandwidths += busBandwidth;
    JsonObject entry = new JsonObject();
    entry.addProperty("size", result.bytes());
    entry.addProperty("count", result.count());
    entry.addProperty("type", trial.type().toString());
    entry.addProperty("op", operator);
    entry.addProperty("root", root);
    entry.addProperty("time_us", result.mean());
    entry.addProperty("min_us", result.min());
    entry.addProperty("max_us", result.max());
    entry.addProperty("algbw_gbps", algorithmBandwidth);
    entry.addProperty("busbw_gbps", busBandwidth);
    entry.addProperty("wrong", checked ? Long.valueOf(result.wrong()) : null);
    BenchTrial.Floors floors = result.floors();
    if (floors != null) {
      entry.addProperty("copy_us", floors.copy());
      entry.addProperty("launch_us", floors.launch());
    }
    results.add(entry);
    if (!json) {
      row(
          " ",
          result.bytes(),
          result.count(),
          trial.type(),
          operator,
          root,
          fixed(result.mean()),
          fixed(result.min()),
          fixed(result.max()),
          fixed(algorithmBandwidth),
          fixed(busBandwidth),
          checked ? result.wrong() : "N/A",
          floors == null ? "" : fixed(floors.copy()),
          floors == null ? "" : fixed(floors.launch()));
    }
  }

  void end() {
    if (json) {
      whole.add("results", results);
      out.println(new GsonBuilder().setPrettyPrinting().serializeNulls().create().toJson(whole));
    } else {
      out.println("# Avg bus bandwidth: " + fixed(busBandwidths / results.size()));
    }
  }

  private void heading(String cells) {
    row((Object[]) ("#," + cells).split(",", -1));
  }

  private void row(Object... cells) {
    out.println(Text.format(ROW, cells).stripTrailing());
  }

  private static String fixed(double value) {
    return Text.format("%.2f", value);
  }
}
