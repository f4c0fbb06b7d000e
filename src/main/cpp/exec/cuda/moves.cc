#include "exec/cuda/moves.h"

#include "schedule/routes.h"

namespace narrowcast::cuda {

using namespace collective;

Moves plan_moves(const Call& call) {
  const Routes routes(call.request, call.rank, call.size);
  Moves moves(call.size, routes.longest().count());
  for (int peer = 0; peer < call.size; ++peer) {
    const Range to = routes.to(peer);
    const Range from = routes.from(peer);
    moves.to[peer] = {bytes_at(call.request.input, to.begin), to.count()};
    moves.from[peer] = {bytes_at(call.request.output, from.begin), from.count()};
  }
  return moves;
}

}  // namespace narrowcast::cuda
