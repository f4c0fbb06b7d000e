#pragma once

#include <cstdint>

#include "format/format.h"

namespace narrowcast {

/// Maps the codes of a real format of 8 to 64 bits to unsigned keys of that width, in the order of
/// Java's `Float.compare` or its reverse. So one loop for each width orders every format.
///
/// Ascending keys run through the negative numbers, the others, and then the NaNs by code. `Word`
/// is any unsigned type that holds a code.
class KeyOrder {
 public:
  KeyOrder() = default;

  KeyOrder(const Format& format, bool descending) : bits_(format.bits) {
    const uint64_t all = ~uint64_t{0} >> (64 - bits_);
    const uint64_t sign = all / 2 + 1;
    reversal_ = descending ? all : 0;
    bias_ = format.kind == Kind::kSigned ? sign : 0;
    first_negative_ = last_number_ = all;
    if (!format.is_float()) return;
    const uint64_t top = format.largest_code<uint64_t>() + (format.has_infinity() ? 1 : 0);
    first_negative_ = sign + (format.has_minus_zero() ? 0 : 1);
    last_negative_ = sign + top;
    negatives_ = last_negative_ - first_negative_ + 1;
    last_number_ = negatives_ + top;
  }

  HOST_DEVICE int bits() const { return bits_; }

  /// One key for each code.
  template <class Word>
  HOST_DEVICE Word key(Word code) const {
    return ascending_key(code) ^ Word(reversal_);
  }

  /// The inverse of `key`.
  template <class Word>
  HOST_DEVICE Word code(Word key) const {
    key ^= Word(reversal_);
    const Word other = key <= Word(last_negative_) ? Word(key - Word(negatives_)) : key;
    return (key < Word(negatives_) ? Word(Word(last_negative_) - key) : other) ^ Word(bias_);
  }

  /// Like `key`, but all NaNs are equal, as a stable sort needs.
  template <class Word>
  HOST_DEVICE Word stable_key(Word code) const {
    const Word key = ascending_key(code);
    return (key > Word(last_number_) ? Word(last_number_ + 1) : key) ^ Word(reversal_);
  }

  /// Greatest for the number that comes first, and greater still for any NaN.
  template <class Word>
  HOST_DEVICE Word extremity(Word code) const {
    const Word key = ascending_key(code);
    const Word of_number = reversal_ != 0 ? key : Word(Word(last_number_) - key);
    return key > Word(last_number_) ? Word(last_number_ + 1) : of_number;
  }

 private:
  template <class Word>
  HOST_DEVICE Word ascending_key(Word code) const {
    code ^= Word(bias_);
    const Word other = code <= Word(last_negative_) ? Word(Word(last_negative_) - code) : code;
    return code < Word(first_negative_) ? Word(code + Word(negatives_)) : other;
  }

  int bits_ = 0;
  uint64_t reversal_ = 0;
  uint64_t bias_ = 0;
  // The codes of negative floats, which run backwards. An integer format has none.
  uint64_t first_negative_ = 0;
  uint64_t last_negative_ = 0;
  uint64_t negatives_ = 0;
  uint64_t last_number_ = 0;  ///< An ascending key.
};

/// Calls `body(Word{})` with the unsigned type of 8, 16, 32 or 64 bits.
template <class Body>
[[gnu::always_inline]] inline void with_word(int bits, const Body& body) {
  if (bits == 8) return body(uint8_t{});
  if (bits == 16) return body(uint16_t{});
  if (bits == 32) return body(uint32_t{});
  body(uint64_t{});
}

}  // namespace narrowcast
