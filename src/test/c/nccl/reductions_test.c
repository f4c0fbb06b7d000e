#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

/* The oracle: a small float's value from its definition, and the nearest code by search. */
typedef struct {
  ncclDataType_t type;
  int bytes;
  int fraction_bits;
  int bias;
  /* The inputs' magnitudes are the codes below this one, so that no sum overflows. */
  unsigned input_codes;
  unsigned largest_code;
} Small;

static const Small BFLOAT16 = {ncclBfloat16, 2, 7, 127, 0x4200, 0x7F7F};
static const Small FLOAT16 = {ncclFloat16, 2, 10, 15, 0x5000, 0x7BFF};
static const Small E4M3FN = {ncclFloat8e4m3, 1, 3, 7, 0x60, 0x7E};
static const Small E5M2 = {ncclFloat8e5m2, 1, 2, 15, 0x50, 0x7B};
static const Small E4M3B15 = {NCAST_NCCL_FLOAT8_E4M3B15, 1, 3, 15, 0x58, 0x77};

static unsigned sign_of(const Small* small) { return 1U << (8 * small->bytes - 1); }

static float value_of(const Small* small, unsigned code) {
  const int unit = 1 << small->fraction_bits;
  const int exponent = (int)(code & ~sign_of(small)) / unit;
  const int significand = (int)code % unit + (exponent == 0 ? 0 : unit);
  const float size = ldexpf((float)significand,
                            (exponent == 0 ? 1 : exponent) - small->bias - small->fraction_bits);
  return (code & sign_of(small)) != 0 ? -size : size;
}

static float nearest(const Small* small, float value) {
  unsigned below = 0;
  for (unsigned step = sign_of(small); step != 0; step /= 2) {
    const unsigned higher = below + step;
    if (higher < small->largest_code && value_of(small, higher) <= fabsf(value)) below = higher;
  }
  const double middle = ((double)value_of(small, below) + value_of(small, below + 1)) / 2;
  const bool goes_up = fabsf(value) > middle || (fabsf(value) == middle && below % 2 != 0);
  return copysignf(value_of(small, below + goes_up), value);
}

