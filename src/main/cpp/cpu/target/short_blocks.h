#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/scaling.h"
#include "cpu/target/simd_lanes.h"
#include "format/two_level_scale.h"

/// `Kernels::quantize_short_blocks` and `Kernels::dequantize_short_blocks`.
///
/// A block may be as short as one vector, and its scale takes longer to choose than its codes do.
/// So each step goes through a whole strip of blocks before the next begins.
namespace narrowcast::cpu::NARROWCAST_TARGET {

static_assert(kShortBlockStep % kGroup == 0 && kTwoLevelBlock % kFloatLanes == 0);

constexpr int64_t kStrip = 512;

/// Packs a group's codes, which have a byte each.
template <int kBits>
HWY_INLINE void store_packed(Bytes codes, uint8_t* output) {
  const Shorts pairs = weigh_bytes(codes, as<uint8_t>(splat<int16_t>(1 | 1 << kBits << 8)));
  if constexpr (kBits == 4) {
    const hn::Rebind<uint8_t, Tag<int16_t>> half;
    hn::StoreU(hn::DemoteTo(half, pairs), half, output);
  } else {
    const Words units = weigh_shorts(pairs, as<int16_t>(splat<int32_t>(1 | 1 << 2 * kBits << 16)));
    // Each word holds three bytes, and a shuffle closes the gaps within each 128-bit block.
    alignas(16) static constexpr uint8_t kOrder[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
    HWY_ALIGN uint8_t blocks[kVectorBytes];
    store_vector(hn::TableLookupBytes(as<uint8_t>(units), hn::LoadDup128(Tag<uint8_t>(), kOrder)),
                 blocks, false);
    for (int64_t i = 0; i < kVectorBytes / 16; ++i) memcpy(output + 12 * i, blocks + 16 * i, 12);
  }
}

/// Gives each of `count` codes a byte, whose upper bits repeat its sign.
template <int kBits>
HWY_INLINE void unpack_with_signs(const char* packed, char* bytes, int64_t count) {
  const Bytes sign = splat<uint8_t>(1 << (kBits - 1));
  const auto* from = reinterpret_cast<const uint8_t*>(packed);
  if constexpr (kBits == 6) {
    // Each 128-bit block gets 12 bytes. All but the last can be copied as 16.
    int64_t at = 0;
    for (; at + 16 < count; at += 16, from += 12) memcpy(bytes + at, from, 16);
    memcpy(bytes + at, from, 12);
  }
  for (int64_t at = 0; at < count; at += kGroup) {
    Bytes codes;
    if constexpr (kBits == 4) {
      const hn::Rebind<uint8_t, Tag<int16_t>> half;
      const Shorts pairs = hn::PromoteTo(Tag<int16_t>(), hn::LoadU(half, from + at / 2));
      codes = as<uint8_t>((pairs | hn::ShiftLeft<4>(pairs)) & splat<int16_t>(0x0F0F));
    } else {
      // Each short gets the two bytes that hold its two codes; the odd ones have 4 bits too many.
      alignas(16) static constexpr uint8_t kOrder[16] = {0, 1, 1, 2, 3, 4,  4,  5,
                                                         6, 7, 7, 8, 9, 10, 10, 11};
      const Shorts twos = as<int16_t>(
          hn::TableLookupBytes(load_vector(bytes + at), hn::LoadDup128(Tag<uint8_t>(), kOrder)));
      const Shorts on_top = twos * as<int16_t>(splat<int32_t>(16 | 1 << 16));
      codes = as<uint8_t>((hn::ShiftRight<4>(on_top) & splat<int16_t>(0x003F)) |
                          (hn::ShiftRight<2>(on_top) & splat<int16_t>(0x3F00)));
    }
    store_vector((codes ^ sign) - sign, bytes + at, false);
  }
}

/// Applies its blocks' factors to a group. `at` is its place in the strip.
template <int64_t kLength, class Apply>
HWY_INLINE Group scale_group(const Group& group, const float* factors, uint64_t at, Apply apply) {
  const auto factor = [&](int quarter) {
    return splat<float>(factors[at / kLength + quarter * kFloatLanes / kLength]);
  };
  return {apply(group.a, factor(0)), apply(group.b, factor(1)), apply(group.c, factor(2)),
          apply(group.d, factor(3))};
}

/// The greatest magnitudes in `kBlocks` blocks, of which each has an equal share of the lanes. Two
/// vectors become one by halving each share, which costs a block less than a reduction of its own.
template <int64_t kLength, int64_t kBlocks>
HWY_INLINE Words greatest_of_blocks(const char* values) {
  if constexpr (kBlocks == 1) {
    Words most = magnitude_of(as<float>(load_vector(values)));
    for (int64_t at = kVectorBytes; at < 4 * kLength; at += kVectorBytes) {
      most = hn::Max(most, magnitude_of(as<float>(load_vector(values + at))));
    }
    return most;
  } else {
    const Words low = greatest_of_blocks<kLength, kBlocks / 2>(values);
    const Words high = greatest_of_blocks<kLength, kBlocks / 2>(values + 2 * kLength * kBlocks);
    return hn::Max(hn::ConcatEven(Tag<int32_t>(), high, low),
                   hn::ConcatOdd(Tag<int32_t>(), high, low));
  }
}

template <int64_t kLength>
HWY_INLINE void measure_blocks(const char* values, int64_t blocks, uint32_t* amax) {
  int64_t block = 0;
  for (; block + kFloatLanes <= blocks; block += kFloatLanes) {
    store_vector(greatest_of_blocks<kLength, kFloatLanes>(values + 4 * kLength * block),
                 amax + block, false);
  }
  for (; block < blocks; ++block) {
    const Words most = greatest_of_blocks<kLength, 1>(values + 4 * kLength * block);
    amax[block] = hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), most));
  }
}

