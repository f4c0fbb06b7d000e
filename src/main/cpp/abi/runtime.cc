#include "cuda/runtime.h"

#include <string>

#include "abi/arguments.h"
#include "abi/guard.h"
#include "backend/backend.h"

using namespace narrowcast;
using namespace narrowcast::abi;

namespace {

// Outside its function, since one that a DLL exports can have no thread-local variable.
thread_local std::string description;

}  // namespace

int32_t ncast_cuda_device_count() { return cuda::device_count(); }

ncast_status ncast_describe_device(int32_t device, const char** text) {
  return guard([&] {
    description = backend_for(device).describe();
    required(text, "the place for the text") = description.c_str();
  });
}

ncast_status ncast_allocate(ncast_buffer* buffer, ncast_stream stream) {
  return guard([&] {
    const Buffer wanted = read_extent(buffer, "the tensor");
    buffer->data = backend_for(wanted.device).allocate(wanted.bytes(), stream);
  });
}

ncast_status ncast_free(const ncast_buffer* buffer) {
  return guard([&] {
    const Buffer owned = read_extent(buffer, "the tensor");
    if (owned.data != nullptr) backend_for(owned.device).release(owned.data, owned.bytes());
  });
}

ncast_status ncast_copy(const ncast_buffer* input, const ncast_buffer* output,
                        ncast_stream stream) {
  return guard([&] {
    const Buffer from = read_buffer(input, "the input");
    const Buffer to = read_buffer(output, "the output");
    require_same_count(from, to);
    require_same_or_disjoint(from, to);
    if (from.format != to.format) {
      fail(NCAST_INVALID_ARGUMENT, "a copy keeps the type, but the input is ",
           name_of(*from.format), " and the output is ", name_of(*to.format));
    }
    if (from.device == to.device) {
      backend_for(to.device).cast(plan_cast(*from.format, *to.format, {}, to.device), from.data,
                                  to.data, to.count, {stream});
    } else {
      // Only the reading side's stream orders the copy, so the other side must find it done.
      cuda::copy(from.device == NCAST_CPU ? to.device : from.device, from.data, to.data, to.bytes(),
                 stream);
    }
  });
}

ncast_status ncast_synchronize(int32_t device) {
  return guard([&] {
    if (device != NCAST_CPU) cuda::synchronize(device);
  });
}

ncast_status ncast_try_synchronize(int32_t device, int32_t* is_done) {
  return guard([&] {
    int32_t& answer = required(is_done, "the place for the answer");
    answer = device == NCAST_CPU || cuda::try_synchronize(device) ? 1 : 0;
  });
}

ncast_status ncast_stream_create(int32_t device, ncast_stream* stream) {
  return guard([&] { required(stream, "the place for the stream") = cuda::create_stream(device); });
}

ncast_status ncast_stream_synchronize(int32_t device, ncast_stream stream) {
  return guard([&] { cuda::synchronize_stream(device, stream); });
}

ncast_status ncast_stream_destroy(int32_t device, ncast_stream stream) {
  return guard([&] { cuda::destroy_stream(device, stream); });
}
