#include "collective/algorithms.h"

#include <set>

#include "collective/movement.h"
#include "collective/reductions.h"
#include "collective/wire_reducer.h"

namespace narrowcast::collective {
namespace {

constexpr const char* kAllPairs = "allpairs";
constexpr const char* kScatterThenGather = "rsag";
constexpr const char* kChain = "chain";

}  // namespace

AlgorithmTable::AlgorithmTable() {
  using C = Collective;
  for (const C collective : {C::kAllReduce, C::kReduce, C::kReduceScatter}) {
    add({kAllPairs, collective, false, reduce_all_pairs, check_wire_fits});
  }
  for (const C collective : {C::kAllReduce, C::kReduce}) {
    add({kScatterThenGather, collective, false, reduce_scatter_then_gather, check_wire_fits});
  }
  for (const C collective : {C::kAllGather, C::kBroadcast, C::kGather, C::kScatter, C::kAllToAll}) {
    add({kAllPairs, collective, false, move_all_pairs});
  }
  add({kChain, C::kBroadcast, false, broadcast_along_chain});
  add({kAllPairs, C::kBarrier, false, &Call::greet});
  built_in_count_ = size();
}

void AlgorithmTable::add(Algorithm algorithm) {
  for (Algorithm& other : algorithms_) {
    if (other.name == algorithm.name && other.collective == algorithm.collective &&
        other.is_for_gpu == algorithm.is_for_gpu) {
      if (other.is_inherited) {
        // The name stays where it is, since callers may hold its text.
        other.users_run = std::move(algorithm.users_run);
        other.is_inherited = false;
        return;
      }
      fail(NCAST_INVALID_ARGUMENT, name_of(other.collective), " already has an algorithm \"",
           other.name, "\"");
    }
  }
  algorithms_.push_back(std::move(algorithm));
}

void AlgorithmTable::inherit_from(const AlgorithmTable& parent) {
  for (const Algorithm& algorithm : parent.algorithms_) {
    if (algorithm.is_users()) algorithms_.emplace_back(algorithm).is_inherited = true;
  }
}

int AlgorithmTable::find(std::string_view name, const Request& request) const {
  int index = 0;
  for (const Algorithm& algorithm : algorithms_) {
    if (algorithm.collective == request.collective &&
        algorithm.is_for_gpu == (request.device != NCAST_CPU) && algorithm.name == name) {
      return index;
    }
    ++index;
  }
  return -1;
}

void AlgorithmTable::require_known(const std::string& name) const {
  std::set<std::string> names;
  for (const Algorithm& algorithm : algorithms_) {
    if (algorithm.name == name) return;
    names.insert(algorithm.name);
  }
  std::string choices;
  for (const std::string& known : names) choices += (choices.empty() ? "" : ", ") + known;
  fail(NCAST_INVALID_ARGUMENT, "there is no algorithm \"", name, "\"; the choices are ", choices);
}

const char* choose_host_algorithm(const Request& request, const transport::Layout& layout) {
  // One step wins until the extra bytes that it moves cost more than a second step would.
  // Between two ranks it moves none, and a step over TCP is dear.
  const int64_t affordable = int64_t{layout.has_tcp && layout.size == 2 ? 256 : 64} << 10;
  const bool is_small =
      request.input_format->bytes_for(request.count) * (layout.size - 1) <= affordable;
  switch (request.collective) {
    case Collective::kAllReduce:
    case Collective::kReduce:
      return is_small ? kAllPairs : kScatterThenGather;
    case Collective::kBroadcast: {
      // A chain pays once its pieces outnumber its links.
      const int64_t bytes = request.input_format->bytes_for(request.count);
      return layout.size > 2 && bytes > layout.size * piece_bytes(layout) ? kChain : kAllPairs;
    }
    default:
      return kAllPairs;
  }
}

}  // namespace narrowcast::collective