/// The scales of the MX formats.
struct PowersOfTwo {
  Scaler scaler;

  /// Stores the scales, and returns their reciprocals, which are exact and spare a division.
  HWY_INLINE void choose(const uint32_t* amax, int64_t blocks, uint8_t* __restrict stored,
                         float* __restrict factors) const {
    uint32_t words[kStrip / kMxBlock];
    for (int64_t i = 0; i < blocks; ++i) words[i] = scaler.exponent_code_for(amax[i]);
    for (int64_t i = 0; i < blocks; ++i) {
      factors[i] = float_of(words[i] == 0xFF ? kNanBits : (254 - words[i]) << kFractionBits);
    }
    for (int64_t i = 0; i < blocks; ++i) stored[i] = static_cast<uint8_t>(words[i]);
  }

  HWY_INLINE static Floats shrink(Floats values, Floats factor) { return values * factor; }
  HWY_INLINE static float value_of(uint32_t stored) { return Scaler::power_of_two(stored); }
};

/// The scales of nvfp4.
struct TwoLevels {
  TwoLevelScaler scaler;

  HWY_INLINE void choose(const uint32_t* amax, int64_t blocks, uint8_t* __restrict stored,
                         float* __restrict factors) const {
    uint32_t words[kStrip / kTwoLevelBlock];
    for (int64_t i = 0; i < blocks; ++i) words[i] = scaler.stored_for(amax[i]);
    for (int64_t i = 0; i < blocks; ++i) factors[i] = scaler.value_of(words[i]);
    for (int64_t i = 0; i < blocks; ++i) stored[i] = static_cast<uint8_t>(words[i]);
  }

  HWY_INLINE static Floats shrink(Floats values, Floats factor) { return values / factor; }
  HWY_INLINE float value_of(uint32_t stored) const { return scaler.value_of(stored); }
};

/// Calls `body(bits, length, scales)`.
template <class Body>
void with_short_block_scheme(const ShortBlockJob& job, const Body& body) {
  if (job.scheme.has_outer_scale()) {
    return body(std::integral_constant<int, 4>(), std::integral_constant<int64_t, kTwoLevelBlock>(),
                TwoLevels{TwoLevelScaler(job.outer_scale)});
  }
  const auto with_bits = [&](auto bits) {
    body(bits, std::integral_constant<int64_t, kMxBlock>(), PowersOfTwo{Scaler(job.scheme)});
  };
  if (!job.scheme.code.is_packed()) return with_bits(std::integral_constant<int, 8>());
  with_packed_width(job.scheme.code, with_bits);
}

