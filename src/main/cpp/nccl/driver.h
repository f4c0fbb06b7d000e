#pragma once

#include <cstddef>
#include <cstdint>

#include "base/nccl_abi.h"

/// What NCCL's API leaves unsaid and the C ABI wants to be told: which device is meant, and where
/// memory is. This asks CUDA's driver, not the core, so that a core that cannot use the GPU refuses
/// GPU memory instead of reading it as the host's. Failures throw NCAST_DEVICE_FAILED.
namespace narrowcast::nccl::driver {

/// 0 if there is no driver.
int device_count();

/// The calling thread's device, or NCAST_CPU if there are none.
int current_device();

/// Whether CUDA allocated or pinned this memory, so that work on it belongs on a stream.
bool knows(const void* address);

/// Whether this is cudaStreamPerThread, which names a different stream on each thread.
inline bool is_per_thread(cudaStream_t stream) { return reinterpret_cast<uintptr_t>(stream) == 2; }

/// Whether this is null or cudaStreamLegacy, which all threads share.
inline bool is_default(cudaStream_t stream) { return reinterpret_cast<uintptr_t>(stream) <= 1; }

/// Makes a device the calling thread's while it lives. It does nothing for NCAST_CPU.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  /// NCAST_CPU if there was no need.
  int switched_to_;
};

// The rest works on the calling thread's device.

bool is_capturing(cudaStream_t stream);

/// These are in stream order, and can be captured in a graph.
void* allocate(size_t bytes, cudaStream_t stream);
void release(void* data, cudaStream_t stream) noexcept;
void store(void* destination, const std::byte* value, size_t bytes, cudaStream_t stream);

void record(cudaEvent_t event, cudaStream_t stream);

class Event {
 public:
  Event();
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  void record(cudaStream_t stream);
  void make_wait(cudaStream_t stream) const;
  bool is_done() const;
  void wait() const;

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace narrowcast::nccl::driver
