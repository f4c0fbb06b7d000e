#include "exec/cuda/buffer_mappings.h"

#include <algorithm>

#include "base/log.h"
#include "exec/cuda/peers.h"

namespace narrowcast::cuda {
namespace {

/// A mapping keeps memory that its owner has freed, so only a few calls' worth stay.
constexpr int kMappingsPerPeer = 8;

}  // namespace

std::optional<PeerBuffers> BufferMappings::share(const collective::Request& request,
                                                 cudaStream_t stream) {
  if (topology_.is_one_process()) return PeerBuffers{};
  const bool is_captured = is_capturing(stream);
  const RelaxedCapture relaxed;
  PeerBuffers buffers{{}, true};
  try {
    std::array<Allocation, 2> mine{};
    on_every_rank(communicator_, request.caller, [&] {
      if (request.count != 0) mine = {describe(request.input), describe(request.output)};
    });
    const auto all = communicator_.all_gather(mine, request.caller);
    on_every_rank(communicator_, request.caller, [&] {
      for (int peer = 0; peer < topology_.size(); ++peer) {
        buffers.of[peer] = {address_of(peer, all[peer][0], is_captured),
                            address_of(peer, all[peer][1], is_captured)};
      }
    });
  } catch (const Error& error) {
    if (error.status() == NCAST_COLLECTIVE_FAILED) throw;
    NARROWCAST_LOG(kInfo, kCuda, topology_.rank) << "goes through scratch: " << error.what();
    return std::nullopt;
  }
  int room = kMappingsPerPeer * (topology_.size() - 1);
  mappings_.remove_if([&](const Mapping& mapping) { return !mapping.is_captured && --room < 0; });
  return buffers;
}

BufferMappings::Allocation BufferMappings::describe(const void* address) {
  static const auto get_attributes = reinterpret_cast<decltype(&cuPointerGetAttributes)>(
      driver_function("cuPointerGetAttributes"));
  Allocation allocation{};
  if (address == nullptr) return allocation;
  allocation.address = static_cast<std::byte*>(const_cast<void*>(address));
  std::array names = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                      CU_POINTER_ATTRIBUTE_BUFFER_ID};
  std::array<void*, 3> values = {&allocation.base, &allocation.bytes, &allocation.id};
  // Where this fails the base stays null, which the next call refuses.
  get_attributes(names.size(), names.data(), values.data(), reinterpret_cast<CUdeviceptr>(address));
  check(cudaIpcGetMemHandle(&allocation.handle, allocation.base), "sharing a buffer");
  return allocation;
}

std::byte* BufferMappings::address_of(int peer, const Allocation& allocation, bool is_captured) {
  if (allocation.address == nullptr || topology_.is_in_this_process(peer))
    return allocation.address;
  auto found = std::find_if(mappings_.begin(), mappings_.end(), [&](const Mapping& mapping) {
    return mapping.peer == peer && mapping.allocation.id == allocation.id;
  });
  if (found == mappings_.end()) {
    // What lay at these addresses before has been freed.
    mappings_.remove_if([&](const Mapping& mapping) {
      const Allocation& old = mapping.allocation;
      return mapping.peer == peer && old.base < allocation.base + allocation.bytes &&
             allocation.base < old.base + old.bytes;
    });
    const int device = topology_.gpus[topology_.rank].device;
    mappings_.push_front({peer, allocation, map_allocation(device, allocation.handle), false});
    found = mappings_.begin();
  }
  mappings_.splice(mappings_.begin(), mappings_, found);
  found->is_captured |= is_captured;
  return found->base.get() + (allocation.address - allocation.base);
}

}  // namespace narrowcast::cuda
