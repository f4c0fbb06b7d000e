#include "cuda/inputs.cuh"

namespace narrowcast::cuda {
namespace {

struct Addresses {
  const void* at[kThreadsPerBlock];
};

__global__ void store_addresses(const __grid_constant__ Addresses addresses, const void** table) {
  table[threadIdx.x] = addresses.at[threadIdx.x];
}

}  // namespace

void fill_table(const void* const* addresses, int count, const void** table, cudaStream_t stream) {
  for (int first = 0; first < count; first += kThreadsPerBlock) {
    const int length = lesser(count - first, kThreadsPerBlock);
    Addresses some{};
    std::copy_n(addresses + first, length, some.at);
    store_addresses<<<1, length, 0, stream>>>(some, table + first);
  }
  check_launch();
}

}  // namespace narrowcast::cuda
