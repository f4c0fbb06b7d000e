#pragma once

#include <cstdint>

namespace narrowcast::cuda {

/// Divides by a fixed number with a multiply and one correction. A GPU has no integer divider.
class Divisor {
 public:
  explicit Divisor(int64_t value) : value_(value), inverse_(~uint64_t{0} / value) {}

  __host__ __device__ int64_t value() const { return value_; }

  __device__ int64_t quotient_of(int64_t dividend) const {
    const auto estimate = static_cast<int64_t>(__umul64hi(dividend, inverse_));
    return estimate + (dividend - estimate * value_ >= value_ ? 1 : 0);
  }

 private:
  int64_t value_;
  uint64_t inverse_;
};

}  // namespace narrowcast::cuda
