package org.narrowcast.collective;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.narrowcast.DataType;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;

/**
 * A rank in a process of its own. It obeys one command a line, each on a new thread, and answers
 * with the time in milliseconds and then {@code ok} or the exception.
 */
final class RankProgram {
  private final List<FileInputStream> hoard = new ArrayList<>();
  private volatile @Nullable Communicator joined;
  private @Nullable Thread caller;

  private RankProgram() {}

  public static void main(String[] arguments) throws IOException {
    RankProgram rank = new RankProgram();
    Tensor.of(0f).close();
    answer("ok");
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      rank.obey(line.split(" ", -1));
    }
  }

  private void obey(String[] words) {
    switch (words[0]) {
      case "abort" -> world().abort("on request");
      case "exit" -> System.exit(Integer.parseInt(words[1]));
      case "interrupt" -> requireNonNull(caller).interrupt();
      default -> {
        caller = new Thread(() -> answer(outcomeOf(words)));
        caller.setDaemon(true);
        caller.start();
      }
    }
  }

  private String outcomeOf(String[] words) {
    try {
      switch (words[0]) {
        case "join" -> join(Duration.ofSeconds(Long.parseLong(words[1])));
        case "close" -> world().close();
        case "sum" -> sum(Integer.parseInt(words[1]));
        case "loop" -> loop();
        case "call" -> call(words[1]);
        case "descriptors" -> useUpDescriptors();
        case "send", "receive" -> pass(words[0].equals("send"), Integer.parseInt(words[1]));
        case "shrink" -> {
          joined = world().shrink();
          return "ok "
              + Arrays.toString(world().formerRanks())
              + " after "
              + Arrays.toString(world().finishedCalls());
        }
        case "shared" -> {
          return "ok " + world().sharedMemoryPeers();
        }
        default -> throw new AssertionError(words[0]);
      }
      return "ok";
    } catch (CollectiveException e) {
      return e + " Lost: " + Arrays.toString(e.failedRanks());
    } catch (RuntimeException | AssertionError e) {
      return e.toString();
    }
  }

  private void join(Duration timeout) {
    if (joined != null) {
      joined.close();
    }
    joined = Communicator.builder().timeout(timeout).open();
  }

  /** Leaves the process none to open. */
  private void useUpDescriptors() {
    while (true) {
      try {
        hoard.add(new FileInputStream("/dev/null"));
      } catch (FileNotFoundException e) {
        return;
      }
    }
  }

  private void sum(int count) {
    float[] values = Samples.floats(world().rank(), count);
    world().allReduce(values, Reduction.sum());
    if (!Arrays.equals(values, Samples.sum(world().size(), count))) {
      throw new AssertionError("wrong sum");
    }
  }

  private void pass(boolean isSend, int peer) {
    try (Tensor data = Tensor.of(isSend ? 7f : 0f)) {
      if (isSend) {
        world().send(data, peer);
      } else {
        world().receive(data, peer);
      }
      if (data.toFloatArray()[0] != 7) {
        throw new AssertionError("wrong value");
      }
    }
  }

  /** Answers once it is under way, and again when it fails. */
  private void loop() {
    try (Tensor data = Samples.zeros(DataType.FLOAT32, 1 << 21)) {
      world().allReduce(data, Reduction.sum());
      answer("ok");
      while (true) {
        world().allReduce(data, Reduction.sum());
      }
    }
  }

  /** Makes a call on the middle of a tensor, whose ends must stay zero. */
  private void call(String kind) {
    try (Tensor padded = Samples.zeros(DataType.FLOAT32, 300_000)) {
      Tensor data = padded.slice(100_000, 200_000);
      data.copyFrom(Samples.floats(0, 100_000));
      try {
        call(kind, world(), data);
      } finally {
        data.copyFrom(new float[100_000]);
        if (!Arrays.equals(padded.toFloatArray(), new float[300_000])) {
          answer("wrote outside the output");
        }
      }
    }
  }

  private static void call(String kind, Communicator world, Tensor data) {
    Reduction sum = Reduction.sum();
    switch (kind) {
      case "usual" -> world.allReduce(data, sum);
      case "barrier" -> world.barrier();
      case "count" -> world.allReduce(data.slice(0, 7), sum);
      case "type" -> world.allReduce(data.view(DataType.INT32), sum);
      case "operator" -> world.allReduce(data, Reduction.max());
      case "accumulator" -> world.allReduce(data, sum.accumulateIn(DataType.FLOAT64));
      case "wire" -> world.allReduce(data, sum.wire(Quantization.parse("int8/128")));
      case "root0" -> world.broadcast(data, 0);
      case "root1" -> world.broadcast(data, 1);
      case "receive" -> world.receive(data, (world.rank() + 1) % world.size());
      default -> throw new AssertionError(kind);
    }
  }

  private Communicator world() {
    return requireNonNull(joined);
  }

  private static void answer(String outcome) {
    System.out.println(System.currentTimeMillis() + " " + outcome);
  }
}
