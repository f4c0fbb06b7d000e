#pragma once

#include <cstdint>
#include <optional>

#include "backend/reduce_plan.h"
#include "backend/scaled_plan.h"
#include "base/error.h"
#include "format/format.h"
#include "narrowcast.h"

/// Turns the ABI's structs into checked C++ values. Each function throws an `Error` that names the
/// argument, which `role` describes ("the output").
namespace narrowcast::abi {

struct Buffer {
  void* data;
  int64_t count;
  const Format* format;
  int device;

  int64_t bytes() const { return format->bytes_for(count); }
};

template <class T>
T& required(T* pointer, const char* role) {
  if (pointer == nullptr) fail(NCAST_INVALID_ARGUMENT, role, " is a null pointer");
  return *pointer;
}

void read_sized_struct(const void* given, void* known, size_t known_size, const char* role);

/// Copies a struct that starts with its size. Fields that an older caller lacks read as zero;
/// fields that only a newer caller has must be zero. A null pointer reads as all zeros.
template <class Options>
Options read_options(const Options* given, const char* role) {
  if (given != nullptr && given->size == sizeof(Options)) return *given;
  Options known{};
  if (given != nullptr) read_sized_struct(given, &known, sizeof known, role);
  return known;
}

const Format& read_type(int32_t id);
/// Checks all of a buffer but its address.
Buffer read_extent(const ncast_buffer* buffer, const char* role);
Buffer read_buffer(const ncast_buffer* buffer, const char* role);
CastRequest read_cast(const ncast_cast_options* options);
Scheme read_scheme(const ncast_scheme& scheme);

/// Reads everything but the wire.
ReduceRequest read_reduction(const ncast_reduce_options* options);
std::optional<Scheme> read_wire(const ncast_reduce_options* options);
/// Reads a reduction on one device, which has no wire.
ReduceRequest read_local_reduction(const ncast_reduce_options* options);

void require_same_count(const Buffer& input, const Buffer& output);
void require_same_device(const Buffer& input, const Buffer& output);
/// Requires one device and one count.
void require_alike(const Buffer& input, const Buffer& output);
void require_disjoint(const Buffer& input, const Buffer& output);
void require_same_or_disjoint(const Buffer& input, const Buffer& output);

/// "cpu" or "cuda:N".
std::string device_name(int device);

}  // namespace narrowcast::abi
