#include "abi/arguments.h"

#include <algorithm>
#include <cstring>

namespace narrowcast::abi {
namespace {

// Keeps every size in bytes or bits, and every position, far inside 64 bits.
constexpr int64_t kMostElements = int64_t{1} << 48;
constexpr uint64_t kLargestStruct = 4096;

template <class Enum>
Enum read_enum(int32_t value, Enum last, const char* role) {
  if (value < 0 || value > static_cast<int32_t>(last)) {
    fail(NCAST_INVALID_ARGUMENT, value, " names no ", role, "; they are numbered 0 to ",
         static_cast<int32_t>(last));
  }
  return static_cast<Enum>(value);
}

bool overlap(const Buffer& a, const Buffer& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a.device == b.device && a.count != 0 && b.count != 0 && a_begin < b_begin + b.bytes() &&
         b_begin < a_begin + a.bytes();
}

[[noreturn]] void refuse_overlap(const Buffer& input, const Buffer& output, const char* rule) {
  fail(NCAST_INVALID_ARGUMENT, "the output (", output.bytes(), " bytes of ",
       name_of(*output.format), ") overlaps an input (", input.bytes(), " bytes of ",
       name_of(*input.format), ") at an offset of ",
       static_cast<char*>(output.data) - static_cast<char*>(input.data), " bytes; ", rule);
}

}  // namespace

void read_sized_struct(const void* given, void* known, size_t known_size, const char* role) {
  const auto size = load<uint64_t>(given, 0);
  if (size < sizeof size || size > kLargestStruct) {
    fail(NCAST_INVALID_ARGUMENT, "the size field of ", role, " is ", size,
         "; set it to the size of the struct");
  }
  const auto* bytes = static_cast<const char*>(given);
  const size_t shared = std::min<size_t>(size, known_size);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte != 0; })) {
    fail(NCAST_UNSUPPORTED, "a field of ", role, " is set that this version of the library lacks");
  }
  std::memcpy(known, given, shared);
}

const Format& read_type(int32_t id) {
  return kFormats[read_enum(id, NCAST_TYPE_COUNT - 1, "type")];
}

Buffer read_extent(const ncast_buffer* buffer, const char* role) {
  const ncast_buffer& given = required(buffer, role);
  if (given.count < 0 || given.count > kMostElements) {
    fail(NCAST_INVALID_ARGUMENT, role, " has ", given.count, " elements; the limits are 0 and ",
         kMostElements);
  }
  if (given.device < NCAST_CPU) {
    fail(NCAST_INVALID_ARGUMENT, role, " is on device ", given.device, ", which cannot exist");
  }
  return {given.data, given.count, &read_type(given.type), given.device};
}

Buffer read_buffer(const ncast_buffer* buffer, const char* role) {
  const Buffer read = read_extent(buffer, role);
  if (read.data == nullptr && read.count != 0) {
    fail(NCAST_INVALID_ARGUMENT, role, " has ", read.count, " elements but a null address");
  }
  if (read.device != NCAST_CPU) {
    const int64_t alignment = part_of(*read.format).bytes_for(1);
    if (reinterpret_cast<uintptr_t>(read.data) % alignment != 0) {
      fail(NCAST_INVALID_ARGUMENT, role, " is at ", read.data, ", but ", name_of(*read.format),
           " on a GPU must be aligned to ", alignment, " bytes");
    }
  }
  return read;
}

CastRequest read_cast(const ncast_cast_options* options) {
  const auto given = read_options(options, "the cast options");
  if (given.first_index < 0 || given.first_index > kMostElements) {
    fail(NCAST_INVALID_ARGUMENT, "the first index is ", given.first_index,
         "; the limits are 0 and ", kMostElements);
  }
  return {read_enum(given.rounding, Rounding::kViaFloat16, "rounding"),
          read_enum(given.overflow, Overflow::kNonFinite, "overflow rule"), given.seed,
          given.first_index};
}

Scheme read_scheme(const ncast_scheme& scheme) {
  const auto given = read_options(&scheme, "the scheme");
  if (given.block_rows < 0 || given.block_columns < 0) {
    fail(NCAST_INVALID_ARGUMENT, "a block cannot be ", given.block_rows, " by ",
         given.block_columns);
  }
  return {read_type(given.code_type),
          read_enum(given.scale_rule, ScaleRule::kPowerOfTwoUp, "scale rule"),
          {given.block_rows, given.block_columns}};
}

ReduceRequest read_reduction(const ncast_reduce_options* options) {
  const auto given = read_options(options, "the reduce options");
  const Accumulate accumulate =
      read_enum(given.accumulate, Accumulate::kNamed, "way to accumulate");
  return {read_enum(given.op, Operator::kLogicalXor, "operator"), accumulate,
          accumulate == Accumulate::kNamed ? &read_type(given.accumulator_type) : nullptr,
          read_cast(given.cast)};
}

std::optional<Scheme> read_wire(const ncast_reduce_options* options) {
  const auto given = read_options(options, "the reduce options");
  if (given.wire == nullptr) return std::nullopt;
  return read_scheme(*given.wire);
}

ReduceRequest read_local_reduction(const ncast_reduce_options* options) {
  if (read_wire(options)) {
    fail(NCAST_UNSUPPORTED, "a wire applies to collectives only; reduce without it, or quantize ",
         "the inputs and reduce those");
  }
  return read_reduction(options);
}

void require_same_count(const Buffer& input, const Buffer& output) {
  if (input.count != output.count) {
    fail(NCAST_INVALID_ARGUMENT, "the sizes differ: an input has ", input.count,
         " elements and the output has ", output.count);
  }
}

void require_same_device(const Buffer& input, const Buffer& output) {
  if (input.device != output.device) {
    fail(NCAST_INVALID_ARGUMENT, "the devices differ: an input is on ", device_name(input.device),
         " and the output is on ", device_name(output.device));
  }
}

void require_alike(const Buffer& input, const Buffer& output) {
  require_same_count(input, output);
  require_same_device(input, output);
}

void require_disjoint(const Buffer& input, const Buffer& output) {
  if (overlap(input, output)) refuse_overlap(input, output, "they must be apart");
}

void require_same_or_disjoint(const Buffer& input, const Buffer& output) {
  const bool same = input.data == output.data && input.format->bits == output.format->bits;
  if (!same && overlap(input, output)) {
    refuse_overlap(input, output, "they must be apart, or be exactly the same bytes");
  }
}

std::string device_name(int device) { return device == NCAST_CPU ? "cpu" : text("cuda:", device); }

}  // namespace narrowcast::abi
