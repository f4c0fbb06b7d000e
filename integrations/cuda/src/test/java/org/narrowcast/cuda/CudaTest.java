package org.narrowcast.cuda;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.bytedeco.cuda.global.cudart.cudaFree;
import static org.bytedeco.cuda.global.cudart.cudaGraphDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphExecDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphInstantiate;
import static org.bytedeco.cuda.global.cudart.cudaGraphLaunch;
import static org.bytedeco.cuda.global.cudart.cudaGraphUpload;
import static org.bytedeco.cuda.global.cudart.cudaMalloc;
import static org.bytedeco.cuda.global.cudart.cudaMemcpy;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDefault;
import static org.bytedeco.cuda.global.cudart.cudaStreamBeginCapture;
import static org.bytedeco.cuda.global.cudart.cudaStreamCaptureModeThreadLocal;
import static org.bytedeco.cuda.global.cudart.cudaStreamEndCapture;
import static org.narrowcast.DataType.FLOAT32;

import java.time.Duration;
import java.util.concurrent.FutureTask;
import org.bytedeco.cuda.cudart.CUgraphExec_st;
import org.bytedeco.cuda.cudart.CUgraph_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.javacpp.FloatPointer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.narrowcast.CudaStream;
import org.narrowcast.Device;
import org.narrowcast.Reduction;
import org.narrowcast.Tensor;
import org.narrowcast.collective.Communicator;
import org.narrowcast.collective.Rendezvous;

@Tag("gpu")
@EnabledIf("hasGpu")
class CudaTest {
  static final Device GPU = Device.cuda(0);

  static boolean hasGpu() {
    return Device.cudaCount() > 0;
  }

  @Test
  void pointersAndTensorsShareMemoryFromThePointersPosition() {
    FloatPointer memory = new FloatPointer();
    assertThat(cudaMalloc(memory, 16)).isZero();
    try (FloatPointer host = new FloatPointer(1f, 2f, 3f, 4f)) {
      assertThat(cudaMemcpy(memory, host, 16, cudaMemcpyDefault)).isZero();
      try (Tensor tail = Cuda.wrap(memory.capacity(4).position(1), FLOAT32, 3)) {
        assertThat(tail.device()).isEqualTo(GPU);
        assertThat(tail.toFloatArray()).containsExactly(2, 3, 4);
        assertThat(cudaMemcpy(host, Cuda.pointerTo(tail.slice(2, 3)), 4, cudaMemcpyDefault))
            .isZero();
        assertThat(host.get(0)).isEqualTo(4);
      }
      assertThatThrownBy(() -> Cuda.wrap(memory, FLOAT32, 4)).hasMessageContaining("has 12");
      assertThatThrownBy(() -> Cuda.wrap(host, FLOAT32, 4)).hasMessageContaining("not on a GPU");
    } finally {
      cudaFree(memory.position(0));
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"allpair_packet", "packet", "fullmesh", "rsag", "rsag_pipeline", "rsag_zero_copy"})
  void capturedCallsReplayBetweenOrdinaryOnes(String algorithm) throws Exception {
    try (Rendezvous meeting = Rendezvous.create()) {
      FutureTask<Void> peer = new FutureTask<>(() -> replay(meeting, 1, algorithm), null);
      new Thread(peer).start();
      replay(meeting, 0, algorithm);
      peer.get(30, SECONDS);
    }
  }

  private static void replay(Rendezvous meeting, int rank, String algorithm) {
    Communicator.Builder builder =
        Communicator.builder(meeting).rank(rank, 2).timeout(Duration.ofSeconds(5));
    try (CudaStream own = CudaStream.create(GPU);
        Communicator world = builder.algorithm(algorithm).device(GPU).open();
        Tensor data = Tensor.zeros(FLOAT32, GPU, 100_000);
        Tensor received = Tensor.zeros(FLOAT32, GPU, 1);
        CudaStream wrapped = Cuda.wrap(Cuda.streamOf(own), GPU);
        CudaStream.Scope unused = wrapped.use()) {
      CUstream_st stream = Cuda.streamOf(own);
      Tensor last = data.slice(data.count() - 1, data.count());
      last.copyFrom(new float[] {rank + 1});
      CUgraph_st graph = new CUgraph_st();
      CUgraphExec_st runnable = new CUgraphExec_st();
      assertThat(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal)).isZero();
      world.allReduce(data, Reduction.sum());
      world.sendReceive(last, 1 - rank, received, 1 - rank);
      assertThat(cudaStreamEndCapture(stream, graph)).isZero();
      assertThat(cudaGraphInstantiate(runnable, graph, 0)).isZero();
      assertThat(cudaGraphUpload(runnable, stream)).isZero();
      world.barrier();
      for (int turn = 0; turn < 5; turn++) {
        assertThat(cudaGraphLaunch(runnable, stream)).isZero();
        world.allReduce(data, Reduction.sum());
      }
      assertThat(last.toFloatArray()).containsExactly(3 * 512);
      assertThat(received.toFloatArray()).containsExactly(3 * 256);
      world.barrier();
      cudaGraphExecDestroy(runnable);
      cudaGraphDestroy(graph);
    }
  }
}
