#include "nccl/transfers.h"

#include <algorithm>
#include <list>
#include <optional>
#include <set>

#include "nccl/errors.h"
#include "nccl/scratch.h"

namespace narrowcast::nccl {
namespace {

ncast_buffer as_bytes(const ncast_buffer& buffer) {
  return {buffer.data, kFormats[buffer.type].bytes_for(buffer.count), NCAST_UINT8, buffer.device};
}

bool overlap(const ncast_buffer& a, const ncast_buffer& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a_begin < b_begin + as_bytes(b).count && b_begin < a_begin + as_bytes(a).count;
}

/// Whether a receive would write what a send reads, or what an earlier receive writes.
bool must_land_aside(const ncast_transfer& receive, const std::vector<ncast_transfer>& all) {
  return std::any_of(all.begin(), all.end(), [&](const ncast_transfer& other) {
    return (other.direction == NCAST_SEND || &other < &receive) &&
           overlap(other.buffer, receive.buffer);
  });
}

/// A receive that lands in scratch, and is copied to its place once the group is done.
struct Detour {
  Detour(const ncast_buffer& buffer, cudaStream_t stream)
      : place(as_bytes(buffer)), scratch(place.count, NCAST_UINT8, place.device, stream) {}

  ncast_buffer place;
  Scratch scratch;
};

void exchange(ncast_comm* core, const std::vector<ncast_transfer>& given, cudaStream_t stream) {
  std::vector<ncast_transfer> disjoint = given;
  std::list<Detour> detours;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].direction == NCAST_SEND || !must_land_aside(given[i], given)) continue;
    disjoint[i].buffer.data = detours.emplace_back(given[i].buffer, stream).scratch.buffer().data;
  }
  check(ncast_comm_exchange(core, disjoint.data(), static_cast<int32_t>(disjoint.size()), stream,
                            nullptr));
  for (const Detour& detour : detours) {
    check(ncast_copy(&detour.scratch.buffer(), &detour.place, stream));
  }
}

}  // namespace

void run_transfers(ncast_comm* core, const std::vector<Call>& calls, int device) {
  std::vector<ncast_transfer> transfers;
  std::set<cudaStream_t> streams;
  for (const Call& call : calls) {
    if (call.is_for_real_nccl || !call.is_transfer() || call.device != device) continue;
    transfers.push_back({call.operation == Operation::kSend ? call.from : call.to,
                         call.traits().code, call.root_or_peer});
    streams.insert(call.stream);
  }
  if (transfers.empty()) return;

  // One stream does the work, between all that was queued on the others and all that will be.
  cudaStream_t worker = streams.extract(streams.begin()).value();
  std::optional<driver::Event> link;
  if (device != NCAST_CPU && !streams.empty()) link.emplace();
  const auto order = [&](cudaStream_t earlier, cudaStream_t later) {
    if (!link) return;
    link->record(earlier);
    link->make_wait(later);
  };
  for (cudaStream_t other : streams) order(other, worker);
  exchange(core, transfers, worker);
  for (cudaStream_t other : streams) order(worker, other);
}

}  // namespace narrowcast::nccl
