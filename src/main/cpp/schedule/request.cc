#include "schedule/request.h"

#include <array>

namespace narrowcast::collective {

const char* name_of(Collective collective) {
  constexpr std::array kNames = {"barrier",   "allReduce", "reduce",  "reduceScatter", "allGather",
                                 "broadcast", "gather",    "scatter", "allToAll",      "send"};
  const auto index = static_cast<size_t>(collective);
  return index < kNames.size() ? kNames[index] : "an unknown call";
}

std::vector<Transfer> transfers_of(const Request& request, int rank, int size) {
  std::vector<Transfer> transfers;
  for (const bool is_send : {true, false}) {
    const int64_t* counts = is_send ? request.counts : request.output_counts;
    auto* data =
        static_cast<std::byte*>(is_send ? const_cast<void*>(request.input) : request.output);
    for (int peer = 0; peer < size; ++peer) {
      transfers.push_back(
          {is_send, peer, data, counts[peer], request.input_format, request.device});
      data += request.input_format->bytes_for(counts[peer]);
    }
    std::rotate(transfers.end() - size, transfers.end() - size + rank, transfers.end());
  }
  return transfers;
}

}  // namespace narrowcast::collective
