package org.narrowcast.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.bytedeco.cuda.global.cudart.cudaGraphDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphExecDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphInstantiate;
import static org.bytedeco.cuda.global.cudart.cudaGraphLaunch;
import static org.bytedeco.cuda.global.cudart.cudaStreamBeginCapture;
import static org.bytedeco.cuda.global.cudart.cudaStreamCaptureModeGlobal;
import static org.bytedeco.cuda.global.cudart.cudaStreamEndCapture;
import static org.narrowcast.DataType.FLOAT16;
import static org.narrowcast.DataType.FLOAT32;
import static org.narrowcast.DataType.INT64;
import static org.narrowcast.cuda.CudaTest.GPU;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.bytedeco.cuda.cudart.CUgraphExec_st;
import org.bytedeco.cuda.cudart.CUgraph_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.narrowcast.CudaStream;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.Tensors;

/** Work on tensors in CUDA graphs. */
@Tag("gpu")
@EnabledIf("org.narrowcast.cuda.CudaTest#hasGpu")
class GpuCaptureTest {
  /** Long enough for each operation to need working memory. */
  private static final int COUNT = 200_000;

  @Test
  void sumsScansAndSortsReplayOnNewData() {
    try (CudaStream stream = CudaStream.create(GPU);
        CudaStream.Scope unused = stream.use();
        Tensor data = Tensor.zeros(FLOAT32, GPU, COUNT);
        Tensor halves = Tensor.zeros(FLOAT16, GPU, COUNT);
        Tensor sum = Tensor.zeros(FLOAT32, GPU, 1);
        Tensor sums = Tensor.zeros(FLOAT32, GPU, COUNT);
        Graph graph =
            new Graph(
                stream,
                () -> {
                  halves.copyFrom(data);
                  Tensors.sum(data, sum);
                  Tensors.inclusiveScan(data, sums, Reduction.sum());
                  Tensors.sort(data);
                  Tensors.sort(halves);
                })) {
      for (int seed = 0; seed < 3; seed++) {
        double[] values = new Random(seed).ints(COUNT, -50, 50).asDoubleStream().toArray();
        data.copyFrom(values);
        graph.replay();
        double[] sorted = Arrays.stream(values).sorted().toArray();
        Arrays.parallelPrefix(values, Double::sum);
        assertThat(sum.toDoubleArray()).containsExactly(values[COUNT - 1]);
        assertThat(sums.toDoubleArray()).isEqualTo(values);
        assertThat(data.toDoubleArray()).isEqualTo(sorted);
        assertThat(halves.toDoubleArray()).isEqualTo(sorted);
      }
    }
  }

  /** A collective of so many ranks has such a reduction in it. */
  @Test
  void aReductionOfHundredsOfInputsReplays() {
    try (CudaStream stream = CudaStream.create(GPU);
        CudaStream.Scope unused = stream.use();
        Tensor data = Tensor.zeros(FLOAT32, GPU, 300);
        Tensor sum = Tensor.zeros(FLOAT32, GPU, 1)) {
      List<Tensor> inputs = IntStream.range(0, 300).mapToObj(i -> data.slice(i, i + 1L)).toList();
      try (Graph graph = new Graph(stream, () -> Reduction.sum().apply(inputs, sum))) {
        for (int first = 0; first < 2; first++) {
          data.copyFrom(IntStream.range(first, first + 300).asDoubleStream().toArray());
          graph.replay();
          assertThat(sum.toFloatArray()).containsExactly(299 * 150 + 300 * first);
        }
      }
    }
  }

  @Test
  void whatAGraphCannotHoldIsRefusedAndTheCaptureGoesOn() {
    try (CudaStream stream = CudaStream.create(GPU);
        CudaStream.Scope unused = stream.use();
        Tensor data = Tensor.zeros(FLOAT32, GPU, 2);
        Tensor sum = Tensor.zeros(FLOAT32, GPU, 1);
        Tensor counts = Tensor.zeros(INT64, GPU, 1)) {
      data.copyFrom(new float[] {3, 4});
      List<ThrowingCallable> refused =
          List.of(
              () -> Tensors.sum(data),
              () -> Tensors.histogram(data, counts, 0, 5),
              () -> data.toFloatArray(),
              stream::synchronize);
      Runnable work =
          () -> {
            for (ThrowingCallable call : refused) {
              assertThatThrownBy(call)
                  .isInstanceOf(UnsupportedOperationException.class)
                  .hasMessageContaining("cannot be captured");
            }
            Tensors.sum(data, sum);
          };
      try (Graph graph = new Graph(stream, work)) {
        graph.replay();
        assertThat(sum.toFloatArray()).containsExactly(7);
      }
    }
  }

  private static final class Graph implements AutoCloseable {
    private final CUstream_st stream;
    private final CUgraph_st captured = new CUgraph_st();
    private final CUgraphExec_st runnable = new CUgraphExec_st();

    Graph(CudaStream owner, Runnable work) {
      stream = Cuda.streamOf(owner);
      assertThat(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)).isZero();
      int ended;
      try {
        work.run();
      } finally {
        ended = cudaStreamEndCapture(stream, captured);
      }
      assertThat(ended).isZero();
      assertThat(cudaGraphInstantiate(runnable, captured, 0)).isZero();
    }

    void replay() {
      assertThat(cudaGraphLaunch(runnable, stream)).isZero();
    }

    @Override
    public void close() {
      cudaGraphExecDestroy(runnable);
      cudaGraphDestroy(captured);
    }
  }
}
