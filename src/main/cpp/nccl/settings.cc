#include "nccl/settings.h"

#include <algorithm>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "base/environment.h"
#include "nccl/errors.h"

namespace narrowcast::nccl {
namespace {

constexpr std::pair<std::string_view, int32_t> kAccumulators[] = {
    {"default", NCAST_ACCUMULATE_DEFAULT},
    {"wide", NCAST_ACCUMULATE_WIDE},
    {"auto", NCAST_ACCUMULATE_AUTO},
    {"exact", NCAST_ACCUMULATE_EXACT},
};

/// Drops what people put between words, so that all_gather is allgather.
std::string squeezed(std::string words) {
  const auto is_filler = [](char letter) {
    return letter == ' ' || letter == '_' || letter == '-';
  };
  words.erase(std::remove_if(words.begin(), words.end(), is_filler), words.end());
  return words;
}

std::string_view without_prefix(std::string_view word, std::string_view prefix) {
  return word.substr(0, prefix.size()) == prefix ? word.substr(prefix.size()) : word;
}

void read_accumulator(const std::string& setting, Settings& settings) {
  for (const auto& [name, accumulate] : kAccumulators) {
    if (setting != name) continue;
    settings.accumulate = accumulate;
    return;
  }
  if (ncast_parse_type(setting.c_str(), &settings.accumulator_type) != NCAST_OK) {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_ACCUMULATE is \"", setting,
         "\", not default, wide, auto, exact or a type such as float64: ", ncast_last_error());
  }
  settings.accumulate = NCAST_ACCUMULATE_NAMED;
}

/// The core refuses the others too, but only at the first float32 sum, deep inside a job.
bool can_be_wire(const ncast_scheme& scheme) {
  if (scheme.scale_rule == NCAST_SCALE_NONE) return kFormats[scheme.code_type].has_nan();
  return scheme.scale_rule != NCAST_SCALE_TWO_LEVEL && scheme.block_rows == 1 &&
         scheme.block_columns != 0;
}

void read_wire(const std::string& setting, Settings& settings) {
  if (setting == "none") return;
  ncast_scheme wire{};
  wire.size = sizeof wire;
  if (ncast_parse_scheme(setting.c_str(), &wire) != NCAST_OK || !can_be_wire(wire)) {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_WIRE is \"", setting, "\", not none, a float type ",
         "such as bf16, int8 or an 8-bit float with a block such as int8/128, mxfp8, mxfp8-ocp, ",
         "mxfp6-e2m3, mxfp6-e3m2 or mxfp4");
  }
  settings.wire = wire;
}

bool is_compressed(const Call& call, const ncast_scheme& wire) {
  // Shorter calls gain no time, and hold losses and counts, whose magnitudes are far apart.
  constexpr int64_t kLeastBytes = 64 << 10;
  const Format& format = kFormats[call.from.type];
  return (format.id == NCAST_FLOAT32 || format.id == NCAST_BFLOAT16) &&
         (call.reduction_op == NCAST_SUM || call.reduction_op == NCAST_AVG) &&
         kFormats[wire.code_type].bits < format.bits &&
         format.bytes_for(call.from.count) >= kLeastBytes;
}

std::bitset<kOperations.size()> operations_named(std::string_view word) {
  std::bitset<kOperations.size()> operations;
  // A send that real NCCL carries needs its receive there too.
  const bool means_transfers = word == "send" || word == "recv" || word == "sendrecv";
  for (size_t i = 0; i < kOperations.size(); ++i) {
    const bool is_transfer = static_cast<Operation>(i) >= Operation::kSend;
    operations[i] =
        word == "all" || word == kOperations[i].name || (means_transfers && is_transfer);
  }
  return operations;
}

void read_fallback(const std::string& setting, Settings& settings) {
  std::istringstream list(squeezed(setting));
  for (std::string word; std::getline(list, word, ',');) {
    const auto operations = operations_named(without_prefix(word, "nccl"));
    settings.fallback |= operations;
    settings.wants_device_api |= word == "device";
    if (operations.any() || word.empty() || word == "none" || word == "device") continue;
    std::string choices = "all, none, device";
    for (const OperationTraits& operation : kOperations) choices += text(", ", operation.name);
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_NCCL_FALLBACK has \"", word,
         "\" where it needs one of ", choices);
  }
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  read_accumulator(environment_choice("NARROWCAST_ACCUMULATE").value_or("default"), settings);
  read_wire(environment_choice("NARROWCAST_WIRE").value_or("none"), settings);
  read_fallback(environment_choice("NARROWCAST_NCCL_FALLBACK").value_or(""), settings);
  return settings;
}

ncast_reduce_options Settings::reduction_for(const Call& call, int32_t summed_type) const {
  ncast_reduce_options wide{};
  wide.size = sizeof wide;
  wide.op = call.reduction_op;
  wide.accumulate = NCAST_ACCUMULATE_WIDE;
  if (wire && is_compressed(call, *wire)) {
    // Only with no accumulator named may a host add up its own ranks before it sends.
    if (accumulate == NCAST_ACCUMULATE_DEFAULT) wide.accumulate = accumulate;
    wide.wire = &*wire;
    return wide;
  }
  ncast_reduce_options chosen = wide;
  chosen.accumulate = accumulate;
  chosen.accumulator_type = accumulator_type;
  return ncast_check_reduction(summed_type, call.device, &chosen) == NCAST_OK ? chosen : wide;
}

}  // namespace narrowcast::nccl
