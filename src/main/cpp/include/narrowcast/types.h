/* The one table of number types. Ids are part of the ABI and of stored data: only append. */
#ifndef NARROWCAST_TYPES_H_
#define NARROWCAST_TYPES_H_

/* Columns: constant, id, name, kind, bits in memory, exponent bits, stored fraction bits, bias, and
 * which codes are not finite. A complex row describes each of its two parts. Elements of fewer than
 * 8 bits lie end to end, low bits first. */
/* clang-format off */
#define NCAST_TYPE_TABLE(ROW)                                                          \
  ROW(BOOL,                0, "bool",        kBool,       8,  0,   0,     0, kNone)    \
  ROW(INT8,                1, "int8",        kSigned,     8,  0,   0,     0, kNone)    \
  ROW(UINT8,               2, "uint8",       kUnsigned,   8,  0,   0,     0, kNone)    \
  ROW(INT16,               3, "int16",       kSigned,    16,  0,   0,     0, kNone)    \
  ROW(UINT16,              4, "uint16",      kUnsigned,  16,  0,   0,     0, kNone)    \
  ROW(INT32,               5, "int32",       kSigned,    32,  0,   0,     0, kNone)    \
  ROW(UINT32,              6, "uint32",      kUnsigned,  32,  0,   0,     0, kNone)    \
  ROW(INT64,               7, "int64",       kSigned,    64,  0,   0,     0, kNone)    \
  ROW(UINT64,              8, "uint64",      kUnsigned,  64,  0,   0,     0, kNone)    \
  ROW(FLOAT16,             9, "float16",     kFloat,     16,  5,  10,    15, kIeee)    \
  ROW(BFLOAT16,           10, "bfloat16",    kFloat,     16,  8,   7,   127, kIeee)    \
  ROW(FLOAT32,            11, "float32",     kFloat,     32,  8,  23,   127, kIeee)    \
  ROW(FLOAT64,            12, "float64",     kFloat,     64, 11,  52,  1023, kIeee)    \
  ROW(FLOAT128,           13, "float128",    kFloat,    128, 15, 112, 16383, kIeee)    \
  ROW(FLOAT80,            14, "float80",     kFloat,    128, 15,  63, 16383, kIeee)    \
  ROW(COMPLEX32,          15, "complex32",   kComplex,   32,  5,  10,    15, kIeee)    \
  ROW(COMPLEX64,          16, "complex64",   kComplex,   64,  8,  23,   127, kIeee)    \
  ROW(COMPLEX128,         17, "complex128",  kComplex,  128, 11,  52,  1023, kIeee)    \
  ROW(COMPLEX256,         18, "complex256",  kComplex,  256, 15, 112, 16383, kIeee)    \
  ROW(COMPLEX160,         19, "complex160",  kComplex,  256, 15,  63, 16383, kIeee)    \
  ROW(FLOAT8_E4M3B15,     20, "e4m3b15",     kFloat,      8,  4,   3,    15, kTopAndMinusZero) \
  ROW(FLOAT8_E4M3B15FN,   21, "e4m3b15fn",   kFloat,      8,  4,   3,    15, kNone)    \
  ROW(FLOAT8_E4M3FN,      22, "e4m3fn",      kFloat,      8,  4,   3,     7, kAllOnes) \
  ROW(FLOAT8_E5M2,        23, "e5m2",        kFloat,      8,  5,   2,    15, kIeee)    \
  ROW(FLOAT8_E4M3FNUZ,    24, "e4m3fnuz",    kFloat,      8,  4,   3,     8, kMinusZero) \
  ROW(FLOAT8_E5M2FNUZ,    25, "e5m2fnuz",    kFloat,      8,  5,   2,    16, kMinusZero) \
  ROW(FLOAT8_E4M3B11FNUZ, 26, "e4m3b11fnuz", kFloat,      8,  4,   3,    11, kMinusZero) \
  ROW(FLOAT8_E4M3IEEE,    27, "e4m3ieee",    kFloat,      8,  4,   3,     7, kIeee)    \
  ROW(FLOAT8_E3M4,        28, "e3m4",        kFloat,      8,  3,   4,     3, kIeee)    \
  ROW(FLOAT4_E2M1FN,      29, "e2m1fn",      kFloat,      4,  2,   1,     1, kNone)    \
  ROW(FLOAT8_E8M0FNU,     30, "e8m0fnu",     kScale,      8,  8,   0,   127, kAllOnes) \
  ROW(FLOAT6_E2M3FN,      31, "e2m3fn",      kFloat,      6,  2,   3,     1, kNone)    \
  ROW(FLOAT6_E3M2FN,      32, "e3m2fn",      kFloat,      6,  3,   2,     3, kNone)
/* clang-format on */

#define NCAST_TYPE_CONSTANT(constant, id, ...) NCAST_##constant = (id),
/* NCAST_FLOAT32, NCAST_FLOAT8_E4M3B15 and so on. */
enum { NCAST_TYPE_TABLE(NCAST_TYPE_CONSTANT) NCAST_TYPE_COUNT };
#undef NCAST_TYPE_CONSTANT

#endif /* NARROWCAST_TYPES_H_ */
