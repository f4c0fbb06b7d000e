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

int64_t count_packed_zeros(const Buffer& data) {
  const Uint128 low = magnitude_mask(*data.format);
  const Packing packing = data.format->packing();
  if (packing.unit() != 2) {
    int64_t zeros = 0;
    for (int64_t i = 0; i < data.count; ++i) {
      zeros += (packing.load_code(data.data, i) & low) == 0 ? 1 : 0;
    }
    return zeros;
  }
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
