#include "cuda/runs.cuh"
#include "cuda/tensors.cuh"

namespace narrowcast::cuda {
namespace {

struct ElementwiseLaunch {
  Source left;
  Source right;
  Sink output;
  double scale;
  Operator op;
  int64_t count;
};

template <class T>
__device__ __forceinline__ void combine_runs(const ElementwiseLaunch& launch, Run<T> left,
                                             const Run<T>& right, int64_t at) {
  const auto scale = static_cast<T>(launch.scale);
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const T scaled = scale * left.at[i];
    const T combined = launch.op == Operator::kSum ? scaled + right.at[i] : scaled * right.at[i];
    left.at[i] = launch.right.data == nullptr ? scaled : combined;
  }
  launch.output.write(left, at, launch.count - at);
}

template <int kLeft, int kRight>
__global__ void __launch_bounds__(kThreadsPerBlock)
    combine_floats(const __grid_constant__ ElementwiseLaunch launch) {
  const int64_t at = thread_index() * kRun;
  const int64_t valid = launch.count - at;
  if (valid <= 0) return;
  const auto left = fetch_run<kLeft>(launch.left.data, at, valid);
  Pack<kRight * kRun> right{};
  if (launch.right.data != nullptr) right = fetch_run<kRight>(launch.right.data, at, valid);
  combine_runs(launch, bit_cast<Run<float>>(upcast<kLeft, kRun>(launch.left.codec, left)),
               bit_cast<Run<float>>(upcast<kRight, kRun>(launch.right.codec, right)), at);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    combine_doubles(const __grid_constant__ ElementwiseLaunch launch) {
  const int64_t at = thread_index() * kRun;
  const int64_t valid = launch.count - at;
  if (valid <= 0) return;
  Run<double> right{};
  if (launch.right.data != nullptr) right = launch.right.read<double>(at, valid);
  combine_runs(launch, launch.left.read<double>(at, valid), right, at);
}

__global__ void __launch_bounds__(kThreadsPerBlock)
    combine_exactly(const __grid_constant__ ElementwiseJob job) {
  if (thread_index() < job.count) combine_integers(job, thread_index());
}

}  // namespace

void elementwise(const DeviceInfo& device, const ElementwiseJob& job, cudaStream_t stream) {
  const ElementwiseLaunch launch{{device, job.left_format, job.left},
                                 {device, job.right_format, job.right},
                                 {device, job.encoding, job.output, job.first_index},
                                 job.scale,
                                 job.op,
                                 job.count};
  const unsigned blocks = blocks_for(job.count, kRun);
  if (job.arithmetic == Arithmetic::kExactIntegers) {
    combine_exactly<<<blocks_for(job.count, 1), kThreadsPerBlock, 0, stream>>>(job);
  } else if (job.arithmetic == Arithmetic::kFloat64) {
    combine_doubles<<<blocks, kThreadsPerBlock, 0, stream>>>(launch);
  } else {
    with_widths(job.left_format, job.right_format, [&](auto left, auto right) {
      combine_floats<decltype(left)::value, decltype(right)::value>
          <<<blocks, kThreadsPerBlock, 0, stream>>>(launch);
    });
  }
}

}  // namespace narrowcast::cuda
