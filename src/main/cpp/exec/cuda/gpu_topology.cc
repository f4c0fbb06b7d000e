#include "exec/cuda/gpu_topology.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "base/environment.h"
#include "exec/cuda/window.h"

namespace narrowcast::cuda {
namespace {

GpuInfo info_at(const collective::DeviceSettings& settings) {
  static const os::Nonce process = os::random_nonce();
  const cudaDeviceProp& properties = info_of(settings.device).properties;
  // Every GPU has the threads and the registers, but not the shared memory that packets need.
  constexpr size_t kSharedBytesEach = kPacketRoundBytes + kLongestPacketTile + (2 << 10);
  const auto per_sm = std::min<size_t>(properties.sharedMemPerMultiprocessor / kSharedBytesEach,
                                       kCollectiveBlocksPerSm);
  GpuInfo info{};
  std::memcpy(info.process.data(), process.data(), sizeof info.process);
  std::memcpy(info.gpu.data(), &properties.uuid, sizeof info.gpu);
  info.device = settings.device;
  info.resident_blocks = properties.multiProcessorCount * static_cast<int>(per_sm);
  info.neighbours = settings.neighbours;
  const std::string level = environment_choice("NCCL_P2P_LEVEL").value_or("");
  info.allows_peer_access =
      environment_text("NCCL_P2P_DISABLE").value_or("0") == "0" && level != "loc" && level != "0";
  return info;
}

int largest_of(const std::vector<std::vector<int>>& hosts) {
  size_t largest = 0;
  for (const std::vector<int>& host : hosts) largest = std::max(largest, host.size());
  return static_cast<int>(largest);
}

}  // namespace

GpuTopology GpuTopology::gather(collective::Ranks& communicator,
                                const collective::DeviceSettings& settings) {
  GpuInfo mine{};
  on_every_rank(communicator, settings.caller, [&] { mine = info_at(settings); });
  const collective::Topology& ranks = communicator.topology();
  const net::Directory& directory = communicator.mesh().directory();
  mine.wants_only_nccl = directory.network().transport == net::Transport::kNccl ||
                         ranks.has_tcp_within_hosts ||
                         (settings.nccl_comm != nullptr && ranks.host_count == 1);
  std::vector<std::vector<int>> hosts(ranks.host_count);
  for (int rank = 0; rank < ranks.size(); ++rank) hosts[directory.hosts()[rank]].push_back(rank);
  return {communicator.all_gather(mine, settings.caller),
          communicator.rank(),
          directory.hosts(),
          hosts,
          {hosts, {ranks.host_count}, {ranks.largest_host}}};
}

bool GpuTopology::is_one_process() const {
  return std::all_of(gpus.begin(), gpus.end(),
                     [&](const GpuInfo& info) { return info.process == gpus[0].process; });
}

bool GpuTopology::is_one_gpu() const {
  return std::all_of(gpus.begin(), gpus.end(),
                     [&](const GpuInfo& info) { return info.gpu == gpus[0].gpu; });
}

bool GpuTopology::allows_peer_access() const {
  return std::all_of(gpus.begin(), gpus.end(),
                     [](const GpuInfo& info) { return info.allows_peer_access; });
}

int GpuTopology::place_in_host(int peer) const {
  const std::vector<int>& ranks = hosts[host_numbers[peer]];
  return static_cast<int>(std::lower_bound(ranks.begin(), ranks.end(), peer) - ranks.begin());
}

std::string GpuTopology::why_no_windows() const {
  if (largest_of(hosts) > kMostPeers) return text("a host has over ", kMostPeers, " ranks");
  if (hosts.size() > 1 && largest_of(hosts) == 1) return "they are on several hosts";
  const bool is_asked = std::any_of(gpus.begin(), gpus.end(),
                                    [](const GpuInfo& info) { return info.wants_only_nccl; });
  return is_asked ? "they ask for it, or share no memory" : "";
}

std::vector<int> GpuTopology::usual_peers() const {
  // Each connection takes time and memory. In a large job, the tree needs only those between ranks
  // that have the same place in their hosts.
  constexpr int kMostToConnectAll = 32;
  std::vector<int> peers;
  for (int peer = 0; peer < size(); ++peer) {
    if (peer != rank &&
        (size() <= kMostToConnectAll || place_in_host(peer) == place_in_host(rank))) {
      peers.push_back(peer);
    }
  }
  return peers;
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
    // Between hosts, NCCL's kernels run beside ours.
    const int resident = info.resident_blocks / (hosts.size() > 1 ? 2 : 1);
    blocks = std::min(blocks, resident / std::max(static_cast<int>(sharers), crowd));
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
