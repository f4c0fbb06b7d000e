// The peer of the GPU sort. tensor_libraries.py compiles and loads this.

#include <cuda_bf16.h>

#include <cub/device/device_radix_sort.cuh>

extern "C" int sort_bfloat16(void* storage, size_t* bytes, const __nv_bfloat16* keys,
                             __nv_bfloat16* sorted, int count) {
  return cub::DeviceRadixSort::SortKeys(storage, *bytes, keys, sorted, count);
}
