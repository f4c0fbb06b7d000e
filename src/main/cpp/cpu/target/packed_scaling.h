#pragma once

#include <cstdint>

#include "cpu/kernels.h"
#include "cpu/target/simd_lanes.h"
#include "format/two_level_scale.h"

/// `Kernels::quantize_packed` and `Kernels::dequantize_packed`.
///
/// A block may be as short as one vector, and its scale takes longer to choose than its codes do.
/// So each step goes through all of a job's blocks before the next begins.
namespace narrowcast::cpu::NARROWCAST_TARGET {

static_assert(kPackedStep % kGroup == 0 && kShortestPackedBlock % kFloatLanes == 0);

constexpr int64_t kMostPackedBlocks = kLongestPackedJob / kShortestPackedBlock;

/// Between floats and the codes of a packed format, one in each word. Every such code is finite.
class PackedLanes {
 public:
  HWY_INLINE explicit PackedLanes(const Format& format) : codec_(format) {}

  /// Rounds to nearest-even and saturates. NaN becomes the largest code.
  HWY_INLINE Words encode(Floats values) const {
    const Floats size =
        as<float>(hn::Min(magnitude_of(values), splat<int32_t>(codec_.largest_bits)));
    // The anchor's step is the format's step in this binade, so the sum's low bits count such steps
    // from zero. That is the code in the lowest binade; each binade above adds one to the exponent.
    const Words binade = as<int32_t>(binade_of(size, codec_));
    const Words anchor = binade + splat<int32_t>(codec_.shift << kFractionBits);
    const Words steps = as<int32_t>(size + as<float>(anchor)) - anchor;
    const Words exponent =
        hn::ShiftRightSame(binade - splat<int32_t>(codec_.smallest_normal_bits), codec_.shift);
    const Words negative =
        hn::BroadcastSignBit(as<int32_t>(hn::IfThenElseZero(values == values, values)));
    return (steps + exponent) | (negative & splat<int32_t>(codec_.sign_bit));
  }

  /// As `NarrowCodec::decode` does it.
  HWY_INLINE Floats decode(Words codes) const {
    const Words magnitude = codes & splat<int32_t>(codec_.sign_bit - 1);
    const Floats as_normal =
        as<float>(hn::ShiftLeftSame(magnitude, codec_.shift) + splat<int32_t>(codec_.rebias));
    const Floats as_subnormal = as_normal + as_normal - splat_bits(codec_.smallest_normal_bits);
    return hn::CopySignToAbs(hn::Min(as_normal, as_subnormal),
                             as<float>(hn::ShiftLeftSame(codes, codec_.sign_shift)));
  }

 private:
  NarrowCodec codec_;
};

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

template <int64_t kLength>
HWY_INLINE void measure_blocks(const char* values, int64_t blocks, uint32_t* amax) {
  for (int64_t block = 0; block < blocks; ++block, values += 4 * kLength) {
    for (int64_t line = 0; line < 4 * kLength; line += 64) prefetch_ahead(values + line);
    Words most = magnitude_of(as<float>(load_vector(values)));
    for (int64_t at = kVectorBytes; at < 4 * kLength; at += kVectorBytes) {
      most = hn::Max(most, magnitude_of(as<float>(load_vector(values + at))));
    }
    amax[block] = hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), most));
  }
}

HWY_INLINE void choose_block_scales(const PackedJob& job, const uint32_t* amax, int64_t blocks,
                                    float* scales) {
  auto* const stored = static_cast<uint8_t*>(job.scales);
  if (job.scheme.has_outer_scale()) {
    const TwoLevelScaler scaler(job.outer_scale);
    uint32_t words[kMostPackedBlocks];
    for (int64_t i = 0; i < blocks; ++i) words[i] = scaler.stored_for(amax[i]);
    for (int64_t i = 0; i < blocks; ++i) scales[i] = scaler.value_of(words[i]);
    for (int64_t i = 0; i < blocks; ++i) stored[i] = static_cast<uint8_t>(words[i]);
    return;
  }
  const Scaler scaler(job.scheme);
  for (int64_t i = 0; i < blocks; ++i) {
    scales[i] = scaler.scale_for(amax[i]);
    scaler.store_scale(stored, i, scales[i]);
  }
}

template <int kBits, int64_t kLength>
void quantize_packed_as(const PackedJob job, const char* values) {
  uint32_t amax[kMostPackedBlocks];
  float scales[kMostPackedBlocks];
  measure_blocks<kLength>(values, job.count / kLength, amax);
  choose_block_scales(job, amax, job.count / kLength, scales);
  const PackedLanes lanes(job.scheme.code);
  for (uint64_t at = 0; at < static_cast<uint64_t>(job.count); at += kGroup) {
    const auto codes = [&](int quarter) __attribute__((always_inline)) {
      const uint64_t first = at + quarter * kFloatLanes;
      return lanes.encode(as<float>(load_vector(values + 4 * first)) /
                          splat<float>(scales[first / kLength]));
    };
    store_packed<kBits>(
        order_bytes(pack_bytes(pack_shorts(codes(0), codes(1)), pack_shorts(codes(2), codes(3)))),
        static_cast<uint8_t*>(job.codes) + at / 8 * kBits);
  }
}

inline void quantize_packed(const PackedJob& job, const void* values) {
  const auto* bytes = static_cast<const char*>(values);
  with_packed_width(job.scheme.code, [&](auto bits) {
    if (job.block == kShortestPackedBlock) {
      return quantize_packed_as<bits.value, kShortestPackedBlock>(job, bytes);
    }
    quantize_packed_as<bits.value, 2 * kShortestPackedBlock>(job, bytes);
  });
}

inline void dequantize_packed(const PackedJob& job, void* values) {
  const int64_t count = job.count;
  const int64_t blocks = count / job.block;
  const auto* const stored = static_cast<const uint8_t*>(job.scales);
  float scales[kMostPackedBlocks];
  if (job.scheme.has_outer_scale()) {
    const TwoLevelScaler scaler(job.outer_scale);
    for (int64_t i = 0; i < blocks; ++i) scales[i] = scaler.value_of(stored[i]);
  } else {
    const Scaler scaler(job.scheme);
    for (int64_t i = 0; i < blocks; ++i) scales[i] = scaler.value_of(stored[i]);
  }
  int rare = 0;
  for (int64_t i = 0; i < blocks; ++i) {
    rare |= (Scaler::is_huge(scales[i]) ? 1 : 0) | (scales[i] != scales[i] ? 1 : 0);
  }
  if (HWY_UNLIKELY(rare != 0)) {
    HWY_ALIGN float decoded[kLongestPackedJob];
    decode(job.scheme.code, job.codes, decoded, count);
    multiply_without_overflow(decoded, count, job.block, job.block, scales);
    memcpy(values, decoded, count * sizeof(float));
    return;
  }
  HWY_ALIGN uint8_t codes[kLongestPackedJob];
  with_packed_width(job.scheme.code,
                    [&](auto bits) { unpack<bits.value>(job.codes, codes, count); });
  const PackedLanes lanes(job.scheme.code);
  const hn::Rebind<uint8_t, Tag<int32_t>> quarter;
  const int block_shift = highest_bit(static_cast<uint64_t>(job.block));
  for (int64_t at = 0; at < count; at += kFloatLanes) {
    const Words words = hn::PromoteTo(Tag<int32_t>(), hn::LoadU(quarter, codes + at));
    store_vector(lanes.decode(words) * splat<float>(scales[at >> block_shift]),
                 static_cast<char*>(values) + 4 * at, false);
  }
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
