import java.util.Arrays;
import org.narrowcast.DataType;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;

/** Averages one small gradient in fp8. Start it once for each rank, under any launcher. */
public final class Average {
  private Average() {}

  public static void main(String[] args) {
    try (Communicator world = Communicator.fromEnvironment();
        Tensor gradient = Tensor.of(0.25f * world.rank(), -0.5f);
        Tensor narrow = gradient.to(DataType.FLOAT8_E4M3B15)) {
      world.allReduce(narrow, Reduction.avg().accumulateIn(DataType.FLOAT32));
      System.out.println(world.size() + " ranks: " + Arrays.toString(narrow.toFloatArray()));
    }
  }
}
