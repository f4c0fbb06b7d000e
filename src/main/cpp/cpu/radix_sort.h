#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "cpu/scratch.h"
#include "cpu/shares.h"

namespace narrowcast::cpu {

/// A stable sort of unsigned keys, a byte at a time. It takes all its memory when it is made, so
/// that running out changes no data.
template <class Key>
class RadixSort {
 public:
  RadixSort(int64_t count, bool has_indices, const Execution& execution)
      : count_(count),
        shares_(count, 1 << 16, execution),
        places_(shares_.count()),
        spare_keys_(count),
        spare_indices_(has_indices ? count : 0) {}

  /// `indices` is null, or int64 values that move with the keys.
  void run(void* keys, void* indices) {
    Side from{keys, indices};
    Side to{spare_keys_.data(), indices == nullptr ? nullptr : spare_indices_.data()};
    for (int shift = 0; shift < 8 * int{sizeof(Key)}; shift += 8) {
      if (!find_places(from.keys, shift)) continue;
      scatter(from, to, shift);
      std::swap(from, to);
    }
    if (from.keys == keys) return;
    std::memcpy(keys, from.keys, count_ * sizeof(Key));
    if (indices != nullptr) std::memcpy(indices, from.indices, count_ * sizeof(int64_t));
  }

 private:
  static constexpr int kDigits = 256;
  using Places = std::array<int64_t, kDigits>;

  struct Side {
    void* keys;
    void* indices;
  };

  static uint8_t digit(Key key, int shift) { return static_cast<uint8_t>(key >> shift); }

  /// Finds where each share's keys of each digit go. Returns false if all have the same digit.
  bool find_places(const void* keys, int shift) {
    shares_.run([&](int64_t share, int64_t begin, int64_t end) {
      Places counts{};
      for (int64_t i = begin; i < end; ++i) ++counts[digit(load<Key>(keys, i), shift)];
      places_[share] = counts;
    });
    int64_t next = 0;
    for (int value = 0; value < kDigits; ++value) {
      const int64_t first = next;
      for (Places& places : places_) next += std::exchange(places[value], next);
      if (next - first == count_) return false;
    }
    return true;
  }

  void scatter(Side from, Side to, int shift) const {
    shares_.run([&](int64_t share, int64_t begin, int64_t end) {
      Places places = places_[share];
      const Side source = from;  // Stores cannot alias locals.
      const Side target = to;
      for (int64_t i = begin; i < end; ++i) {
        const Key key = load<Key>(source.keys, i);
        const int64_t place = places[digit(key, shift)]++;
        store(target.keys, place, key);
        if (source.indices != nullptr)
          store(target.indices, place, load<int64_t>(source.indices, i));
      }
    });
  }

  int64_t count_;
  Shares shares_;
  std::vector<Places> places_;
  Scratch<Key> spare_keys_;
  Scratch<int64_t> spare_indices_;
};

}  // namespace narrowcast::cpu
