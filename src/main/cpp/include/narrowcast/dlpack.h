/* Sharing tensors with other libraries through DLPack 1.x, without a copy. */
#ifndef NARROWCAST_DLPACK_H_
#define NARROWCAST_DLPACK_H_

#include <stdint.h>

#include "narrowcast/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A DLManagedTensorVersioned*, so that this header needs no dlpack.h. */
typedef void* ncast_dlpack;

/* Lets go of exported memory. The consumer's deleter calls it once, on any thread. */
typedef void (*ncast_release)(void* context);

enum { NCAST_MOST_DIMENSIONS = 64 };

/* Describes a contiguous tensor on the CPU or a CUDA device, and takes no ownership of it. `shape`
 * has room for NCAST_MOST_DIMENSIONS sides. Pairs of 4-bit values count as two in the last side. */
ncast_status ncast_dlpack_read(ncast_dlpack tensor, ncast_buffer* buffer, int64_t* shape,
                               int32_t* dimensions, int32_t* read_only);

/* Calls the tensor's deleter, if it has one. */
ncast_status ncast_dlpack_delete(ncast_dlpack tensor);

/* Makes a DLPack tensor over a buffer. A type that DLPack has no code for, such as e4m3b15, travels
 * as uint8, with one more side if an element is several bytes. `release` may be null. */
ncast_status ncast_dlpack_create(const ncast_buffer* buffer, const int64_t* shape,
                                 int32_t dimensions, int32_t read_only, ncast_release release,
                                 void* context, ncast_dlpack* tensor);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_DLPACK_H_ */
