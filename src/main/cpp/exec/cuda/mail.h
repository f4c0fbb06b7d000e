#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "net/mesh.h"

namespace narrowcast::cuda {

/// Letters of a few kinds over a mesh, for a thread that has several things under way and can wait
/// for none. Those of one kind between two ranks stay in order, and no kind holds up another.
class Mail {
 public:
  enum Kind : uint8_t { kCall, kVerdict, kSend, kSpill, kKindCount };

  static constexpr size_t kLongestLetter = 128 << 10;

  struct Letter {
    net::Tag tag{};
    std::vector<std::byte> bytes = {};
  };

  explicit Mail(net::Mesh& mesh) : mesh_(mesh) {}

  void post(int peer, Kind kind, Letter letter);

  /// Returns the oldest such letter. While there is none it returns null, and the peer is awaited.
  const Letter* peek(int peer, Kind kind);
  void pop(int peer, Kind kind);

  /// Sends what the links take, and returns whether nothing is left that could still arrive.
  bool push();

  /// Returns what to sleep on for the peers that were awaited since the last time. Look once more
  /// before sleeping.
  std::vector<pollfd> prepare_to_sleep();

  /// Whether anything has come or gone since `prepare_to_sleep`.
  bool has_moved() const { return has_moved_; }

  /// A peer that had left at `prepare_to_sleep`, and has been awaited since.
  std::optional<int> lost_peer() const;

  /// Whether that peer left on purpose.
  bool has_closed(int peer) const;

 private:
  struct Box {
    net::Link* link = nullptr;
    /// Each one's last byte is its kind.
    std::deque<Letter> outgoing;
    std::array<std::deque<Letter>, kKindCount> incoming;
    bool is_awaited = false;
    bool is_flushed = true;
    bool has_left = false;
  };

  net::Link* link_of(int peer, Box& box);
  void fetch(int peer, Box& box);

  net::Mesh& mesh_;
  std::map<int, Box> boxes_;
  bool has_moved_ = false;
};

}  // namespace narrowcast::cuda
