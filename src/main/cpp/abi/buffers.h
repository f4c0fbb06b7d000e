#pragma once

#include <cstdint>
#include <string>

#include "base/error.h"
#include "format/format.h"
#include "narrowcast.h"

/// Checks the ABI's buffers, alone and in pairs. Inline, since they are most of a small call. Each
/// throws an `Error` that names the argument, which `role` describes ("the output").
namespace narrowcast::abi {

/// Keeps every size in bytes or bits, and every position, far inside 64 bits.
constexpr int64_t kMostElements = int64_t{1} << 48;

struct Buffer {
  void* data;
  int64_t count;
  const Format* format;
  int device;

  int64_t bytes() const { return format->bytes_for(count); }
};

/// "cpu" or "cuda:N".
inline std::string device_name(int device) {
  return device == NCAST_CPU ? "cpu" : text("cuda:", device);
}

template <class T>
T& required(T* pointer, const char* role) {
  if (pointer == nullptr) fail(NCAST_INVALID_ARGUMENT, role, " is a null pointer");
  return *pointer;
}

template <class Enum>
Enum read_enum(int32_t value, Enum last, const char* role) {
  if (value < 0 || value > static_cast<int32_t>(last)) {
    fail(NCAST_INVALID_ARGUMENT, value, " names no ", role, "; they are numbered 0 to ",
         static_cast<int32_t>(last));
  }
  return static_cast<Enum>(value);
}

inline const Format& read_type(int32_t id) {
  return kFormats[read_enum(id, NCAST_TYPE_COUNT - 1, "type")];
}

/// Checks all of a buffer but its address.
[[gnu::always_inline]] inline Buffer read_extent(const ncast_buffer* buffer, const char* role) {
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

void require_gpu_alignment(const void* data, const Format& format, const char* role);

[[gnu::always_inline]] inline Buffer read_buffer(const ncast_buffer* buffer, const char* role) {
  const Buffer read = read_extent(buffer, role);
  if (read.data == nullptr && read.count != 0) {
    fail(NCAST_INVALID_ARGUMENT, role, " has ", buffer->count, " elements but a null address");
  }
  if (read.device != NCAST_CPU) require_gpu_alignment(read.data, *read.format, role);
  return read;
}

[[noreturn]] void refuse_counts(int64_t input, int64_t output);
[[noreturn]] void refuse_devices(int input, int output);
[[noreturn]] void refuse_overlap(const Buffer& input, const Buffer& output, const char* rule);

inline void require_same_count(const Buffer& input, const Buffer& output) {
  if (input.count != output.count) refuse_counts(input.count, output.count);
}

inline void require_same_device(const Buffer& input, const Buffer& output) {
  if (input.device != output.device) refuse_devices(input.device, output.device);
}

/// Requires one device and one count.
inline void require_alike(const Buffer& input, const Buffer& output) {
  require_same_count(input, output);
  require_same_device(input, output);
}

[[gnu::always_inline]] inline bool overlap(const Buffer& a, const Buffer& b) {
  const auto a_begin = reinterpret_cast<uintptr_t>(a.data);
  const auto b_begin = reinterpret_cast<uintptr_t>(b.data);
  return a_begin < b_begin + b.bytes() && b_begin < a_begin + a.bytes() && a.device == b.device &&
         a.count != 0 && b.count != 0;
}

inline void require_disjoint(const Buffer& input, const Buffer& output) {
  if (overlap(input, output)) refuse_overlap(input, output, "they must be apart");
}

[[gnu::always_inline]] inline void require_same_or_disjoint(const Buffer& input,
                                                            const Buffer& output) {
  const bool same = input.data == output.data && input.format->bits == output.format->bits;
  if (!same && overlap(input, output)) {
    refuse_overlap(input, output, "they must be apart, or be exactly the same bytes");
  }
}

}  // namespace narrowcast::abi
