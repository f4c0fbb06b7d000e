package org.narrowcast.platform;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

/** The programs that the tests start. The first argument picks one. */
public final class Probe {
  private Probe() {}

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "allreduce" -> allReduce();
      case "refusal" -> refusal();
      case "gigabyte" -> gigabyte();
      case "leak" -> leak();
      default -> siblings(args[1]);
    }
  }

  private static void allReduce() {
    try (Rendezvous meeting = Rendezvous.create()) {
      CompletableFuture<float[]> other = CompletableFuture.supplyAsync(() -> rank(meeting, 1));
      System.out.println(Arrays.toString(rank(meeting, 0)) + Arrays.toString(other.join()));
    }
  }

  private static float[] rank(Rendezvous meeting, int rank) {
    try (Communicator world = Communicator.builder(meeting).rank(rank, 2).open();
        Tensor floats = Tensor.of(rank + 1f);
        Tensor narrow = floats.to(DataType.FLOAT8_E4M3FN)) {
      world.allReduce(narrow, Reduction.sum().wide());
      float[] values = narrow.toFloatArray();
      world.allReduce(values, Reduction.sum());
      return values;
    }
  }

  private static void refusal() {
    System.out.println("448 is " + DataType.FLOAT8_E4M3FN.encode(448));
    System.out.println("half is " + DataType.parse("torch.half") + DataType.BFLOAT16.names());
    try {
      DataType.parse("fp8");
    } catch (IllegalArgumentException vague) {
      System.out.println(vague.getMessage());
    }
    for (int attempt = 0; attempt < 2; attempt++) {
      try {
        Tensor.of(1f).close();
      } catch (UnsupportedOperationException refused) {
        System.out.println("attempt " + attempt + ": " + refused.getMessage());
      }
    }
  }

  private static void gigabyte() {
    try (Tensor first = Tensor.zeros(DataType.FLOAT32, Device.CPU, 1 << 27);
        Tensor second = Tensor.zeros(DataType.FLOAT32, Device.CPU, 1 << 27)) {
      Reduction.sum().apply(List.of(first, second), first);
      second.copyFrom(first);
      allReduce();
    }
  }

  private static void leak() throws InterruptedException {
    Tensor.zeros(DataType.BFLOAT16, Device.CPU, 7).close();
    Tensor.zeros(DataType.BFLOAT16, Device.CPU, 42);
    for (int i = 0; i < 20; i++) {
      System.gc();
      Thread.sleep(50);
    }
  }

  private static void siblings(String classPath) throws Exception {
    List<URL> urls = new ArrayList<>();
    for (String entry : classPath.split(":", -1)) {
      urls.add(Path.of(entry).toUri().toURL());
    }
    URL[] path = urls.toArray(URL[]::new);
    try (URLClassLoader first = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
        URLClassLoader second = new URLClassLoader(path, ClassLoader.getPlatformClassLoader())) {
      for (ClassLoader loader : List.of(first, second, first)) {
        loader
            .loadClass(Probe.class.getName())
            .getMethod("main", String[].class)
            .invoke(null, (Object) new String[] {"allreduce"});
      }
    }
  }
}
