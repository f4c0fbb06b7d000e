#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "collective/channel.h"
#include "collective/request.h"

namespace narrowcast::collective {

/// Memory that a communicator's calls take turns to use. It grows to a few frames at most.
struct Workspace {
  std::vector<std::byte> bytes;
  std::vector<const void*> sources;
  std::vector<ScaledData> scaled_sources;

  std::byte* reserve(size_t count) {
    if (bytes.size() < count) bytes.resize(count);
    return bytes.data();
  }
};

/// All that an algorithm gets.
///
/// Each rank must get at least one frame of the call from every other, because that is how all of
/// them learn of a disagreement. `greet` does it for an algorithm whose own traffic does not.
struct Call {
  const Request& request;
  const Arithmetic& arithmetic;
  const Signature& signature;
  transport::Mesh& mesh;
  Traffic& traffic;
  Workspace& workspace;
  Channel channel{mesh, traffic, signature};

  int rank() const { return mesh.rank(); }
  int size() const { return mesh.size(); }

  Place input_at(int64_t element) const {
    return {request.input, request.input_format->bytes_for(element), &request.caller};
  }

  Place output_at(int64_t element) const {
    return {request.output, request.output_format->bytes_for(element), &request.caller};
  }

  /// Visits the other ranks, each rank in its own order so that none is everybody's first.
  template <class Visit>
  void for_each_peer(const Visit& visit) const {
    for (int peer = rank() + 1; peer < size(); ++peer) visit(peer);
    for (int peer = 0; peer < rank(); ++peer) visit(peer);
  }

  /// Returns once every rank has made this same call.
  void greet() {
    for_each_peer([&](int peer) { channel.send(peer, {nullptr}, 0); });
    for_each_peer([&](int peer) { channel.receive(peer, {nullptr}, 0); });
  }
};

/// How much of a large message goes in one frame.
inline int64_t piece_bytes(const transport::Layout& layout) {
  // In shared memory a small one stays in the cache.
  constexpr size_t kSharedMemoryPiece = size_t{128} << 10;
  // Over TCP a frame costs system calls, and each packet of up to 64 KiB a trip through the kernel.
  // With its header, a power of two would spill a few bytes into one packet more.
  return static_cast<int64_t>(layout.has_tcp ? layout.frame_bytes - layout.frame_bytes / 64
                                             : std::min(layout.frame_bytes, kSharedMemoryPiece));
}

/// Some consecutive elements, or bytes.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t count() const { return end - begin; }

  /// Its count is not positive where they have nothing in common.
  Range overlap(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }

  /// Piece `index` when cut into pieces of `length`; empty past the end.
  Range piece(int64_t index, int64_t length) const {
    return {std::min(end, begin + index * length), std::min(end, begin + (index + 1) * length)};
  }

  /// An empty range still has one piece, so that the peer hears of the call.
  int64_t piece_count(int64_t length) const {
    return count() <= length ? 1 : divide_up(count(), length);
  }
};

}  // namespace narrowcast::collective
