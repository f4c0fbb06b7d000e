#include <limits>

#include "abi/arguments.h"
#include "abi/guard.h"
#include "backend/backend.h"
#include "cpu/kernels.h"

using namespace narrowcast;
using namespace narrowcast::abi;

namespace {

constexpr Uint128 kAllBits = ~Uint128{0};

/// The bits of a code that order magnitudes. float80 also stores its leading one.
Uint128 magnitude_mask(const Format& format) {
  if (!format.is_float()) return kAllBits;
  return (format.sign_bit<Uint128>() << (format.id == NCAST_FLOAT80 ? 1 : 0)) - 1;
}

double value_of(const Format& format, Uint128 code) {
  double value = 0;
  backend_for(NCAST_CPU).cast(plan_cast(format, kFormats[NCAST_FLOAT64], {}, NCAST_CPU), &code,
                              &value, 1, {});
  return value;
}

/// For any packed width, eight codes at a time. Adding the largest magnitude to a magnitude carries
/// into the sign's place unless it is zero, and one product sums those carries in the top code.
int64_t count_zeros_by_word(const Buffer& data) {
  const int bits = data.format->bits;
  const auto largest = static_cast<uint64_t>(magnitude_mask(*data.format));
  uint64_t each = 0;
  for (int i = 0; i < 8; ++i) each |= uint64_t{1} << i * bits;
  const uint64_t magnitudes = largest * each;
  const auto* bytes = static_cast<const char*>(data.data);
  int64_t at = 0;
  uint64_t nonzero = 0;
  // A word holds more than its eight codes, and must not reach past the data.
  for (; at + 16 <= data.count; at += 8, bytes += bits) {
    const uint64_t carries = ((load<uint64_t>(bytes, 0) & magnitudes) + magnitudes) >> (bits - 1);
    nonzero += (carries & each) * each >> 7 * bits & 0xF;
  }
  for (; at < data.count; ++at) {
    nonzero += (data.format->packing().load_code(data.data, at) & largest) != 0 ? 1 : 0;
  }
  return data.count - static_cast<int64_t>(nonzero);
}

int64_t count_packed_zeros(const Buffer& data) {
  if (data.format->packing().unit() != 2) return count_zeros_by_word(data);
  const Uint128 low = magnitude_mask(*data.format);
  return cpu::kernels().survey(8, data.data, data.bytes(), low).zeros +
         cpu::kernels().survey(8, data.data, data.count / 2, low << 4).zeros;
}

}  // namespace

ncast_status ncast_survey(const ncast_buffer* input, int64_t* zeros, double* largest) {
  return guard([&] {
    const Buffer data = read_buffer(input, "the input");
    const Format& format = *data.format;
    const bool accepted = largest == nullptr ? format.is_float() || format.is_integer()
                                             : format.is_float() && !format.is_packed();
    if (data.device != NCAST_CPU || !accepted) {
      fail(NCAST_UNSUPPORTED, name_of(format), " on ", device_name(data.device),
           " cannot be surveyed; use the CPU and a real float of 8 bits or more");
    }
    if (format.is_packed()) {
      required(zeros, "the place for the count") = count_packed_zeros(data);
      return;
    }
    const auto survey = [&](Uint128 mask) {
      return cpu::kernels().survey(format.bits, data.data, data.count, mask);
    };
    const cpu::WordSurvey magnitudes = survey(magnitude_mask(format));
    // Where the code of -0 is NaN, it has just been counted as a zero.
    const int64_t true_zeros = format.has_minus_zero() ? magnitudes.zeros : survey(kAllBits).zeros;
    required(zeros, "the place for the count") = true_zeros;
    if (largest == nullptr) return;
    *largest = true_zeros == magnitudes.zeros ? value_of(format, magnitudes.largest)
                                              : std::numeric_limits<double>::quiet_NaN();
  });
}
