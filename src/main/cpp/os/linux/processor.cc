#include "os/processor.h"

#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>

#include <algorithm>

#include "os/linux/cgroup.h"

namespace narrowcast::os {

int64_t usable_cores() {
  // The call fails on a machine with more cores than the set holds.
  int64_t count = CPU_SETSIZE;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  return std::min(count, cgroup::cores().value_or(count));
}

void name_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

#if defined(__aarch64__)
bool has_crc32c_instruction() { return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0; }
#endif

}  // namespace narrowcast::os
