#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/load_store.h"
#include "format/compensated_sum.h"
#include "format/scheme.h"

namespace narrowcast::collective {

/// One host's true sums of floats of up to 32 bits, in a frame whose size follows from their count:
/// NCCL must know it before the sums exist.
///
/// | Part    | Holds                                                                         |
/// | header  | how many words of escapes there are, and how many inputs each sum has          |
/// | heads   | each sum as a float32, cut short                                               |
/// | tails   | for float32 inputs only: 16 more bits of each sum's fraction                   |
/// | escapes | words of 8 bytes, three for every 64 sums, for the sums that those cannot hold |
///
/// An escaped sum's head is a NaN whose fraction, less one, is the place of its first word. If the
/// head is positive, that word is the sum as a float64. If it is negative, not even that was exact,
/// and the inputs themselves follow. Escapes that find no room keep their places, but lie in a
/// *spill*, which has to reach the reader some other way.
class FixedPartial {
 public:
  struct alignas(16) Header {
    uint32_t escape_words;
    uint32_t input_count;
  };

  static constexpr int kMostInputs = 16;

  /// A spill has at most so many words, so that every place fits a NaN's fraction.
  static constexpr uint32_t kMostWords = 1 << 22;

  /// `input` is real, and `count` is of its values.
  HOST_DEVICE FixedPartial(const Format& input, int64_t count)
      : input_(input),
        count_(static_cast<uint32_t>(count)),
        tails_at_(sizeof(Header) + padded(4 * count_)),
        escapes_at_(tails_at_ + (has_tails() ? padded(2 * count_) : 0)),
        // A short frame has room for more, since a few escapes would be a large part of it.
        room_(greater(3 * count_ / 64, lesser(count_, 128U))) {}

  static bool serves(const Format& input) { return has_vector_path(input); }

  HOST_DEVICE bool has_tails() const { return input_.bits == 32; }
  HOST_DEVICE int64_t bytes() const { return escapes_at_ + int64_t{8} * room_; }
  HOST_DEVICE std::byte* heads(std::byte* frame) const { return frame + sizeof(Header); }
  HOST_DEVICE std::byte* tails(std::byte* frame) const { return frame + tails_at_; }

  /// A frame whose header counts more words than this has a spill.
  HOST_DEVICE uint32_t room() const { return room_; }

  /// No word of a spill before this one is used.
  HOST_DEVICE uint32_t first_spilled_word() const {
    return room_ - lesser(room_, words_of_inputs(kMostInputs));
  }

  /// The size of the spill if every sum of so many inputs escapes in the worst way.
  HOST_DEVICE uint32_t most_words(int input_count) const {
    return count_ * words_of_inputs(input_count);
  }

  struct Packed {
    uint32_t head;
    uint32_t tail;
  };

  /// Returns whether the head and the tail hold all of `sum`.
  ///
  /// Times 2^-896, a float64 has the exponent field that it would have as a float32, and is
  /// subnormal where that is. Its next 23 bits are then the head's fraction, and 16 more the tail.
  HOST_DEVICE bool try_pack(double sum, Packed& packed) const {
    const auto bits = bit_cast<uint64_t>(sum * 0x1p-896);
    packed = {
        static_cast<uint32_t>(bits >> 32 & kSign) | static_cast<uint32_t>(bits >> 29 & ~kSign),
        has_tails() ? static_cast<uint32_t>(bits >> 13 & 0xFFFF) : 0};
    return (__builtin_fabs(sum) < 0x1p128) & (unpack(packed) == sum);
  }

  /// Writes sum `i`, of value `at` of each of the inputs. `reserve(words)` returns the place of so
  /// many words that nobody else gets, counting from 0.
  template <class Inputs, class Reserve>
  HOST_DEVICE void write(std::byte* frame, std::byte* spill, int64_t i, const Inputs& inputs,
                         int input_count, int64_t at, const Reserve& reserve) const {
    double sum = -0.0;
    bool is_exact = true;
    for (int k = 0; k < input_count; ++k) {
      const double term = load_double(input_, inputs[k], at);
      is_exact &= is_exact_sum(sum, term, sum + term);
      sum += term;
    }
    Packed packed{};
    if (sum - sum != 0) {
      packed.head = sum != sum ? kNan : kInfinity | (sum < 0 ? kSign : 0);
    } else if (!is_exact || !try_pack(sum, packed)) {
      const uint32_t words = is_exact ? 1 : words_of_inputs(input_count);
      const uint32_t place = reserve(words);
      std::byte* const escape = escape_at(frame, spill, place, words);
      if (is_exact) store(escape, 0, sum);
      for (int k = 0; !is_exact && k < input_count; ++k) {
        store_bits(input_, escape, k, load_bits(input_, inputs[k], at));
      }
      packed = {(is_exact ? 0 : kSign) | (kInfinity + 1 + place), 0};
    }
    store(heads(frame), i, packed.head);
    if (has_tails()) store(tails(frame), i, static_cast<uint16_t>(packed.tail));
  }

  /// Calls `add(double)` with terms whose true sum is sum `i`. Whatever the frame holds, this reads
  /// nothing past its end, or past `spill_words` of the spill.
  template <class Add>
  HOST_DEVICE void read(std::byte* frame, std::byte* spill, uint32_t spill_words, int64_t i,
                        const Add& add) const {
    const auto head = load<uint32_t>(heads(frame), i);
    const uint32_t magnitude = head & ~kSign;
    if (magnitude < kInfinity) {
      return add(unpack({head, has_tails() ? load<uint16_t>(tails(frame), i) : 0U}));
    }
    const bool is_sum = head == magnitude;
    const auto count = static_cast<int>(
        is_sum ? 1 : lesser<uint32_t>(load<Header>(frame, 0).input_count, kMostInputs));
    const uint32_t words = is_sum ? 1 : words_of_inputs(count);
    const uint32_t place = magnitude - kInfinity - 1;
    if (magnitude == kInfinity || place + words > spill_words) return add(bit_cast<float>(head));
    const std::byte* const escape = escape_at(frame, spill, place, words);
    for (int k = 0; k < count; ++k) {
      add(is_sum ? load<double>(escape, 0) : load_double(input_, escape, k));
    }
  }

 private:
  static constexpr uint32_t kSign = 0x80000000;
  static constexpr uint32_t kInfinity = 0x7F800000;
  /// Its place would be past any spill.
  static constexpr uint32_t kNan = 0x7FFFFFFF;

  HOST_DEVICE static uint32_t padded(uint32_t bytes) { return (bytes + 15) / 16 * 16; }

  HOST_DEVICE static double unpack(Packed packed) {
    return bit_cast<double>(uint64_t{packed.head & kSign} << 32 |
                            uint64_t{packed.head & ~kSign} << 29 | uint64_t{packed.tail} << 13) *
           0x1p896;
  }

  HOST_DEVICE uint32_t words_of_inputs(int input_count) const {
    return (input_count * input_.bits + 63) / 64;
  }

  HOST_DEVICE std::byte* escape_at(std::byte* frame, std::byte* spill, uint32_t place,
                                   uint32_t words) const {
    return (place + words <= room_ ? frame + escapes_at_ : spill) + size_t{8} * place;
  }

  Format input_;
  uint32_t count_;
  uint32_t tails_at_;
  uint32_t escapes_at_;
  uint32_t room_;
};

}  // namespace narrowcast::collective
