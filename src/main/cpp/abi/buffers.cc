#include "abi/buffers.h"

namespace narrowcast::abi {

void require_gpu_alignment(const void* data, const Format& format, const char* role) {
  const int64_t alignment = part_of(format).bytes_for(1);
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0) {
    fail(NCAST_INVALID_ARGUMENT, role, " is at ", data, ", but ", name_of(format),
         " on a GPU must be aligned to ", alignment, " bytes");
  }
}

void refuse_counts(int64_t input, int64_t output) {
  fail(NCAST_INVALID_ARGUMENT, "the sizes differ: an input has ", input,
       " elements and the output has ", output);
}

void refuse_devices(int input, int output) {
  fail(NCAST_INVALID_ARGUMENT, "the devices differ: an input is on ", device_name(input),
       " and the output is on ", device_name(output));
}

void refuse_overlap(const Buffer& input, const Buffer& output, const char* rule) {
  fail(NCAST_INVALID_ARGUMENT, "the output (", output.bytes(), " bytes of ",
       name_of(*output.format), ") overlaps an input (", input.bytes(), " bytes of ",
       name_of(*input.format), ") at an offset of ",
       static_cast<char*>(output.data) - static_cast<char*>(input.data), " bytes; ", rule);
}

}  // namespace narrowcast::abi
