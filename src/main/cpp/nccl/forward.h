#pragma once

#include "nccl/group.h"
#include "nccl/real.h"

/// The body of an exported function that only real NCCL can serve.
#define NARROWCAST_FORWARD(function, ...) \
  guard(__func__, [&] { NARROWCAST_CALL_REAL(function, __VA_ARGS__); })

/// The same for one with a parameter `comm`, for which `real_comm` stands among the arguments.
#define NARROWCAST_FORWARD_ON_COMM(function, ...)   \
  guard(__func__, comm, [&](const auto& found) {    \
    ncclComm_t real_comm = found->fallback().get(); \
    Group::of_this_thread().extend_to_real_nccl();  \
    NARROWCAST_CALL_REAL(function, __VA_ARGS__);    \
  })
