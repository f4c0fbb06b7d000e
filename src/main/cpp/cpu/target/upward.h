#pragma once

#include <cstdint>

#include "cpu/target/simd.h"

/// Arithmetic that rounds toward +infinity.
///
/// It subtracts with a fused multiply by 1, which gives the same bits. AMD's CPUs run those on
/// other units than additions and conversions, which are busy.
namespace narrowcast::cpu::NARROWCAST_TARGET {

#if HWY_TARGET <= HWY_AVX3 && HWY_ARCH_X86

/// AVX-512 names the rounding in each instruction.
class Upward {
 public:
  static constexpr bool kSwitchesMode = false;

  struct Mode {};

  HWY_INLINE explicit Upward(Mode) {}

  HWY_INLINE Floats add(Floats a, Floats b) const {
    return Floats{_mm512_add_round_ps(a.raw, b.raw, kUp)};
  }
  HWY_INLINE Floats subtract(Floats a, Floats b) const {
    return Floats{_mm512_fnmadd_round_ps(b.raw, _mm512_set1_ps(1), a.raw, kUp)};
  }
  HWY_INLINE Floats multiply(Floats a, Floats b) const {
    return Floats{_mm512_mul_round_ps(a.raw, b.raw, kUp)};
  }
  HWY_INLINE Floats divide(Floats a, Floats b) const {
    return Floats{_mm512_div_round_ps(a.raw, b.raw, kUp)};
  }

  HWY_INLINE Doubles add(Doubles a, Doubles b) const {
    return Doubles{_mm512_add_round_pd(a.raw, b.raw, kUp)};
  }
  HWY_INLINE Doubles subtract(Doubles a, Doubles b) const {
    return Doubles{_mm512_fnmadd_round_pd(b.raw, _mm512_set1_pd(1), a.raw, kUp)};
  }

 private:
  static constexpr int kUp = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC;
};

#else

/// Sets the thread's rounding mode while it lives.
///
/// A compiler moves arithmetic across the switch, but no load or store. So what is to round up must
/// be loaded after the constructor, and stored before the destructor.
class Upward {
 public:
  static constexpr bool kSwitchesMode = true;

  /// The thread's state, which rounds to nearest. It is slow to read, so a loop reads it once.
  struct Mode {
#if HWY_ARCH_X86
    uint32_t nearest = _mm_getcsr();
#else
    uint64_t nearest = 0;  // As `FloatEnvironment` has set it.
#endif
  };

  HWY_INLINE explicit Upward(Mode mode) : mode_(mode) { switch_to(mode.nearest | kUp); }
  HWY_INLINE ~Upward() { switch_to(mode_.nearest); }

  Upward(const Upward&) = delete;
  Upward& operator=(const Upward&) = delete;

  template <class V>
  HWY_INLINE V add(V a, V b) const {
    return a + b;
  }
  template <class V>
  HWY_INLINE V subtract(V a, V b) const {
    return hn::NegMulAdd(b, hn::Set(hn::DFromV<V>(), 1), a);
  }
  template <class V>
  HWY_INLINE V multiply(V a, V b) const {
    return a * b;
  }
  template <class V>
  HWY_INLINE V divide(V a, V b) const {
    return a / b;
  }

 private:
#if HWY_ARCH_X86
  static constexpr uint32_t kUp = _MM_ROUND_UP;

  HWY_INLINE static void switch_to(uint32_t state) {
    asm volatile("vldmxcsr %0" : : "m"(state) : "memory");
  }
#else
  static constexpr uint64_t kUp = 1 << 22;

  HWY_INLINE static void switch_to(uint64_t state) {
    asm volatile("msr fpcr, %0" : : "r"(state) : "memory");
  }
#endif

  Mode mode_;
};

#endif

/// Makes the stores to `memory` so far, and the loads from it after this, keep their side of any
/// switch of the mode.
HWY_INLINE void keep_in_memory(const void* memory) {
  if constexpr (Upward::kSwitchesMode) asm volatile("" : : "r"(memory) : "memory");
}

}  // namespace narrowcast::cpu::NARROWCAST_TARGET
