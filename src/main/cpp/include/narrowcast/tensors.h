/* Operations along one tensor. docs/tensors.md defines their results.
 *
 * The buffers of a call share a device. Unless a function says otherwise, they hold real types of 8
 * to 64 bits, and what it writes overlaps nothing else. Only the first four functions may write
 * from a GPU to the CPU, and then they wait for the stream. */
#ifndef NARROWCAST_TENSORS_H_
#define NARROWCAST_TENSORS_H_

#include <stdint.h>

#include "narrowcast/arithmetic.h"
#include "narrowcast/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { NCAST_INCLUSIVE = 0, NCAST_EXCLUSIVE = 1 };

enum { NCAST_ASCENDING = 0, NCAST_DESCENDING = 1 };

enum { NCAST_MOST_BINS = 16777216 };

/* Reduces each segment of the input to one element of the output. `offsets` is int64, and one
 * longer than the output: segment i is from offsets[i] up to offsets[i + 1]. To check them, the
 * call waits for the stream. Null offsets cut the input into equal rows, so an output of one
 * element reduces it all. Sums and averages take complex and 128-bit types too. */
ncast_status ncast_fold(const ncast_buffer* input, const ncast_buffer* offsets,
                        const ncast_buffer* output, const ncast_reduce_options* options,
                        ncast_stream stream);

/* Writes as int64 where in each segment its NCAST_MIN or NCAST_MAX first occurs. */
ncast_status ncast_locate(const ncast_buffer* input, const ncast_buffer* offsets,
                          const ncast_buffer* indices, int32_t op, ncast_stream stream);

/* These two cut their inputs into as many equal rows as the output has elements. */
ncast_status ncast_dot(const ncast_buffer* left, const ncast_buffer* right,
                       const ncast_buffer* output, ncast_stream stream);
ncast_status ncast_norm(const ncast_buffer* input, const ncast_buffer* output, ncast_stream stream);

/* Writes the dot product of the query with each row of a plain or scaled matrix, whose codes may
 * also have 4 or 6 bits. It has a row for each score and a column for each element of the query.
 * Both are read as float32. */
ncast_status ncast_dot_rows(const ncast_scaled* matrix, const ncast_buffer* query,
                            const ncast_buffer* scores, ncast_stream stream);

/* Writes the running sum, product, minimum or maximum. The output may be the input. */
ncast_status ncast_scan(const ncast_buffer* input, const ncast_buffer* output, int32_t kind,
                        const ncast_reduce_options* options, ncast_stream stream);

/* Sorts in place. `values` is null, or any type of whole bytes; they move with their keys. */
ncast_status ncast_sort(const ncast_buffer* keys, const ncast_buffer* values, int32_t order,
                        ncast_stream stream);

/* Writes as int64 the positions of the keys that a stable sort puts first, as many as `indices`
 * holds. `sorted` is null, or receives those keys. */
ncast_status ncast_argsort(const ncast_buffer* keys, const ncast_buffer* sorted,
                           const ncast_buffer* indices, int32_t order, ncast_stream stream);

/* Overwrites `counts`, which is int64, with the samples in each half-open bin. `edges` is in host
 * memory: either one more than there are bins, or two that are divided evenly. */
ncast_status ncast_histogram(const ncast_buffer* samples, const double* edges, int32_t edge_count,
                             const ncast_buffer* counts, ncast_stream stream);

/* Writes (scale * left) op right, for NCAST_SUM or NCAST_PROD, or scale * left if `right` is null.
 * The types may all differ. The output may be an input. The default rounding is nearest-even. */
ncast_status ncast_elementwise(double scale, const ncast_buffer* left, int32_t op,
                               const ncast_buffer* right, const ncast_buffer* output,
                               const ncast_cast_options* options, ncast_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_TENSORS_H_ */