/* Magnitudes within four binades of each other, so that sums round. */
static unsigned input_code(const Small* small, int rank, int index) {
  const uint64_t mixed = ((uint64_t)index * 8 + rank + 1) * 0x9E3779B97F4A7C15U;
  const unsigned random = (unsigned)((mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9U >> 40);
  const unsigned magnitude = small->input_codes - 1 - random / 2 % (4U << small->fraction_bits);
  return magnitude | (random % 2 == 0 ? 0 : sign_of(small));
}

static float input_value(const Small* small, int rank, int index) {
  return value_of(small, input_code(small, rank, index));
}

static void* inputs_of(const Small* small, int rank, int count) {
  char* data = malloc((size_t)count * small->bytes);
  for (int i = 0; i < count; ++i) {
    const unsigned code = input_code(small, rank, i);
    memcpy(data + (size_t)i * small->bytes, &code, small->bytes);
  }
  return data;
}

static float value_at(const Small* small, const void* data, int index) {
  return value_of(
      small, small->bytes == 1 ? ((const uint8_t*)data)[index] : ((const uint16_t*)data)[index]);
}

static float wide_sum(const Small* small, int size, int index) {
  float sum = 0;
  for (int rank = 0; rank < size; ++rank) sum += input_value(small, rank, index);
  return sum;
}

enum { COUNT = 20011 };

TEST(narrow_sums_and_averages_round_once, 3) {
  ncclComm_t comm = join(job);
  const Small* smalls[] = {&BFLOAT16, &FLOAT16, &E4M3FN, &E5M2, &E4M3B15};
  for (size_t k = 0; k < sizeof smalls / sizeof smalls[0]; ++k) {
    const Small* small = smalls[k];
    void* data = inputs_of(small, job->rank, COUNT);
    void* sums = calloc(COUNT, small->bytes);
    OK(ncclAllReduce(data, sums, COUNT, small->type, ncclSum, comm, NULL));
    OK(ncclAllReduce(data, data, COUNT, small->type, ncclAvg, comm, NULL));
    for (int i = 0; i < COUNT; ++i) {
      const float sum = wide_sum(small, job->size, i);
      EXPECT(value_at(small, sums, i) == nearest(small, sum));
      EXPECT(value_at(small, data, i) == nearest(small, sum / (float)job->size));
    }
    free(data);
    free(sums);
  }
  OK(ncclCommDestroy(comm));
}

TEST(reduce_and_reduce_scatter_round_once, 3) {
  ncclComm_t comm = join(job);
  const int root = 2;
  uint16_t* data = inputs_of(&BFLOAT16, job->rank, COUNT * job->size);
  static uint16_t reduced[COUNT];
  OK(ncclReduce(data, job->rank == root ? reduced : NULL, COUNT, ncclBfloat16, ncclSum, root, comm,
                NULL));
  const int start = job->rank * COUNT;
  OK(ncclReduceScatter(data, data + start, COUNT, ncclBfloat16, ncclSum, comm, NULL));
  for (int i = 0; i < COUNT; ++i) {
    const float sum = job->rank == root ? wide_sum(&BFLOAT16, job->size, i) : 0;
    EXPECT(value_at(&BFLOAT16, reduced, i) == nearest(&BFLOAT16, sum));
    EXPECT(value_at(&BFLOAT16, data, start + i) ==
           nearest(&BFLOAT16, wide_sum(&BFLOAT16, job->size, start + i)));
  }
  free(data);
  OK(ncclCommDestroy(comm));
}

/* Ranks give -2, 3 and 8, which unsigned types read as a huge number, 3 and 8. */
#define EXPECT_OPERATORS(Type, type, least, most, average)                  \
  do {                                                                      \
    const Type own = (Type)(5 * job->rank - 2);                             \
    const Type expected[] = {9, (Type)(-48), (Type)(most), least, average}; \
    for (ncclRedOp_t op = ncclSum; op < ncclNumOps; ++op) {                 \
      Type result = 0;                                                      \
      OK(ncclAllReduce(&own, &result, 1, type, op, comm, NULL));            \
      EXPECT(result == expected[op]);                                       \
    }                                                                       \
  } while (0)

TEST(each_number_means_its_type_and_operator, 3) {
  ncclComm_t comm = join(job);
  EXPECT_OPERATORS(int8_t, ncclInt8, -2, 8, 3);
  EXPECT_OPERATORS(uint8_t, ncclUint8, 3, -2, (254 + 11) / 3);
  EXPECT_OPERATORS(int16_t, NCAST_NCCL_INT16, -2, 8, 3);
  EXPECT_OPERATORS(uint16_t, NCAST_NCCL_UINT16, 3, -2, (65534 + 11) / 3);
  EXPECT_OPERATORS(int32_t, ncclInt32, -2, 8, 3);
  EXPECT_OPERATORS(uint32_t, ncclUint32, 3, -2, UINT32_MAX / 3 + 3);
  EXPECT_OPERATORS(int64_t, ncclInt64, -2, 8, 3);
  EXPECT_OPERATORS(uint64_t, ncclUint64, 3, -2, UINT64_MAX / 3 + 3);
  EXPECT_OPERATORS(float, ncclFloat32, -2, 8, 3);
  EXPECT_OPERATORS(double, ncclFloat64, -2, 8, 3);
  float pair[] = {0, 1};
  OK(ncclAllReduce(pair, pair, 1, NCAST_NCCL_COMPLEX64, ncclProd, comm, NULL));
  EXPECT(pair[0] == 0 && pair[1] == -1);
  OK(ncclCommDestroy(comm));
}

TEST(auto_rounds_at_each_step, 3) {
  setenv("NARROWCAST_ACCUMULATE", "auto", 1);
  ncclComm_t comm = join(job);
  void* data = inputs_of(&BFLOAT16, job->rank, COUNT);
  OK(ncclAllReduce(data, data, COUNT, ncclBfloat16, ncclSum, comm, NULL));
  int unlike_wide = 0;
  for (int i = 0; i < COUNT; ++i) {
    float sum = 0;
    for (int rank = 0; rank < job->size; ++rank) {
      sum = nearest(&BFLOAT16, sum + input_value(&BFLOAT16, rank, i));
    }
    EXPECT(value_at(&BFLOAT16, data, i) == sum);
    unlike_wide += sum != nearest(&BFLOAT16, wide_sum(&BFLOAT16, job->size, i));
  }
  EXPECT(unlike_wide > COUNT / 10);
  free(data);
  OK(ncclCommDestroy(comm));
}

/* Also runs reductions that cannot use the accumulator, as any job does. */
static void expect_cancelling_sum(const Job* job, const char* accumulate, float big, float sum) {
  if (accumulate != NULL) setenv("NARROWCAST_ACCUMULATE", accumulate, 1);
  ncclComm_t comm = join(job);
  const float values[] = {big, 1, -big};
  float result = -1;
  OK(ncclAllReduce(&values[job->rank], &result, 1, ncclFloat32, ncclSum, comm, NULL));
  EXPECT(result == sum);
  OK(ncclAllReduce(&values[job->rank], &result, 1, ncclFloat32, ncclMax, comm, NULL));
  EXPECT(result == big);
  int64_t whole = (INT64_C(1) << 60) + 1;
  OK(ncclAllReduce(&whole, &whole, 1, ncclInt64, ncclSum, comm, NULL));
  EXPECT(whole == (INT64_C(3) << 60) + 3);
  OK(ncclCommDestroy(comm));
}

TEST(wide_keeps_float32_in_float32, 3) { expect_cancelling_sum(job, "wide", 0x1p30F, 0); }

TEST(a_named_accumulator_is_used, 3) { expect_cancelling_sum(job, " FP64 ", 0x1p30F, 1); }

TEST(the_default_loses_nothing, 3) { expect_cancelling_sum(job, NULL, 0x1p100F, 1); }

TEST(exact_loses_nothing, 3) { expect_cancelling_sum(job, "exact", 0x1p100F, 1); }

/* The shortest calls that a wire compresses have 64 KiB. */
enum { WIRE_FLOATS = 16384, WIRE_HALVES = 32768 };

TEST(a_wire_rounds_only_long_sums_of_float32, 2) {
  setenv("NARROWCAST_WIRE", "bf16", 1);
  ncclComm_t comm = join(job);
  static const float own[WIRE_FLOATS] = {1 + 0x1p-12F};
  static float result[WIRE_FLOATS];
  OK(ncclAllReduce(own, result, WIRE_FLOATS, ncclFloat32, ncclSum, comm, NULL));
  EXPECT(result[0] == 2);
  OK(ncclAllReduce(own, result, WIRE_FLOATS - 1, ncclFloat32, ncclSum, comm, NULL));
  EXPECT(result[0] == 2 * own[0]);
  OK(ncclReduceScatter(own, result, WIRE_FLOATS / 2, ncclFloat32, ncclSum, comm, NULL));
  EXPECT(result[0] == (job->rank == 0 ? 2 : 0));
  OK(ncclAllReduce(own, result, WIRE_FLOATS, ncclFloat32, ncclMax, comm, NULL));
  EXPECT(result[0] == own[0]);
  OK(ncclBroadcast(own, result, WIRE_FLOATS, ncclFloat32, 0, comm, NULL));
  EXPECT(result[0] == own[0]);
  static double precise[WIRE_FLOATS] = {1 + 0x1p-12};
  OK(ncclAllReduce(precise, precise, WIRE_FLOATS, ncclFloat64, ncclSum, comm, NULL));
  EXPECT(precise[0] == 2 * own[0]);
  OK(ncclCommDestroy(comm));
}

TEST(a_count_and_a_loss_travel_whole, 3) {
  setenv("NARROWCAST_WIRE", "int8/128", 1);
  ncclComm_t comm = join(job);
  float data[] = {524288, 2.5F};
  OK(ncclAllReduce(data, data, 2, ncclFloat32, ncclSum, comm, NULL));
  EXPECT(data[0] == 1572864 && data[1] == 7.5F);
  OK(ncclCommDestroy(comm));
}

TEST(a_scaled_wire_has_a_scale_for_each_block_of_float32_or_bfloat16, 2) {
  setenv("NARROWCAST_WIRE", "int8/2", 1);
  ncclComm_t comm = join(job);
  static float data[WIRE_FLOATS] = {127, 1.25F, 127 * 1024, 2.25F * 1024};
  static uint16_t halves[WIRE_HALVES] = {0x42FE, 0x3FA0, 0x47FE, 0x4510};
  for (int i = 0; i < 4; ++i) EXPECT(value_of(&BFLOAT16, halves[i]) == data[i]);
  OK(ncclAllReduce(data, data, WIRE_FLOATS, ncclFloat32, ncclAvg, comm, NULL));
  OK(ncclAllReduce(halves, halves, WIRE_HALVES, ncclBfloat16, ncclAvg, comm, NULL));
  const float expected[] = {127, 1, 127 * 1024, 2 * 1024};
  for (int i = 0; i < 4; ++i) {
    EXPECT(data[i] == expected[i] && value_of(&BFLOAT16, halves[i]) == expected[i]);
  }
  OK(ncclCommDestroy(comm));
}

TEST(a_wire_that_is_no_narrower_than_the_data_is_not_used, 2) {
  setenv("NARROWCAST_WIRE", "fp16", 1);
  ncclComm_t comm = join(job);
  enum { TWO_TO_THE_100 = 0x7180, TWO_TO_THE_101 = 0x7200 };
  static uint16_t data[WIRE_HALVES] = {TWO_TO_THE_100};
  OK(ncclAllReduce(data, data, WIRE_HALVES, ncclBfloat16, ncclSum, comm, NULL));
  EXPECT(data[0] == TWO_TO_THE_101);
  OK(ncclCommDestroy(comm));
}

TEST(a_call_in_a_group_reads_what_the_one_before_it_wrote, 2) {
  ncclComm_t comm = join(job);
  float value = 1;
  ncclRedOp_t thrice = ncclSum;
  OK(ncclRedOpCreatePreMulSum(&thrice, &(float){3}, ncclFloat32, ncclScalarHostImmediate, comm));
  OK(ncclGroupStart());
  for (int i = 0; i < 4; ++i) {
    OK(ncclAllReduce(&value, &value, 1, ncclFloat32, i == 2 ? thrice : ncclSum, comm, NULL));
  }
  OK(ncclGroupEnd());
  EXPECT(value == 48);
  OK(ncclCommDestroy(comm));
}

TEST(each_rank_multiplies_by_its_own_factor_and_the_sum_rounds_once, 3) {
  ncclComm_t comm = join(job);
  const uint16_t factors[] = {0x3EAB, 0xBFC1, 0x4049};
  uint16_t scalar = factors[job->rank];
  ncclRedOp_t op = ncclSum;
  OK(ncclRedOpCreatePreMulSum(&op, &scalar, ncclBfloat16, ncclScalarHostImmediate, comm));
  scalar = 0;
  void* data = inputs_of(&BFLOAT16, job->rank, COUNT);
  static uint16_t reduced[COUNT];
  OK(ncclGroupStart());
  OK(ncclReduce(data, job->rank == 0 ? reduced : NULL, COUNT, ncclBfloat16, op, 0, comm, NULL));
  OK(ncclAllReduce(data, data, COUNT, ncclBfloat16, op, comm, NULL));
  OK(ncclRedOpDestroy(op, comm));
  OK(ncclGroupEnd());
  for (int i = 0; i < COUNT; ++i) {
    float sum = 0;
    for (int rank = 0; rank < job->size; ++rank) {
      sum += value_of(&BFLOAT16, factors[rank]) * input_value(&BFLOAT16, rank, i);
    }
    EXPECT(value_at(&BFLOAT16, data, i) == nearest(&BFLOAT16, sum));
    EXPECT(job->rank != 0 || value_at(&BFLOAT16, reduced, i) == nearest(&BFLOAT16, sum));
  }
  FAILS(ncclAllReduce(data, data, 1, ncclBfloat16, op, comm, NULL), ncclInvalidArgument,
        "names no operator");
  FAILS(ncclRedOpDestroy(op, comm), ncclInvalidArgument, "destroyed already");
  free(data);
  OK(ncclCommDestroy(comm));
}

TEST(a_resident_factor_is_read_when_a_long_sum_runs, 2) {
  enum { SHARE = 2500001 };
  ncclComm_t comm = join(job);
  int32_t scalar = 0;
  ncclRedOp_t op = ncclSum;
  OK(ncclRedOpCreatePreMulSum(&op, &scalar, ncclInt32, ncclScalarDevice, comm));
  scalar = job->rank + 2;
  static int32_t data[2 * SHARE];
  static int32_t share[SHARE];
  for (int i = 0; i < 2 * SHARE; ++i) data[i] = i;
  OK(ncclReduceScatter(data, share, SHARE, ncclInt32, op, comm, NULL));
  for (int i = 0; i < SHARE; ++i) EXPECT(share[i] == 5 * (job->rank * SHARE + i));
  FAILS(ncclAllReduce(data, data, 1, ncclFloat32, op, comm, NULL), ncclInvalidArgument,
        "created for int32, not for float32");
  OK(ncclCommDestroy(comm));
}
