import java.util.Arrays;
import org.narrowcast.Quantization;
import org.narrowcast.Reduction;
import org.narrowcast.collective.Communicator;

/** Averages one small gradient in fp8. Start it once for each rank, under any launcher. */
public final class Average {
  private Average() {}

  public static void main(String[] args) {
    try (Communicator world = Communicator.fromEnvironment()) {
      float[] gradient = {2 + 3 * world.rank(), -28};
      world.allReduce(gradient, Reduction.avg().wire(Quantization.parse("e4m3fn/128")));
      System.out.println(world.size() + " ranks: " + Arrays.toString(gradient));
    }
  }
}
