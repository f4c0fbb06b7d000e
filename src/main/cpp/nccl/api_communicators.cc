// How NCCL's communicators begin and end, and what can be asked of them.

#include <algorithm>
#include <vector>

#include "nccl/group.h"
#include "nccl/handles.h"
#include "nccl/init.h"
#include "nccl/real.h"
#include "nccl/unique_id.h"

using namespace narrowcast;
using namespace narrowcast::nccl;

namespace {

ncclComm_t& cleared(ncclComm_t* place) {
  return required(place, "the place for the communicator") = nullptr;
}

/// Opens a communicator now or at the group's end, and returns its handle either way.
template <class Open>
ncclComm_t open_in_group(ncclComm_t parent, Open open) {
  ncclComm_t handle = new_handle();
  Group::of_this_thread().add(parent != nullptr ? parent : handle, [handle, open]() mutable {
    if (std::shared_ptr<Comm> comm = open()) register_comm(handle, std::move(comm));
  });
  return handle;
}

ncclComm_t init_rank(int size, const ncclUniqueId& id, int rank, int device,
                     const ncclConfig_t* config) {
  if (rank < 0 || rank >= size) {
    fail(NCAST_INVALID_ARGUMENT, "there is no rank ", rank, " in a communicator of ", size);
  }
  const Setup setup = read_setup(device, config);
  return open_in_group(nullptr, [=] { return open_at(id, rank, size, setup); });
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

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return guard(__func__, [&] {
    ncclUniqueId& place = required(id, "the place for the id");
    place = create_unique_id();
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  return guard(__func__, [&] {
    ncclComm_t& place = cleared(comm);
    place = init_rank(size, id, rank, driver::current_device(), nullptr);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return guard(__func__, [&] {
    ncclComm_t& place = cleared(comm);
    place = init_rank(size, id, rank, driver::current_device(), config);
  });
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t* comm, int size, int rank, int id_count,
                                      ncclUniqueId* ids, ncclConfig_t* config) {
  return guard(__func__, [&] {
    ncclComm_t& place = cleared(comm);
    if (id_count < 1) fail(NCAST_INVALID_ARGUMENT, "there are ", id_count, " unique ids");
    const ncclUniqueId& first = required(ids, "the array of unique ids");
    place = init_rank(size, first, rank, driver::current_device(), config);
    std::for_each(ids + 1, ids + id_count, stop_listening);
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int size, const int* devices) {
  return guard(__func__, [&] {
    cleared(comms);
    const std::vector<int> chosen = read_devices(size, devices);
    const Setup common = read_setup(NCAST_CPU, nullptr);
    const ncclUniqueId id = create_unique_id();
    Group& group = Group::of_this_thread();
    group.start();
    for (int rank = 0; rank < size; ++rank) {
      const Setup setup{chosen[rank], common.settings, {}};
      comms[rank] = open_in_group(nullptr, [=] { return open_at(id, rank, size, setup); });
    }
    group.end();
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                           ncclConfig_t* config) {
  return guard(__func__, comm, [&](const auto& parent) {
    ncclComm_t& place = cleared(part);
    if (color < NCCL_SPLIT_NOCOLOR) {
      fail(NCAST_INVALID_ARGUMENT, "the color is ", color, ", not NCCL_SPLIT_NOCOLOR, 0 or more");
    }
    const Setup setup = inherited(*parent, config);
    ncclComm_t handle = open_in_group(comm, [=] {
      Core core = parent->split(color, key);
      return core ? open_around(std::move(core), setup) : nullptr;
    });
    if (color != NCCL_SPLIT_NOCOLOR) place = handle;
  });
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int* excluded, int excluded_count, ncclComm_t* shrunk,
                            ncclConfig_t* config, int flags) {
  return guard(__func__, comm, [&](const auto& parent) {
    ncclComm_t& place = cleared(shrunk);
    ncclComm_t real_parent = parent->fallback().get();
    if (excluded == nullptr || excluded_count < 1) {
      fail(NCAST_INVALID_ARGUMENT, "no rank is excluded");
    }
    place =
        open_in_group(comm, [=, setup = inherited(*parent, config),
                             ranks = std::vector(excluded, excluded + excluded_count)]() mutable {
          if ((flags & NCCL_SHRINK_ABORT) != 0) parent->revoke();
          ncclComm_t real = nullptr;
          NARROWCAST_CALL_REAL(ncclCommShrink, real_parent, ranks.data(), excluded_count, &real,
                               setup.config.for_real_nccl(), flags);
          return open_around(real, setup);
        });
  });
}

ncclResult_t ncclCommGrow(ncclComm_t comm, int size, const ncclUniqueId* id, int rank,
                          ncclComm_t* grown, ncclConfig_t* config) {
  return guard(__func__, [&] {
    ncclComm_t& place = cleared(grown);
    real::library();
    // A rank that is new has no communicator yet.
    const std::shared_ptr<Comm> parent = comm != nullptr ? find_comm(comm) : nullptr;
    Setup setup =
        parent ? inherited(*parent, config) : read_setup(driver::current_device(), config);
    const auto kept_id = id != nullptr ? std::optional(*id) : std::nullopt;
    place = open_in_group(comm, [=]() mutable {
      const driver::DeviceScope scope(setup.device);
      ncclComm_t real = nullptr;
      NARROWCAST_CALL_REAL(ncclCommGrow, parent ? parent->fallback().get() : nullptr, size,
                           kept_id ? &*kept_id : nullptr, rank, &real,
                           setup.config.for_real_nccl());
      return open_around(real, setup);
    });
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  return guard(__func__, comm, [&](const auto& found) {
    Group::of_this_thread().add(comm, [found] { found->finalize(); });
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (comm == nullptr) return ncclSuccess;
  return guard(__func__, comm, [&](const auto&) {
    Group::of_this_thread().add(comm, [comm] {
      // Unregistered last, so that another thread can abort a wait that does not end.
      find_comm(comm)->finalize();
      if (const auto removed = unregister_comm(comm)) removed->destroy();
    });
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  // Code that cleans up after a failure may come here twice, or with a handle that never opened.
  return guard(__func__, [&] {
    const std::shared_ptr<Comm> removed = unregister_comm(comm);
    if (!removed) return;
    removed->stop();
    // Freeing waits for the whole GPU, so a group stops all its communicators before it frees any.
    Group::of_this_thread().add(comm, [removed] { removed->abort(); });
  });
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags) {
  return guard(__func__, comm, [&](const auto& found) {
    if (flags != 0) fail(NCAST_INVALID_ARGUMENT, "the flags are ", flags, ", but must be 0");
    found->revoke();
    if (found->fallback().exists())
      NARROWCAST_CALL_REAL(ncclCommRevoke, found->fallback().get(), flags);
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return guard(__func__, comm, [&](const auto& found) {
    ncclResult_t& place = required(error, "the place for the error");
    place = guard("ncclCommGetAsyncError", comm, [&](const auto&) { found->check_health(); });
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
