#include "exec/cuda/gpu_topology.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "exec/cuda/window.h"

namespace narrowcast::cuda {
namespace {

GpuInfo info_at(const collective::DeviceSettings& settings) {
  static const os::Nonce process = os::random_nonce();
  const cudaDeviceProp& properties = info_of(settings.device).properties;
  // Every GPU has the threads and the registers, but not the shared memory that packets need.
  constexpr size_t kSharedBytesEach = kPacketRoundBytes + (8 << 10);
  const auto per_sm = std::min<size_t>(properties.sharedMemPerMultiprocessor / kSharedBytesEach,
                                       kCollectiveBlocksPerSm);
  GpuInfo info{};
  std::memcpy(info.process.data(), process.data(), sizeof info.process);
  std::memcpy(info.gpu.data(), &properties.uuid, sizeof info.gpu);
  info.device = settings.device;
  info.resident_blocks = properties.multiProcessorCount * static_cast<int>(per_sm);
  info.neighbours = settings.neighbours;
  info.wants_nccl = settings.wants_nccl;
  return info;
}

}  // namespace

GpuTopology GpuTopology::gather(collective::Ranks& communicator,
                                const collective::DeviceSettings& settings) {
  GpuInfo mine{};
  on_every_rank(communicator, settings.caller, [&] { mine = info_at(settings); });
  mine.wants_nccl |= communicator.topology().has_tcp();
  return {communicator.all_gather(mine, settings.caller), communicator.rank()};
}

bool GpuTopology::is_one_process() const {
  return std::all_of(gpus.begin(), gpus.end(),
                     [&](const GpuInfo& info) { return info.process == gpus[0].process; });
}

bool GpuTopology::is_one_gpu() const {
  return std::all_of(gpus.begin(), gpus.end(),
                     [&](const GpuInfo& info) { return info.gpu == gpus[0].gpu; });
}

bool GpuTopology::wants_nccl() const {
  return size() > kMostPeers ||
         std::any_of(gpus.begin(), gpus.end(), [](const GpuInfo& info) { return info.wants_nccl; });
}

WorkQueue::LocalPeers GpuTopology::local_peers() const {
  auto local_peers = WorkQueue::LocalPeers::kNone;
  for (int peer = 0; peer < size(); ++peer) {
    if (peer == rank || !is_in_this_process(peer)) continue;
    if (gpus[peer].gpu == gpus[rank].gpu) return WorkQueue::LocalPeers::kSameGpu;
    local_peers = WorkQueue::LocalPeers::kOtherGpus;
  }
  return local_peers;
}

int GpuTopology::blocks_for_each() const {
  int blocks = kMostBlocks;
  for (const GpuInfo& info : gpus) {
    const auto sharers = std::count_if(gpus.begin(), gpus.end(),
                                       [&](const GpuInfo& other) { return other.gpu == info.gpu; });
    const auto threads = std::count_if(gpus.begin(), gpus.end(), [&](const GpuInfo& other) {
      return other.gpu == info.gpu && other.process == info.process;
    });
    // Threads may be parts of a split, whose kernels all wait at the same time.
    const int crowd = threads > 1 ? std::min(info.neighbours, kMostPeers) : 1;
    blocks = std::min(blocks, info.resident_blocks / std::max(static_cast<int>(sharers), crowd));
  }
  return blocks;
}

void on_every_rank(collective::Ranks& communicator, const ncast_caller& caller,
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
