#pragma once

#include <memory>

#include "narrowcast.h"
#include "nccl/errors.h"

/// The core's communicator, and the small exchanges by which the shim's ranks set themselves up.
namespace narrowcast::nccl {

struct CloseCore {
  void operator()(ncast_comm* core) const { ncast_comm_close(core); }
};
using Core = std::unique_ptr<ncast_comm, CloseCore>;

inline ncast_comm_state state_of(const ncast_comm* core) {
  ncast_comm_state state{};
  state.size = sizeof state;
  check(ncast_comm_query(core, &state));
  return state;
}

/// Gives every rank the plain value that `root` has.
template <class Value>
void broadcast(ncast_comm* core, Value& value, int root = 0) {
  const ncast_buffer bytes{&value, sizeof value, NCAST_UINT8, NCAST_CPU};
  ncast_request request{};
  request.size = sizeof request;
  request.collective = NCAST_BROADCAST;
  request.root = root;
  request.input = request.output = &bytes;
  check(ncast_comm_run(core, &request));
}

inline int32_t largest_of_all(ncast_comm* core, int32_t value) {
  const ncast_buffer buffer{&value, 1, NCAST_INT32, NCAST_CPU};
  ncast_reduce_options maximum{};
  maximum.size = sizeof maximum;
  maximum.op = NCAST_MAX;
  ncast_request request{};
  request.size = sizeof request;
  request.collective = NCAST_ALL_REDUCE;
  request.input = request.output = &buffer;
  request.reduction = &maximum;
  check(ncast_comm_run(core, &request));
  return value;
}

}  // namespace narrowcast::nccl
