#include "cpu/kernels.h"

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "os/processor.h"

namespace narrowcast::cpu {

extern const Kernels kernels_portable;
extern const Kernels kernels_avx2;
extern const Kernels kernels_avx512;
extern const Kernels kernels_neon;

namespace {

/// The targets that this CPU can run, best first.
std::vector<const Kernels*> supported_targets() {
  std::vector<const Kernels*> targets;
#if defined(__x86_64__)
  const os::X86Vectors widest = os::x86_vectors();
#if !defined(NARROWCAST_WITHOUT_AVX512)
  if (widest >= os::X86Vectors::kAvx512) targets.push_back(&kernels_avx512);
#endif
  if (widest >= os::X86Vectors::kAvx2) targets.push_back(&kernels_avx2);
#elif defined(__aarch64__)
  targets.push_back(&kernels_neon);
#endif
  targets.push_back(&kernels_portable);
  return targets;
}

const Kernels& choose_target() {
  const auto wanted = environment_choice("NARROWCAST_CPU_TARGET");
  std::string names;
  for (const Kernels* target : supported_targets()) {
    if (!wanted || *wanted == target->name) return *target;
    names += text(names.empty() ? "" : ", ", target->name);
  }
  fail(NCAST_UNSUPPORTED, "NARROWCAST_CPU_TARGET is \"", wanted.value_or(""),
       "\", but this CPU runs only: ", names);
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose_target();
  return chosen;
}

}  // namespace narrowcast::cpu
