#include "cuda/collective/relay.h"

#include "collective/reducer.h"
#include "collective/routes.h"
#include "cuda/collective/shares.h"

namespace narrowcast::cuda {
namespace {

using collective::Call;
using collective::Collective;
using collective::Range;
using collective::Request;

void reduce_plain(const Relay& relay) {
  const Call& call = relay.call;
  const Request& request = call.request;
  const Format& from = *request.input_format;
  const Format& to = *request.output_format;
  const int64_t slot = kStagingBytes / (call.size() + 1) / kAlignment * kAlignment;
  // Shares of whole packs keep the kernels on their fast path.
  const bool scatters = request.collective == Collective::kReduceScatter;
  const Shares shares{call, scatters ? 1 : 16, slot / std::max(from.bytes_for(1), to.bytes_for(1))};
  const Range window = collective::output_window(call);
  const auto input_of = [&](Range piece) {
    return DeviceSpan{bytes_at(request.input, from.bytes_for(piece.begin)),
                      from.bytes_for(piece.count())};
  };
  const auto output_of = [&](Range piece) {
    return DeviceSpan{window.count() == 0
                          ? relay.staging + call.size() * slot
                          : bytes_at(request.output, to.bytes_for(piece.begin - window.begin)),
                      to.bytes_for(piece.count())};
  };
  for (int64_t round = 0; round < shares.longest().piece_count(shares.piece_length); ++round) {
    const Range mine = shares.piece(call.rank(), round);
    Moves offers(call.size(), slot);
    Moves results(call.size(), slot);
    std::vector<const void*> sources(call.size(), input_of(mine).data);
    call.for_each_peer([&](int peer) {
      offers.to[peer] = input_of(shares.piece(peer, round));
      offers.from[peer] = {relay.staging + peer * slot, input_of(mine).bytes};
      sources[peer] = offers.from[peer].data;
      if (shares.gathers_at(peer)) results.to[peer] = output_of(mine);
      if (shares.gathers_at(call.rank())) results.from[peer] = output_of(shares.piece(peer, round));
    });
    relay.move(offers);
    backend_for(request.device)
        .reduce(call.arithmetic.plain, sources.data(), output_of(mine).data, mine.count(),
                {relay.stream, request.reduction.cast.first_index + mine.begin});
    if (!scatters) relay.move(results);
  }
}

}  // namespace

Moves plan_moves(const Call& call) {
  const collective::Routes routes(call);
  const auto on_device = [](const collective::Span& span) {
    return DeviceSpan{bytes_at(span.start, span.bytes.begin), span.bytes.count()};
  };
  Moves moves(call.size(), routes.longest().count());
  for (int peer = 0; peer < call.size(); ++peer) {
    moves.to[peer] = on_device(routes.to(peer));
    moves.from[peer] = on_device(routes.from(peer));
  }
  return moves;
}

void relay_movement(const Relay& relay) {
  const Call& call = relay.call;
  const Moves whole = plan_moves(call);
  const DeviceSpan own = whole.to[call.rank()];
  queue_copy(own.data, whole.from[call.rank()].data, own.bytes, relay.stream);
  if (call.request.collective != Collective::kAllToAll) return relay.move(whole);
  // All ranks cut alike, whether or not they work in place.
  const int64_t slot = kStagingBytes / call.size() / kAlignment * kAlignment;
  const bool is_in_place = call.request.input == call.request.output;
  for (int64_t done = 0; done < whole.longest; done += slot) {
    Moves moves(call.size(), std::min(slot, whole.longest - done));
    call.for_each_peer([&](int peer) {
      std::byte* const source = whole.to[peer].data + done;
      moves.to[peer] = {is_in_place ? relay.staging + peer * slot : source, moves.longest};
      moves.from[peer] = {whole.from[peer].data + done, moves.longest};
      queue_copy(source, moves.to[peer].data, moves.longest, relay.stream);
    });
    relay.move(moves);
  }
}

void relay_reduction(const Relay& relay) {
  if (relay.call.arithmetic.wire) return relay_wire(relay);
  reduce_plain(relay);
}

}  // namespace narrowcast::cuda
