#include "nccl/driver.h"

#include <dlfcn.h>

#include <mutex>
#include <optional>
#include <set>

#include "base/error.h"

namespace narrowcast::nccl::driver {
namespace {

// The driver's numbers, from cuda.h.
constexpr int kSuccess = 0;
constexpr int kNotFound = 500;
constexpr int kMemoryTypeAttribute = 2;
constexpr unsigned kEventWithoutTiming = 2;

void* library() {
  static void* const handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

/// One of the driver's functions, found when it is first used. Handles are plain pointers.
template <class... Parameters>
class Function {
 public:
  explicit Function(const char* name)
      : name_(name), address_(library() == nullptr ? nullptr : dlsym(library(), name)) {}

  int attempt(Parameters... arguments) const {
    if (address_ == nullptr) return kNotFound;
    return reinterpret_cast<int (*)(Parameters...)>(address_)(arguments...);
  }

  void operator()(Parameters... arguments) const {
    const int result = attempt(arguments...);
    if (result == kSuccess) return;
    const char* cause = nullptr;
    Function<int, const char**>("cuGetErrorString").attempt(result, &cause);
    fail(NCAST_DEVICE_FAILED, name_, " failed with CUDA error ", result, ": ",
         cause == nullptr ? "unknown" : cause);
  }

 private:
  const char* name_;
  void* address_;
};

std::optional<int> device_of_context() {
  static const Function<int*> get("cuCtxGetDevice");
  int device = 0;
  return get.attempt(&device) == kSuccess ? std::optional(device) : std::nullopt;
}

bool is_first_use(int device) {
  static std::mutex mutex;
  static auto* const used = new std::set<int>;
  const std::lock_guard lock(mutex);
  return used->insert(device).second;
}

}  // namespace

int device_count() {
  static const int count = [] {
    int found = 0;
    if (Function<unsigned>("cuInit").attempt(0) == kSuccess) {
      Function<int*>("cuDeviceGetCount").attempt(&found);
    }
    return found;
  }();
  return count;
}

int current_device() {
  if (device_count() == 0) return NCAST_CPU;
  // A thread with no context has not chosen, and CUDA's runtime then means device 0.
  return device_of_context().value_or(0);
}

bool knows(const void* address) {
  static const Function<unsigned, int*, void**, const void*> query("cuPointerGetAttributes");
  int attribute = kMemoryTypeAttribute;
  unsigned memory_type = 0;
  void* answer = &memory_type;
  query(1, &attribute, &answer, address);
  return memory_type != 0;
}

DeviceScope::DeviceScope(int device)
    : switched_to_(device != NCAST_CPU && device_of_context() != device ? device : NCAST_CPU) {
  if (switched_to_ == NCAST_CPU) return;
  static const Function<void**, int> retain("cuDevicePrimaryCtxRetain");
  static const Function<void*> push("cuCtxPushCurrent_v2");
  void* context = nullptr;
  retain(&context, device);
  // One hold is never released, since what is created in the context outlives the scope.
  if (is_first_use(device)) retain(&context, device);
  push(context);
}

DeviceScope::~DeviceScope() {
  if (switched_to_ == NCAST_CPU) return;
  static const Function<void**> pop("cuCtxPopCurrent_v2");
  static const Function<int> release("cuDevicePrimaryCtxRelease_v2");
  void* context = nullptr;
  pop.attempt(&context);
  release.attempt(switched_to_);
}

bool is_capturing(cudaStream_t stream) {
  static const Function<cudaStream_t, int*> query("cuStreamIsCapturing");
  int status = 0;
  query(stream, &status);
  return status != 0;
}

void* allocate(size_t bytes, cudaStream_t stream) {
  static const Function<void**, size_t, cudaStream_t> allocate("cuMemAllocAsync");
  void* data = nullptr;
  allocate(&data, bytes, stream);
  return data;
}

void release(void* data, cudaStream_t stream) noexcept {
  static const Function<void*, cudaStream_t> release("cuMemFreeAsync");
  release.attempt(data, stream);
}

void store(void* destination, const std::byte* value, size_t bytes, cudaStream_t stream) {
  // A captured copy would read `value` at each replay, long after it is gone.
  static const Function<void*, std::byte, size_t, cudaStream_t> fill("cuMemsetD8Async");
  for (size_t i = 0; i < bytes; ++i) fill(static_cast<char*>(destination) + i, value[i], 1, stream);
}

void record(cudaEvent_t event, cudaStream_t stream) {
  static const Function<cudaEvent_t, cudaStream_t> record("cuEventRecord");
  record(event, stream);
}

Event::Event() {
  static const Function<cudaEvent_t*, unsigned> create("cuEventCreate");
  create(&event_, kEventWithoutTiming);
}

Event::~Event() {
  static const Function<void*> destroy("cuEventDestroy_v2");
  destroy.attempt(event_);
}

void Event::record(cudaStream_t stream) { driver::record(event_, stream); }

void Event::make_wait(cudaStream_t stream) const {
  static const Function<cudaStream_t, void*, unsigned> wait("cuStreamWaitEvent");
  wait(stream, event_, 0);
}

bool Event::is_done() const {
  static const Function<void*> query("cuEventQuery");
  return query.attempt(event_) == kSuccess;
}

void Event::wait() const {
  static const Function<void*> synchronize("cuEventSynchronize");
  synchronize(event_);
}

}  // namespace narrowcast::nccl::driver
