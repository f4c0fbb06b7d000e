#include "exec/signature.h"

#include "base/error.h"

namespace narrowcast::collective {
namespace {

constexpr uint8_t kNone = 0xFF;
constexpr uint8_t kExact = 0xFE;

uint32_t hash_in(uint32_t hash, uint64_t value) { return Noise(value, 0).at(hash); }

uint32_t hash_of_name(const std::string& name) {
  uint32_t hash = 0;
  for (const char letter : name) hash = hash_in(hash, static_cast<uint8_t>(letter));
  return hash >> 16;
}

// A peer's signature may hold anything, so these check before they look a name up.

std::string algorithm_name(const Signature& call, const std::vector<std::string>& names) {
  const bool is_users = call.algorithm == Signature::kUsersAlgorithm;
  // Backwards, since users' algorithms come last.
  for (size_t i = names.size(); i-- > 0;) {
    if (is_users ? hash_of_name(names[i]) == call.details >> 16 : i == call.algorithm) {
      return names[i];
    }
  }
  return "an unknown algorithm";
}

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
  if (call.has(Signature::kHasResidual)) words += ", with a residual";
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

Signature Signature::of(const Request& request, int rank_count, bool hosts_may_quantize) {
  Signature signature{};
  signature.count = request.count;
  signature.root = static_cast<uint16_t>(request.root);
  signature.collective = request.collective;
  signature.input_type = request.input_format->id;
  signature.output_type = request.output_format->id;
  signature.wire_type = kNone;
  if (request.device != NCAST_CPU) signature.flags |= kOnGpu;
  if (request.residual != nullptr) signature.flags |= kHasResidual;
  if (request.counts != nullptr) signature.flags |= kUnevenShares;
  for (int rank = 0;
       request.counts != nullptr && request.output_counts == nullptr && rank < rank_count; ++rank) {
    signature.details = hash_in(signature.details, request.counts[rank]);
  }
  if (is_reduction(request.collective)) add_reduction(signature, request);
  // Between hosts, a wire with no accumulator named has other bits and steps than a wide one.
  if (hosts_may_quantize) signature.accumulator = kExact;
  return signature;
}

Signature Signature::of(const Transfer& transfer, int rank) {
  Signature signature{};
  signature.count = transfer.count;
  signature.root = static_cast<uint16_t>(transfer.is_send ? transfer.peer : rank);
  signature.collective = Collective::kTransfer;
  signature.input_type = transfer.format->id;
  if (transfer.device != NCAST_CPU) signature.flags |= kOnGpu;
  return signature;
}

void Signature::set_users_algorithm(const std::string& name) {
  algorithm = kUsersAlgorithm;
  details = hash_of_name(name) << 16 | (details & 0xFFFF);
}

std::string Signature::describe(int rank) const {
  const std::string data = text(count, ' ', type_name(input_type), has(kOnGpu) ? " on a GPU" : "");
  if (collective == Collective::kTransfer) {
    return (root == rank ? "receive of " : "send of ") + data;
  }
  std::string words = text(name_of(collective), " #", number);
  if (collective == Collective::kAllToAll && has(kUnevenShares)) {
    return text(words, " in uneven shares, with a share of ", data);
  }
  if (collective != Collective::kBarrier) words += " of " + data;
  if (has(kUnevenShares)) words += " in uneven shares";
  if (has_root(collective)) words += text(" with root ", root);
  if (is_reduction(collective)) words += " (" + describe_reduction(*this) + ")";
  return words;
}

std::string describe_disagreement(int rank, const Signature& call, int peer,
                                  const Signature& peer_call,
                                  const std::vector<std::string>& algorithms) {
  std::string mine = call.describe(rank);
  std::string theirs = peer_call.describe(peer);
  const std::string my_algorithm = algorithm_name(call, algorithms);
  const std::string their_algorithm = algorithm_name(peer_call, algorithms);
  if (mine == theirs && my_algorithm == their_algorithm && call.details != peer_call.details) {
    theirs += is_reduction(call.collective) ? " with another seed" : " of other sizes";
  } else if (mine == theirs) {
    mine += " by " + my_algorithm;
    theirs += " by " + their_algorithm;
  }
  return text("the ranks disagree: rank ", rank, " called ", mine, ", but rank ", peer, " called ",
              theirs, ". Every rank must make the same calls in the same order");
}

}  // namespace narrowcast::collective
