import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.narrowcast.DataType;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Collective;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Request;

/**
 * An allreduce of your own, and a selector that uses it for short tensors.
 *
 * <pre>
 * ./narrowcast run -np 3 -- java -cp cli/target/narrowcast-cli.jar \
 *     examples/own-algorithm/GatherAndFold.java [cuda]
 * </pre>
 */
public final class GatherAndFold {
  private GatherAndFold() {}

  /** Every rank gets every input, and folds them in rank order with the caller's accumulator. */
  static void allReduce(Communicator world, Request request) {
    long count = request.count();
    try (Tensor all = Tensor.zeros(request.type(), request.device(), world.size() * count)) {
      world.allGather(request.input(), all);
      List<Tensor> inputs = new ArrayList<>();
      for (int rank = 0; rank < world.size(); rank++) {
        inputs.add(all.slice(rank * count, (rank + 1) * count));
      }
      request.reduction().apply(inputs, request.output());
    }
  }

  /** Sums two values from each rank, on the device that the argument names. */
  public static void main(String[] arguments) {
    Device device = arguments.length == 0 ? Device.CPU : Device.parse(arguments[0]);
    Communicator.Builder builder =
        Communicator.builder()
            .register(Collective.ALL_REDUCE, "gather_and_fold", GatherAndFold::allReduce)
            .selector(
                request ->
                    request.collective() == Collective.ALL_REDUCE && request.count() <= 1024
                        ? "gather_and_fold"
                        : null);
    try (Communicator world = builder.open();
        Tensor data = Tensor.zeros(DataType.FLOAT8_E4M3B15, device, 2)) {
      data.copyFrom(new float[] {0.125f, -0.0625f * world.rank()});
      world.allReduce(data, Reduction.sum().accumulateIn(DataType.FLOAT32));
      if (world.rank() == 0) {
        System.out.println(Arrays.toString(data.toFloatArray()));
      }
    }
  }
}
