#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace narrowcast::cpu {

/// Gives this thread IEEE arithmetic (subnormals on, nearest-even, no traps) while it lives.
///
/// Callers may have turned flush-to-zero on, as PyTorch does on request and some libraries on load.
class FloatEnvironment {
 public:
  FloatEnvironment() : saved_(read()) {
    if ((saved_ & kControlBits) != kStandard) write(kStandard);
  }

  ~FloatEnvironment() {
    if ((saved_ & kControlBits) != kStandard) write(saved_);
  }

  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;

 private:
#if defined(__x86_64__)
  // MXCSR in the low half, and in the high half x87's control word, which governs float80.
  static constexpr uint64_t kControlBits = 0x0F3F'0000'FFC0;
  static constexpr uint64_t kStandard = 0x033F'0000'1F80;

  static uint64_t read() {
    uint16_t x87 = 0;
    asm volatile("fnstcw %0" : "=m"(x87));
    return uint64_t{x87} << 32 | _mm_getcsr();
  }
  static void write(uint64_t state) {
    const auto x87 = static_cast<uint16_t>(state >> 32);
    asm volatile("fldcw %0" : : "m"(x87) : "memory");
    _mm_setcsr(static_cast<uint32_t>(state));
  }
#else
  static constexpr uint64_t kControlBits = ~uint64_t{0};
  static constexpr uint64_t kStandard = 0;

  static uint64_t read() {
    uint64_t state = 0;
    asm volatile("mrs %0, fpcr" : "=r"(state));
    return state;
  }
  static void write(uint64_t state) { asm volatile("msr fpcr, %0" : : "r"(state) : "memory"); }
#endif

  uint64_t saved_;
};

}  // namespace narrowcast::cpu
