#include "nccl/init.h"

#include <limits>

#include "base/environment.h"
#include "nccl/real.h"
#include "nccl/unique_id.h"

namespace narrowcast::nccl {

Setup read_setup(int device, const ncclConfig_t* config) {
  if (real::is_named()) real::library();
  return {device, Settings::from_environment(), Config(config)};
}

Core join(const ncclUniqueId& id, int rank, int size, Cancellation& cancellation) {
  const Meeting meeting = meeting_of(id);
  const ncast_caller caller = cancellation.caller();
  ncast_comm_options options{};
  options.size = sizeof options;
  options.rendezvous = meeting.rendezvous.c_str();
  options.world = meeting.world;
  options.rank_zero_listens = meeting.rank_zero_listens ? 1 : 0;
  options.rank = rank;
  options.rank_count = size;
  options.caller = &caller;
  // NCCL waits for ever, and its callers have timeouts of their own.
  if (!environment_text("NARROWCAST_TIMEOUT")) {
    options.timeout_seconds = std::numeric_limits<double>::infinity();
  }
  ncast_comm* core = nullptr;
  const ncast_status status = ncast_comm_open(&options, &core);
  retire_unique_id(id);
  check(status);
  return Core(core);
}

}  // namespace narrowcast::nccl
