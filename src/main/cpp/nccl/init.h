#pragma once

#include <memory>

#include "nccl/comm.h"

/// The ways in which a communicator begins. Each returns once all its ranks have called it.
namespace narrowcast::nccl {

/// Reads the environment, and loads real NCCL if that names one.
Setup read_setup(int device, const ncclConfig_t* config);

std::shared_ptr<Comm> open_at(const ncclUniqueId& id, int rank, int size, Setup setup);

/// Completes one that the core opened.
std::shared_ptr<Comm> open_around(Core core, Setup setup);

/// Completes one that real NCCL opened, and takes ownership of it.
std::shared_ptr<Comm> open_around(ncclComm_t real, Setup setup);

}  // namespace narrowcast::nccl
