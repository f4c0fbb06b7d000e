// How NCCL's communicators begin and end, and what can be asked of them.

#include <cstring>
#include <functional>
#include <set>
#include <vector>

#include "base/environment.h"
#include "nccl/group.h"
#include "nccl/handles.h"
#include "nccl/init.h"
#include "nccl/unique_id.h"

using namespace narrowcast;
using namespace narrowcast::nccl;

namespace {

ncclComm_t& cleared(ncclComm_t* place) {
  return required(place, "the place for the communicator") = nullptr;
}

/// Returns a new communicator's core, or null on a rank that is in none.
using OpenCore = std::function<Core(Cancellation&)>;

/// Opens a communicator now, at the group's end or in the background. `place` gets its handle
/// first, so that it can be aborted. As in NCCL, a parent decides whether the call blocks.
ncclResult_t open(ncclComm_t& place, ncclComm_t parent, const Setup& setup, OpenCore open_core) {
  const auto slot = std::make_shared<Slot>();
  const std::shared_ptr<Slot> owner = parent != nullptr ? find_slot(parent) : slot;
  const bool is_blocking =
      (parent != nullptr ? owner->comm()->setup() : setup).config.is_blocking();
  const auto run = [slot, setup, open_core = std::move(open_core)] {
    if (Core core = open_core(slot->cancellation())) {
      slot->fill(std::make_shared<Comm>(std::move(core), setup, slot->cancellation()));
    } else {
      unregister_slot(slot->handle());
    }
  };
  register_slot(slot);
  place = slot->handle();
  try {
    return Group::of_this_thread().add({owner, run, is_blocking, slot});
  } catch (...) {
    place = nullptr;
    throw;
  }
}

ncclResult_t open_at(ncclComm_t& place, const ncclUniqueId& id, int rank, int size,
                     const Setup& setup) {
  if (rank < 0 || rank >= size) {
    fail(NCAST_INVALID_ARGUMENT, "there is no rank ", rank, " in a communicator of ", size);
  }
  return open(place, nullptr, setup,
              [=](Cancellation& cancellation) { return join(id, rank, size, cancellation); });
}

ncclResult_t init_rank(ncclComm_t& place, int size, const ncclUniqueId& id, int rank,
                       const ncclConfig_t* config) {
  return open_at(place, id, rank, size, read_setup(driver::current_device(), config));
}

/// With no GPU at all, the ranks use host memory.
std::vector<int> read_devices(int size, const int* given) {
  if (size < 1) fail(NCAST_INVALID_ARGUMENT, "a communicator cannot have ", size, " ranks");
  std::vector<int> devices(size, NCAST_CPU);
  const int present = driver::device_count();
  for (int rank = 0; rank < size && present > 0; ++rank) {
    devices[rank] = given == nullptr ? rank : given[rank];
    if (devices[rank] < 0 || devices[rank] >= present) {
      fail(NCAST_INVALID_ARGUMENT, "rank ", rank, " is to use device ", devices[rank],
           ", but the devices are 0 to ", present - 1);
    }
  }
  return devices;
}

Setup inherited(const Comm& parent, const ncclConfig_t* config) {
  Setup setup = parent.setup();
  if (config != nullptr) setup.config = Config(config);
  return setup;
}

std::vector<int32_t> read_excluded(const int* given, int count, const Comm& parent) {
  if (given == nullptr || count < 1) fail(NCAST_INVALID_ARGUMENT, "no rank is excluded");
  const std::set<int32_t> excluded(given, given + count);
  for (const int rank : excluded) {
    if (rank < 0 || rank >= parent.size()) {
      fail(NCAST_INVALID_ARGUMENT, "rank ", rank, " is excluded, but the ranks are 0 to ",
           parent.size() - 1);
    }
    if (rank == parent.rank()) {
      fail(NCAST_INVALID_ARGUMENT, "rank ", rank, " is excluded, and so must not call");
    }
  }
  return {excluded.begin(), excluded.end()};
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return guard(__func__, [&] {
    ncclUniqueId& place = required(id, "the place for the id");
    const auto address = environment_text("NCCL_COMM_ID");
    place = address ? unique_id_at(*address) : create_unique_id();
  });
}

ncclResult_t ncclCommGetUniqueId(ncclComm_t comm, ncclUniqueId* id) {
  return guard(__func__, comm, [&](const auto&) {
    ncclUniqueId& place = required(id, "the place for the id");
    place = create_unique_id();
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  return guard(__func__, [&] { return init_rank(cleared(comm), size, id, rank, nullptr); });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return guard(__func__, [&] { return init_rank(cleared(comm), size, id, rank, config); });
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* comm, int size, int rank, int id_count,
                                      ncclUniqueId* ids, ncclConfig_t* config) {
  return guard(__func__, [&] {
    ncclComm_t& place = cleared(comm);
    if (id_count < 1) fail(NCAST_INVALID_ARGUMENT, "there are ", id_count, " unique ids");
    const ncclUniqueId& first = required(ids, "the array of unique ids");
    for (const ncclUniqueId* spare = ids + 1; spare < ids + id_count; ++spare) {
      if (std::memcmp(spare, &first, sizeof first) != 0) retire_unique_id(*spare);
    }
    return init_rank(place, size, first, rank, config);
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int size, const int* devices) {
  return guard(__func__, [&] {
    cleared(comms);
    const std::vector<int> chosen = read_devices(size, devices);
    Setup setup = read_setup(NCAST_CPU, nullptr);
    const ncclUniqueId id = create_unique_id();
    Group& group = Group::of_this_thread();
    group.start();
    for (int rank = 0; rank < size; ++rank) {
      setup.device = chosen[rank];
      open_at(comms[rank], id, rank, size, setup);
    }
    return group.end();
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                           ncclConfig_t* config) {
  return guard(__func__, comm, [&](const std::shared_ptr<Comm>& parent) {
    ncclComm_t& place = cleared(part);
    if (color < NCCL_SPLIT_NOCOLOR) {
      fail(NCAST_INVALID_ARGUMENT, "the color is ", color, ", not NCCL_SPLIT_NOCOLOR, 0 or more");
    }
    ncclComm_t unwanted = nullptr;
    return open(
        color == NCCL_SPLIT_NOCOLOR ? unwanted : place, comm, inherited(*parent, config),
        [=](Cancellation& cancellation) { return parent->split(color, key, cancellation); });
  });
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excluded, int excluded_count, ncclComm_t* shrunk,
                            ncclConfig_t* config, int flags) {
  return guard(__func__, comm, [&](const std::shared_ptr<Comm>& parent) {
    ncclComm_t& place = cleared(shrunk);
    const std::vector<int32_t> ranks = read_excluded(excluded, excluded_count, *parent);
    return open(place, comm, inherited(*parent, config), [=](Cancellation& cancellation) {
      return parent->shrink(ranks, (flags & NCCL_SHRINK_ABORT) != 0, cancellation);
    });
  });
}

ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId* id, int rank,
                          ncclComm_t* grown, ncclConfig_t* config) {
  if (comm == nullptr) {
    return guard(__func__, [&] {
      ncclComm_t& place = cleared(grown);
      return init_rank(place, size, required(id, "a new rank's unique id"), rank, config);
    });
  }
  return guard(__func__, comm, [&](const std::shared_ptr<Comm>& parent) {
    ncclComm_t& place = cleared(grown);
    if (size <= parent->size()) {
      fail(NCAST_INVALID_ARGUMENT, "a communicator of ", parent->size(), " cannot grow to ", size);
    }
    if (rank != -1) {
      fail(NCAST_INVALID_ARGUMENT, "a rank that is there already must give -1, not ", rank);
    }
    const auto given = id != nullptr ? std::optional(*id) : std::nullopt;
    return open(place, comm, inherited(*parent, config), [=](Cancellation& cancellation) {
      return join(parent->share(given), parent->rank(), size, cancellation);
    });
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  return guard(__func__, comm, [&](const std::shared_ptr<Comm>& found) {
    return Group::of_this_thread().add(
        {find_slot(comm), [found] { found->finalize(); }, found->setup().config.is_blocking()});
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  return guard(__func__, [&] {
    const std::shared_ptr<Slot> slot = find_slot(comm);
    const auto destroy = [slot] {
      // Unregistered last, so that another thread can abort a wait that does not end.
      if (!slot->has_failed()) slot->comm()->finalize();
      if (!unregister_slot(slot->handle())) return;
      if (const auto removed = slot->take()) removed->destroy();
    };
    return Group::of_this_thread().add({slot, destroy});
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  // Code that cleans up after a failure may come here twice, or with a handle that never opened.
  return guard(__func__, [&] {
    const std::shared_ptr<Slot> slot = unregister_slot(comm);
    if (!slot) return;
    slot->cancellation().cancel();
    if (const auto open = slot->comm_if_open()) open->stop();
    // Freeing waits for the whole GPU, so a group stops all its communicators before it frees any.
    const auto free = [slot] {
      if (const auto removed = slot->take()) removed->abort();
    };
    Group::of_this_thread().add({slot, free});
  });
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags) {
  if (comm == nullptr) return ncclSuccess;
  return guard(__func__, [&] {
    if (flags != 0) fail(NCAST_INVALID_ARGUMENT, "the flags are ", flags, ", but must be 0");
    const std::shared_ptr<Slot> slot = find_slot(comm);
    const std::shared_ptr<Comm> open = slot->comm_if_open();
    open ? open->revoke() : slot->cancellation().cancel();
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return guard(__func__, [&] {
    const std::shared_ptr<Slot> slot = find_slot(comm);
    ncclResult_t& place = required(error, "the place for the error");
    place = guard("ncclCommGetAsyncError", [&] {
      const std::shared_ptr<Comm> settled = slot->comm_if_settled();
      if (!settled) return ncclInProgress;
      settled->check_health();
      return ncclSuccess;
    });
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* size) {
  return guard(__func__, comm, [&](const auto& found) {
    required(size, "the place for the count") = found->size();
  });
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return guard(__func__, comm, [&](const auto& found) {
    required(device, "the place for the device") = found->device();
  });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return guard(__func__, comm, [&](const auto& found) {
    required(rank, "the place for the rank") = found->rank();
  });
}
