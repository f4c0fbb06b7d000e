import java.util.Arrays;
import java.util.Random;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;

/** Sorts the same bfloat16 codes with {@code Tensors} and with {@code Arrays.sort}, by turns. */
public final class ShortSortRatio {
  private static final int COUNT = 1 << 26;
  private static final int TURNS = 9;

  private ShortSortRatio() {}

  /** Prints a row of a Markdown table. Set NARROWCAST_THREADS=1. */
  public static void main(String[] args) {
    Random random = new Random(1);
    short[] codes = new short[COUNT];
    float[] values = new float[COUNT];
    for (int i = 0; i < COUNT; i++) {
      int bits = Float.floatToRawIntBits((float) random.nextGaussian()) & 0xFFFF0000;
      codes[i] = (short) (bits >> 16);
      values[i] = Float.intBitsToFloat(bits);
    }
    double[] ours = new double[TURNS];
    double[] peer = new double[TURNS];
    try (Tensor keys = Tensor.zeros(DataType.BFLOAT16, Device.CPU, COUNT)) {
      for (int turn = 0; turn < TURNS; turn++) {
        keys.copyFrom(values);
        ours[turn] = milliseconds(() -> Tensors.sort(keys));
        short[] shorts = codes.clone();
        peer[turn] = milliseconds(() -> Arrays.sort(shorts));
      }
    }
    System.out.printf(
        "| sort keys | %.3g ms | Arrays.sort(short[]) | %.3g ms | %.2f |%n",
        median(ours), median(peer), median(peer) / median(ours));
  }

  private static double milliseconds(Runnable action) {
    long start = System.nanoTime();
    action.run();
    return (System.nanoTime() - start) / 1e6;
  }

  private static double median(double[] times) {
    return Arrays.stream(times).sorted().toArray()[times.length / 2];
  }
}
