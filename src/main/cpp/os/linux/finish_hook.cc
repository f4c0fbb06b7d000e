#include "os/finish_hook.h"

#include <cstdlib>

namespace narrowcast::os {

void FinishHook::watch_exit() {
  const auto on_status = [](int status, void* /*unused*/) {
    if (status == 0) run_all();
  };
  on_exit(on_status, nullptr);
}

}  // namespace narrowcast::os
