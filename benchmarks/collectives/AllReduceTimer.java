import java.util.Arrays;
import java.util.Random;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/**
 * Times a wide sum as peers.cc does. Each argument is {@code ELEMENTS:CALLS:TYPE[:WIRE]}, and for
 * each, rank 0 prints the median batch's microseconds per call.
 */
public final class AllReduceTimer {
  private static final int WARM_UPS = 2;
  private static final int BATCHES = 7;

  private AllReduceTimer() {}

  public static void main(String[] arguments) throws InterruptedException {
    try (Communicator world = Communicator.fromEnvironment()) {
      // The JIT compiler needs a core of its own for a moment, and the ranks would fill them all.
      for (int round = 0; round < 5; round++) {
        time(world, "2:2000:float32");
        Thread.sleep(100);
      }
      for (String work : arguments) {
        double microseconds = time(world, work);
        if (world.rank() == 0) {
          System.out.println(microseconds);
        }
      }
    }
  }

  private static double time(Communicator world, String work) {
    String[] fields = work.split(":", -1);
    int count = Integer.parseInt(fields[0]);
    int calls = Integer.parseInt(fields[1]);
    DataType type = DataType.parse(fields[2]);
    Reduction sum = Reduction.sum().wide();
    Reduction reduction = fields.length > 3 ? sum.wire(Quantization.parse(fields[3])) : sum;
    try (Tensor input = Tensor.zeros(type, Device.CPU, count);
        Tensor output = Tensor.zeros(type, Device.CPU, count)) {
      fill(input, world.rank());
      double[] times = new double[WARM_UPS + BATCHES];
      for (int batch = 0; batch < times.length; batch++) {
        world.barrier();
        long start = System.nanoTime();
        repeat(world, input, output, reduction, calls);
        times[batch] = (System.nanoTime() - start) / 1e3 / calls;
      }
      Arrays.sort(times, WARM_UPS, times.length);
      return times[WARM_UPS + BATCHES / 2];
    }
  }

  private static void repeat(
      Communicator world, Tensor input, Tensor output, Reduction reduction, int calls) {
    for (int i = 0; i < calls; i++) {
      world.allReduce(input, output, reduction);
    }
  }

  /** Normally distributed, like gradients. */
  private static void fill(Tensor tensor, int seed) {
    Random random = new Random(seed);
    float[] values = new float[(int) Math.min(tensor.count(), 1 << 16)];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) (0.05 * random.nextGaussian());
    }
    for (long at = 0; at < tensor.count(); at += values.length) {
      int length = (int) Math.min(values.length, tensor.count() - at);
      tensor.slice(at, at + length).copyFrom(Arrays.copyOf(values, length));
    }
  }
}
