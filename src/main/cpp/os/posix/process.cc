#include <unistd.h>

#include <cstdlib>

#include "os/ancestors.h"
#include "os/finish_hook.h"
#include "os/memory.h"

namespace narrowcast::os {

std::vector<Ancestor> read_ancestors(const std::vector<std::string>& /*wanted*/) {
  std::vector<Ancestor> ancestors(1);
  ancestors.front().pid = getppid();
  return ancestors;
}

void FinishHook::watch_exit() {
  std::atexit([] { run_all(); });
}

int64_t memory_limit() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

}  // namespace narrowcast::os
