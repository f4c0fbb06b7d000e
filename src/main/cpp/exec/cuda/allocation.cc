#include "exec/cuda/allocation.h"

#include <array>
#include <list>
#include <mutex>

#include "cuda/support.cuh"

namespace narrowcast::cuda {

Allocation Allocation::at(const void* address) {
  static const auto get_attributes = reinterpret_cast<decltype(&cuPointerGetAttributes)>(
      driver_function("cuPointerGetAttributes"));
  Allocation allocation{};
  std::array names = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                      CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, 3> values = {&allocation.start, &allocation.bytes, &allocation.id};
  get_attributes(names.size(), names.data(), values.data(), reinterpret_cast<CUdeviceptr>(address));
  return allocation;
}

std::shared_ptr<const AddressClaim> AddressClaim::try_make(const GpuInfo& owner,
                                                           const Allocation& allocation) {
  struct Claims {
    std::mutex mutex;
    std::list<std::weak_ptr<const AddressClaim>> made;
  };
  // Never destroyed: other threads may still call while the process exits.
  static auto* const claims = new Claims;

  auto wanted = std::make_shared<const AddressClaim>(owner, allocation);
  const std::lock_guard lock(claims->mutex);
  claims->made.remove_if([](const auto& claim) { return claim.expired(); });
  for (const auto& claim : claims->made) {
    const std::shared_ptr<const AddressClaim> held = claim.lock();
    if (held && held->is_in_the_way_of(*wanted)) return nullptr;
  }
  claims->made.push_back(wanted);
  return wanted;
}

bool AddressClaim::is_in_the_way_of(const AddressClaim& other) const {
  const Allocation& theirs = other.allocation_;
  return process_ == other.process_ && allocation_.id != theirs.id &&
         allocation_.start < theirs.start + theirs.bytes &&
         theirs.start < allocation_.start + allocation_.bytes;
}

}  // namespace narrowcast::cuda
