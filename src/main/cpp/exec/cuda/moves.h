#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "exec/call.h"

namespace narrowcast::cuda {

/// Some bytes on a GPU.
struct DeviceSpan {
  std::byte* data = nullptr;
  int64_t bytes = 0;
};

inline std::byte* bytes_at(const void* start, int64_t offset) {
  return static_cast<std::byte*>(const_cast<void*>(start)) + offset;
}

inline DeviceSpan span_of(const collective::Transfer& transfer) {
  return {static_cast<std::byte*>(transfer.data), transfer.format->bytes_for(transfer.count)};
}

/// Bytes that go to a rank, or come from one.
struct Message {
  bool is_send;
  int peer;
  DeviceSpan span;
};

/// What this rank sends to each rank and receives from each, itself included, in one step that all
/// of them take.
struct Moves {
  explicit Moves(int ranks, int64_t most_bytes) : to(ranks), from(ranks), longest(most_bytes) {}

  std::vector<DeviceSpan> to;
  std::vector<DeviceSpan> from;
  /// No span of any rank is longer. All ranks give the same number.
  int64_t longest;
};

/// What a collective that computes nothing moves.
Moves plan_moves(const collective::Call& call);

}  // namespace narrowcast::cuda
