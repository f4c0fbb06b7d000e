/* Casts, element-wise reductions and scaled tensors. docs/arithmetic.md defines their bits. */
#ifndef NARROWCAST_ARITHMETIC_H_
#define NARROWCAST_ARITHMETIC_H_

#include <stdint.h>

#include "narrowcast/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  NCAST_ROUND_DEFAULT = 0,
  NCAST_ROUND_NEAREST_EVEN = 1,
  NCAST_ROUND_NEAREST_AWAY = 2,
  NCAST_ROUND_TOWARD_ZERO = 3,
  NCAST_ROUND_STOCHASTIC = 4,
  NCAST_ROUND_VIA_FLOAT16 = 5
};

enum { NCAST_OVERFLOW_DEFAULT = 0, NCAST_OVERFLOW_SATURATE = 1, NCAST_OVERFLOW_NON_FINITE = 2 };

typedef struct ncast_cast_options {
  uint64_t size;
  int32_t rounding;
  int32_t overflow;
  uint64_t seed;
  /* For a call that is a piece of a larger one: the index that stochastic rounding gives element 0,
   * and the whole's count or 0. That is only a hint: a large output is written past the caches. */
  int64_t first_index;
  int64_t whole_count;
} ncast_cast_options;

enum {
  NCAST_SUM = 0,
  NCAST_PROD = 1,
  NCAST_MIN = 2,
  NCAST_MAX = 3,
  NCAST_AVG = 4,
  NCAST_BITWISE_AND = 5,
  NCAST_BITWISE_OR = 6,
  NCAST_BITWISE_XOR = 7,
  NCAST_LOGICAL_AND = 8,
  NCAST_LOGICAL_OR = 9,
  NCAST_LOGICAL_XOR = 10
};

enum {
  NCAST_ACCUMULATE_DEFAULT = 0, /* the true sum or average, rounded once; otherwise as wide */
  NCAST_ACCUMULATE_WIDE = 1,    /* in order, in float32 or the inputs' type if that is wider */
  NCAST_ACCUMULATE_EXACT = 2,   /* the true sum or average, or a refusal; integers never wrap */
  NCAST_ACCUMULATE_NAMED = 3,   /* in order, in `accumulator_type` */
  NCAST_ACCUMULATE_AUTO = 4     /* in order, in the inputs' type; an average as wide */
};

enum {
  NCAST_SCALE_NONE = 0,      /* plain values of the code type */
  NCAST_SCALE_FLOAT32 = 1,   /* float32(amax / largest) */
  NCAST_SCALE_E8M0_DOWN = 2, /* OCP's 2^(floor(log2 amax) - emax) */
  NCAST_SCALE_E8M0_UP = 3,   /* amax / largest, rounded up to a power of two */
  /* nvfp4, for e2m1fn in blocks of 1 by 16: e4m3fn(amax / (6 * outer)), under one float32 outer
   * scale, which is the whole matrix's amax / (6 * 448). */
  NCAST_SCALE_TWO_LEVEL = 4
};

/* How a matrix is stored as codes, with one scale for each block. */
typedef struct ncast_scheme {
  uint64_t size;
  int32_t code_type;
  int32_t scale_rule;
  int64_t block_rows;    /* 0 is all rows */
  int64_t block_columns; /* 0 is all columns */
  /* The rest is read only with NCAST_SCALE_TWO_LEVEL, and belongs to one matrix. */
  const ncast_buffer* outer_scale; /* one float32, which is read or written as the scales are */
  /* For an output that is a piece of a larger one: the whole's largest magnitude, from which the
   * outer scale follows. With 0 the call measures its own result, in one more pass. */
  double whole_amax;
} ncast_scheme;

typedef struct ncast_reduce_options {
  uint64_t size;
  int32_t op;
  int32_t accumulate;
  int32_t accumulator_type; /* read only with NCAST_ACCUMULATE_NAMED */
  int32_t reserved;
  const ncast_cast_options* cast; /* for each rounding to a narrow type; null is nearest-even */
  const ncast_scheme* wire;       /* how a collective sends float32 data; null is as it stands */
} ncast_reduce_options;

/* A row-major matrix of codes, and its scales in row-major order of the blocks. */
typedef struct ncast_scaled {
  const ncast_buffer* codes;
  const ncast_buffer* scales; /* null with NCAST_SCALE_NONE */
  const ncast_scheme* scheme; /* null is plain values */
} ncast_scaled;

/* Casts each element. The buffers share a device, and are either disjoint or the same bytes. */
ncast_status ncast_cast(const ncast_buffer* input, const ncast_buffer* output,
                        const ncast_cast_options* options, ncast_stream stream);

/* Reduces an array of inputs, element by element. The output may be one of them. */
ncast_status ncast_reduce(const ncast_buffer* inputs, int32_t input_count,
                          const ncast_buffer* output, const ncast_reduce_options* options,
                          ncast_stream stream);

/* Dequantizes the inputs, folds them in float32 and quantizes the result, in one pass. With one
 * input and a plain side this is quantize or dequantize. Inputs share a scheme, every matrix has
 * `columns` columns, and the output overlaps no input. */
ncast_status ncast_reduce_scaled(const ncast_scaled* inputs, int32_t input_count,
                                 const ncast_scaled* output, int64_t columns,
                                 const ncast_reduce_options* options, ncast_stream stream);

/* Answers whether a type, an operator, an accumulator and a kind of device go together: NCAST_OK,
 * or NCAST_UNSUPPORTED with what would be accepted. The device need not be present. */
ncast_status ncast_check_reduction(int32_t type, int32_t device,
                                   const ncast_reduce_options* options);

#ifdef __cplusplus
}
#endif

#endif /* NARROWCAST_ARITHMETIC_H_ */
