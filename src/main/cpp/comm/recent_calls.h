#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "comm/algorithms.h"

namespace narrowcast::collective {

/// A request with all that can be worked out before it runs.
struct PreparedCall {
  Call call;
  const Algorithm* algorithm;
  /// A small call's, once it has run on the host.
  Steps steps = {};
};

/// The last few calls that were prepared. Programs repeat their calls, and checking and planning a
/// small one takes longer than running it.
class RecentCalls {
 public:
  /// A call's arguments, unchecked, in whatever packing the user of this class likes.
  using Key = std::array<uint64_t, 9>;

  PreparedCall* find(const Key& key) {
    for (size_t i = 0; i < keys_.size(); ++i) {
      // Word by word, since a wider load of words that were just stored would stall.
      size_t same = 0;
      while (same < key.size() && keys_[i][same] == key[same]) ++same;
      if (same == key.size()) return &calls_[i];
    }
    return nullptr;
  }

  PreparedCall& remember(const Key& key, const PreparedCall& call) {
    if (keys_.size() < kCapacity) {
      keys_.reserve(kCapacity);
      calls_.push_back(call);
      keys_.push_back(key);
      return calls_.back();
    }
    const size_t place = std::exchange(oldest_, (oldest_ + 1) % kCapacity);
    keys_[place] = key;
    return calls_[place] = call;
  }

  void clear() { *this = {}; }

 private:
  static constexpr size_t kCapacity = 16;

  std::vector<Key> keys_;
  std::vector<PreparedCall> calls_;
  size_t oldest_ = 0;
};

}  // namespace narrowcast::collective
