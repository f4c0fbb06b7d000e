/* Errors, devices, memory and streams. */
#ifndef NARROWCAST_RUNTIME_H_
#define NARROWCAST_RUNTIME_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t ncast_status;
enum {
  NCAST_OK = 0,
  NCAST_INVALID_ARGUMENT = 1,
  NCAST_UNSUPPORTED = 2, /* this combination, or this device, does not exist */
  NCAST_OUT_OF_MEMORY = 3,
  NCAST_INVALID_STATE = 4,
  NCAST_DEVICE_FAILED = 5,
  NCAST_COLLECTIVE_FAILED = 6,
  NCAST_INTERNAL_ERROR = 7
};

/* A device is NCAST_CPU or the index of a CUDA device. */
enum { NCAST_CPU = -1 };

/* A cudaStream_t. Null is the default stream. Work on the CPU ignores it and is done on return. */
typedef void* ncast_stream;

/* `count` contiguous elements. GPU data must be aligned to its element's size. */
typedef struct ncast_buffer {
  void* data;
  int64_t count;
  int32_t type;
  int32_t device;
} ncast_buffer;

/* Says why this thread's latest failed call failed. Valid until its next failure. */
const char* ncast_last_error(void);

/* Counts the usable CUDA devices: 0 with no driver, or in a build without CUDA. */
int32_t ncast_cuda_device_count(void);

/* Sets `*text` to the device's name and code path, or fails with the reason that it cannot be used.
 * The text is valid until this thread calls the function again. */
ncast_status ncast_describe_device(int32_t device, const char** text);

/* Sets `buffer->data` to zeroed memory for the buffer's count, type and device. */
ncast_status ncast_allocate(ncast_buffer* buffer, ncast_stream stream);

/* Frees what ncast_allocate gave, after any GPU work that is queued on it. */
ncast_status ncast_free(const ncast_buffer* buffer);

/* Copies bits between buffers of one type and count, on any devices. A copy within one GPU is
 * queued. Any other is done on return; its stream is the input's if that is on a GPU. */
ncast_status ncast_copy(const ncast_buffer* input, const ncast_buffer* output, ncast_stream stream);

/* Waits for all the work that is queued on a device, on any stream. Like a stream's wait and a copy
 * from the device, it returns NCAST_COLLECTIVE_FAILED, once, if a queued collective gave up. */
ncast_status ncast_synchronize(int32_t device);

/* Waits for that work and sets `*is_done` to 1, unless a collective's kernel may be waiting for a
 * thread of this process, so that waiting could deadlock. Then it sets 0, and returns at once. */
ncast_status ncast_try_synchronize(int32_t device, int32_t* is_done);

/* Creates a stream that does not wait for the default stream. */
ncast_status ncast_stream_create(int32_t device, ncast_stream* stream);
ncast_status ncast_stream_synchronize(int32_t device, ncast_stream stream);
ncast_status ncast_stream_destroy(int32_t device, ncast_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_RUNTIME_H_ */
