#include "cuda/collective/topology.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "cuda/collective/window.h"

namespace narrowcast::cuda {
namespace {

Seat seat_at(const collective::DeviceSettings& settings) {
  static const transport::Nonce process = transport::random_nonce();
  const cudaDeviceProp& properties = info_of(settings.device).properties;
  // Every GPU has the threads and the registers, but not the shared memory that packets need.
  constexpr size_t kSharedBytesEach = kPacketRoundBytes + (8 << 10);
  const auto per_sm = std::min<size_t>(properties.sharedMemPerMultiprocessor / kSharedBytesEach,
                                       kCollectiveBlocksPerSm);
  Seat seat{};
  std::memcpy(seat.process.data(), process.data(), sizeof seat.process);
  std::memcpy(seat.gpu.data(), &properties.uuid, sizeof seat.gpu);
  seat.device = settings.device;
  seat.resident_blocks = properties.multiProcessorCount * static_cast<int>(per_sm);
  seat.neighbours = settings.neighbours;
  seat.wants_nccl = settings.wants_nccl;
  return seat;
}

}  // namespace

Topology Topology::gather(collective::Communicator& communicator,
                          const collective::DeviceSettings& settings) {
  Seat mine{};
  on_every_rank(communicator, settings.caller, [&] { mine = seat_at(settings); });
  for (int peer = 0; peer < communicator.size(); ++peer) {
    mine.wants_nccl |= peer != communicator.rank() && !communicator.mesh().peer(peer).shares_memory;
  }
  return {communicator.all_gather(mine, settings.caller), communicator.rank()};
}

bool Topology::is_one_process() const {
  return std::all_of(seats.begin(), seats.end(),
                     [&](const Seat& seat) { return seat.process == seats[0].process; });
}

bool Topology::is_one_gpu() const {
  return std::all_of(seats.begin(), seats.end(),
                     [&](const Seat& seat) { return seat.gpu == seats[0].gpu; });
}

bool Topology::wants_nccl() const {
  return size() > kMostPeers ||
         std::any_of(seats.begin(), seats.end(), [](const Seat& seat) { return seat.wants_nccl; });
}

WorkQueue::Company Topology::company() const {
  auto company = WorkQueue::Company::kNone;
  for (int peer = 0; peer < size(); ++peer) {
    if (peer == rank || !is_in_this_process(peer)) continue;
    if (seats[peer].gpu == seats[rank].gpu) return WorkQueue::Company::kSameGpu;
    company = WorkQueue::Company::kOtherGpus;
  }
  return company;
}

int Topology::blocks_for_each() const {
  int blocks = kMostBlocks;
  for (const Seat& seat : seats) {
    const auto sharers = std::count_if(seats.begin(), seats.end(),
                                       [&](const Seat& other) { return other.gpu == seat.gpu; });
    const auto threads = std::count_if(seats.begin(), seats.end(), [&](const Seat& other) {
      return other.gpu == seat.gpu && other.process == seat.process;
    });
    // Threads may be parts of a split, whose kernels all wait at the same time.
    const int crowd = threads > 1 ? std::min(seat.neighbours, kMostPeers) : 1;
    blocks = std::min(blocks, seat.resident_blocks / std::max(static_cast<int>(sharers), crowd));
  }
  return blocks;
}

void on_every_rank(collective::Communicator& communicator, const ncast_caller& caller,
                   const std::function<void()>& attempt) {
  struct Outcome {
    ncast_status status;
    char message[508];
  } mine{};
  try {
    attempt();
  } catch (const Error& error) {
    mine.status = error.status();
    std::snprintf(mine.message, sizeof mine.message, "%s", error.what());
  }
  const std::vector<Outcome> all = communicator.all_gather(mine, caller);
  for (size_t rank = 0; rank < all.size(); ++rank) {
    const Outcome& outcome = all[rank];
    if (outcome.status == NCAST_OK) continue;
    fail(outcome.status, "on rank ", rank, ", ",
         std::string(outcome.message, strnlen(outcome.message, sizeof outcome.message)));
  }
}

}  // namespace narrowcast::cuda
