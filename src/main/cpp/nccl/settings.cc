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

constexpr int64_t kMxBlock = 32;

constexpr std::pair<std::string_view, std::string_view> kTypeAliases[] = {
    {"fp16", "float16"}, {"f16", "float16"}, {"half", "float16"},        {"bf16", "bfloat16"},
    {"fp32", "float32"}, {"f32", "float32"}, {"float", "float32"},       {"e4m3", "e4m3fn"},
    {"fp64", "float64"}, {"f64", "float64"}, {"double", "float64"},      {"i8", "int8"},
    {"i64", "int64"},    {"long", "int64"},  {"float8e4m3", "e4m3ieee"},
};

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

const Format* find_type(std::string_view name) {
  name = without_prefix(without_prefix(name, "torch."), "fp8");
  for (const auto& [alias, meant] : kTypeAliases) {
    if (name == alias) name = meant;
  }
  for (const Format& format : kFormats) {
    if (name == name_of(format) || name == text("float8", name_of(format))) return &format;
  }
  return nullptr;
}

void read_accumulator(const std::string& setting, Settings& settings) {
  for (const auto& [name, accumulate] : kAccumulators) {
    if (setting != name) continue;
    settings.accumulate = accumulate;
    return;
  }
  const Format* type = find_type(squeezed(setting));
  if (type == nullptr) {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_ACCUMULATE is \"", setting,
         "\", not default, wide, auto, exact or a type such as float64");
  }
  settings.accumulate = NCAST_ACCUMULATE_NAMED;
  settings.accumulator_type = type->id;
}

std::optional<ncast_scheme> find_scheme(const std::string& setting) {
  const std::string name = squeezed(setting);
  const auto scheme = [](int32_t code, int32_t rule, int64_t block) {
    return ncast_scheme{sizeof(ncast_scheme), code, rule, block == 0 ? 0 : 1, block, nullptr, 0};
  };
  if (name == "mxfp8") return scheme(NCAST_FLOAT8_E4M3FN, NCAST_SCALE_E8M0_UP, kMxBlock);
  if (name == "mxfp8ocp") return scheme(NCAST_FLOAT8_E4M3FN, NCAST_SCALE_E8M0_DOWN, kMxBlock);
  if (name == "mxfp4") return scheme(NCAST_FLOAT4_E2M1FN, NCAST_SCALE_E8M0_DOWN, kMxBlock);
  if (name == "mxfp6e2m3") return scheme(NCAST_FLOAT6_E2M3FN, NCAST_SCALE_E8M0_DOWN, kMxBlock);
  if (name == "mxfp6e3m2") return scheme(NCAST_FLOAT6_E3M2FN, NCAST_SCALE_E8M0_DOWN, kMxBlock);
  const size_t slash = name.find('/');
  const Format* code = find_type(name.substr(0, slash));
  if (code == nullptr) return std::nullopt;
  if (slash == std::string::npos) {
    if (!code->is_float() || !code->has_nan() || code->bits > 64) return std::nullopt;
    return scheme(code->id, NCAST_SCALE_NONE, 0);
  }
  int64_t block = 0;
  std::istringstream number(setting.substr(setting.find('/') + 1));  // Here a "-" is no filler.
  const bool has_block = number >> block && number.eof();
  if (!has_block || block <= 0 || !(code->is_float8() || code->id == NCAST_INT8)) {
    return std::nullopt;
  }
  return scheme(code->id, NCAST_SCALE_FLOAT32, block);
}

void read_wire(const std::string& setting, Settings& settings) {
  if (setting == "none") return;
  settings.wire = find_scheme(setting);
  if (!settings.wire) {
    fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_WIRE is \"", setting, "\", not none, a float type ",
         "such as bf16, int8 or an 8-bit float with a block such as int8/128, mxfp8, mxfp8-ocp, ",
         "mxfp6-e2m3, mxfp6-e3m2 or mxfp4");
  }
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
    if (operations.any() || word.empty() || word == "none") continue;
    std::string choices = "all, none";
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

ncast_reduce_options Settings::reduction_for(int32_t type, int32_t op, int32_t device) const {
  ncast_reduce_options wide{};
  wide.size = sizeof wide;
  wide.op = op;
  wide.accumulate = NCAST_ACCUMULATE_WIDE;
  if (wire && type == NCAST_FLOAT32 && (op == NCAST_SUM || op == NCAST_AVG)) {
    wide.wire = &*wire;
    return wide;
  }
  ncast_reduce_options chosen = wide;
  chosen.accumulate = accumulate;
  chosen.accumulator_type = accumulator_type;
  return ncast_check_reduction(type, device, &chosen) == NCAST_OK ? chosen : wide;
}

}  // namespace narrowcast::nccl
