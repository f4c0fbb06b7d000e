// Asks the processor itself, since not every compiler's runtime has `__builtin_cpu_supports`.

#if defined(__x86_64__)

#include <cpuid.h>

#include "os/processor.h"

namespace narrowcast::os {
namespace {

/// All zero for a leaf that the processor lacks.
struct Leaf {
  explicit Leaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }

  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/// XCR0, with a bit for each set of registers that the system saves.
unsigned saved_registers() {
  unsigned low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

}  // namespace

bool has_crc32c_instruction() {
  static const bool has_it = has_all(Leaf(1).ecx, bit_SSE4_2);
  return has_it;
}

X86Vectors x86_vectors() {
  constexpr unsigned kYmmRegisters = 0x06;
  constexpr unsigned kZmmAndMaskRegisters = 0xE0;
  const unsigned extended = Leaf(7).ebx;
  if (!has_all(Leaf(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
      !has_all(extended, bit_AVX2 | bit_BMI | bit_BMI2) ||
      !has_all(saved_registers(), kYmmRegisters)) {
    return X86Vectors::kSse2;
  }
  const bool has_avx512 =
      has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
      has_all(saved_registers(), kZmmAndMaskRegisters);
  return has_avx512 ? X86Vectors::kAvx512 : X86Vectors::kAvx2;
}

}  // namespace narrowcast::os

#endif