template <int kBits, int64_t kLength, class Scales>
void quantize_short_blocks_as(const ShortBlockJob job, const Scales scales, const char* values) {
  const Float8Lanes lanes(job.encoding);
  const bool stream = can_stream(job.bypass_cache, job.codes);
  for (int64_t begin = 0; begin < job.count; begin += kStrip, values += 4 * kStrip) {
    const int64_t count = lesser(kStrip, job.count - begin);
    uint32_t amax[kStrip / kLength];
    float factors[kStrip / kLength];
    measure_blocks<kLength>(values, count / kLength, amax);
    scales.choose(amax, count / kLength, static_cast<uint8_t*>(job.scales) + begin / kLength,
                  factors);
    char* codes = static_cast<char*>(job.codes) + begin / 8 * kBits;
    for (int64_t at = 0; at < count; at += kGroup, codes += kGroup / 8 * kBits) {
      // Measuring is too quick to hide the memory's time, so it is this loop that asks for more.
      for (int line = 0; line < 4 * kGroup; line += 64) {
        prefetch_ahead(values + 4 * (kStrip + at) + line);
      }
      const Group group =
          scale_group<kLength>(load_group(values + 4 * at), factors, at,
                               [](Floats a, Floats b) { return Scales::shrink(a, b); });
      if constexpr (kBits == 8) {
        lanes.downcast(group, codes, 0, stream);
      } else if (HWY_UNLIKELY(has_nan(group))) {
        downcast_by_lane(job.encoding, group, codes, 0);
      } else {
        store_packed<kBits>(lanes.encode_shorter(group), reinterpret_cast<uint8_t*>(codes));
      }
    }
  }
}

inline void quantize_short_blocks(const ShortBlockJob& job, const void* values) {
  with_short_block_scheme(job, [&](auto bits, auto length, const auto& scales) {
    quantize_short_blocks_as<bits.value, length.value>(job, scales,
                                                       static_cast<const char*>(values));
  });
}

/// For a strip with a huge scale or a NaN, which hardly any has.
[[gnu::noinline]] inline void dequantize_rare_strip(const Format& format, const char* codes,
                                                    int64_t count, int64_t block,
                                                    const float* factors, char* values) {
  HWY_ALIGN float decoded[kStrip];
  decode(format, codes, decoded, count);
  multiply_without_overflow(decoded, count, block, block, factors);
  memcpy(values, decoded, count * sizeof(float));
}

template <int kBits, int64_t kLength, class Scales>
void dequantize_short_blocks_as(const ShortBlockJob job, const Scales scales, char* values) {
  const Float8Lanes lanes(job.encoding);
  const bool stream = can_stream(job.bypass_cache, values);
  for (int64_t begin = 0; begin < job.count; begin += kStrip, values += 4 * kStrip) {
    const int64_t count = lesser(kStrip, job.count - begin);
    const char* const codes = static_cast<const char*>(job.codes) + begin / 8 * kBits;
    const uint8_t* const stored = static_cast<const uint8_t*>(job.scales) + begin / kLength;
    for (int line = 0; line < kStrip / 8 * kBits; line += 64) prefetch_ahead(codes + line);
    float factors[kStrip / kLength];
    uint32_t greatest = 0;
    for (int64_t i = 0; i < count / kLength; ++i) {
      factors[i] = scales.value_of(stored[i]);
      greatest = greater(greatest, magnitude_key(factors[i]));
    }
    if (HWY_UNLIKELY(greatest > kInfinityBits || Scaler::is_huge(float_of(greatest)))) {
      dequantize_rare_strip(job.encoding.format, codes, count, kLength, factors, values);
      continue;
    }
    const auto times = [](Floats a, Floats b) { return a * b; };
    if constexpr (kBits == 8) {
      for (int64_t at = 0; at < count; at += kGroup) {
        Float32Lanes::downcast(scale_group<kLength>(lanes.upcast(codes + at), factors, at, times),
                               values + 4 * at, 0, stream);
      }
    } else {
      // Every such code is finite, and its unit is a power of two that no scale overflows with.
      for (int64_t i = 0; i < count / kLength; ++i) factors[i] *= lanes.widened_unit();
      HWY_ALIGN char bytes[kStrip];
      unpack_with_signs<kBits>(codes, bytes, count);
      for (int64_t at = 0; at < count; at += kGroup) {
        store_group(scale_group<kLength>(lanes.widen(bytes + at), factors, at, times),
                    values + 4 * at, stream);
      }
    }
  }
}

inline void dequantize_short_blocks(const ShortBlockJob& job, void* values) {
  with_short_block_scheme(job, [&](auto bits, auto length, const auto& scales) {
    dequantize_short_blocks_as<bits.value, length.value>(job, scales, static_cast<char*>(values));
  });
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
