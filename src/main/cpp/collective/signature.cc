#include "collective/signature.h"

#include "base/error.h"

namespace narrowcast::collective {
namespace {

constexpr uint8_t kNone = 0xFF;
constexpr uint8_t kExact = 0xFE;

uint32_t hash_in(uint32_t hash, uint64_t value) { return Noise(value, 0).at(hash); }

// A peer's signature may hold anything, so these check before they look a name up.

const char* type_name(uint8_t id) { return id < NCAST_TYPE_COUNT ? name_of(kFormats[id]) : "?"; }

template <size_t kCount>
const char* name_in(const std::array<const char*, kCount>& names, size_t index) {
  return index < kCount ? names[index] : "?";
}

std::string describe_wire(const Signature& call) {
  std::string wire = type_name(call.wire_type);
  if (call.wire_rule == ScaleRule::kNone) return wire;
  constexpr std::array kRules = {"", "", " with OCP's MX scales", " with MX scales"};
  return text(wire, '/', call.wire_block, name_in(kRules, static_cast<size_t>(call.wire_rule)));
}

std::string describe_reduction(const Signature& call) {
  constexpr std::array kRoundings = {
      "", "", ", nearest-away", ", toward-zero", ", stochastic", ", via-float16"};
  constexpr std::array kOverflows = {"", ", saturate", ", non-finite"};
  std::string words = call.op <= Operator::kLogicalXor ? name_of(call.op) : "?";
  words += call.accumulator == kExact ? ", exact" : text(" in ", type_name(call.accumulator));
  if (call.output_type != call.input_type) words += text(", to ", type_name(call.output_type));
  if (call.wire_type != kNone) words += ", wire " + describe_wire(call);
  return text(words, name_in(kRoundings, call.cast & 15), name_in(kOverflows, call.cast >> 4));
}

void add_reduction(Signature& signature, const Request& request) {
  const ReduceRequest& reduction = request.reduction;
  const CastRequest& cast = reduction.cast;
  signature.op = reduction.op;
  signature.accumulator =
      !request.wire && adds_exactly(*request.input_format, *request.output_format, reduction)
          ? kExact
          : check_reduction(*request.input_format, reduction, request.device).id;
  const Rounding rounding =
      cast.rounding == Rounding::kDefault ? Rounding::kNearestEven : cast.rounding;
  signature.cast =
      static_cast<uint8_t>(static_cast<int>(rounding) | static_cast<int>(cast.overflow) << 4);
  if (rounding == Rounding::kStochastic) {
    signature.details = hash_in(hash_in(0, cast.seed), cast.first_index);
  }
  if (request.wire) {
    signature.wire_type = request.wire->code.id;
    signature.wire_rule = request.wire->rule;
    if (request.wire->is_scaled()) {
      signature.wire_block = static_cast<uint32_t>(request.wire->block.columns);
    }
  }
}

}  // namespace

Signature Signature::of(const Request& request, int rank_count) {
  Signature signature{};
  signature.count = request.count;
  signature.root = static_cast<uint16_t>(request.root);
  signature.collective = request.collective;
  signature.input_type = request.input_format->id;
  signature.output_type = request.output_format->id;
  signature.wire_type = kNone;
  signature.is_on_gpu = request.device == NCAST_CPU ? 0 : 1;
  for (int rank = 0; request.counts != nullptr && rank < rank_count; ++rank) {
    signature.details = hash_in(signature.details, request.counts[rank]) | 1;
  }
  if (is_reduction(request.collective)) add_reduction(signature, request);
  return signature;
}

Signature Signature::of(const Transfer& transfer, int rank) {
  Signature signature{};
  signature.count = transfer.count;
  signature.root = static_cast<uint16_t>(transfer.is_send ? transfer.peer : rank);
  signature.collective = Collective::kTransfer;
  signature.input_type = transfer.format->id;
  signature.is_on_gpu = transfer.device == NCAST_CPU ? 0 : 1;
  return signature;
}

std::string Signature::describe(int rank) const {
  const std::string data =
      text(count, ' ', type_name(input_type), is_on_gpu != 0 ? " on a GPU" : "");
  if (collective == Collective::kTransfer) {
    return (root == rank ? "receive of " : "send of ") + data;
  }
  std::string words = text(name_of(collective), " #", number);
  if (collective != Collective::kBarrier) words += " of " + data;
  if (collective == Collective::kAllGather && details != 0) words += " in uneven shares";
  if (has_root(collective)) words += text(" with root ", root);
  if (is_reduction(collective)) words += " (" + describe_reduction(*this) + ")";
  return words;
}

std::string describe_disagreement(int rank, const Signature& call, int peer,
                                  const Signature& peer_call,
                                  const std::vector<std::string>& algorithms) {
  std::string mine = call.describe(rank);
  std::string theirs = peer_call.describe(peer);
  if (mine == theirs && call.details != peer_call.details) {
    theirs += is_reduction(call.collective) ? " with another seed" : " of other sizes";
  } else if (mine == theirs) {
    const auto by = [&](size_t index) {
      return " by " + (index < algorithms.size() ? algorithms[index] : "an unknown algorithm");
    };
    mine += by(call.algorithm);
    theirs += by(peer_call.algorithm);
  }
  return text("the ranks disagree: rank ", rank, " called ", mine, ", but rank ", peer, " called ",
              theirs, ". Every rank must make the same calls in the same order");
}

}  // namespace narrowcast::collective
