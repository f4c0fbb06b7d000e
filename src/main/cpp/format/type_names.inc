// The one table of the types' spellings. names.cc compiles it in. The Java library carries it as a
// resource, since DataType must work where there is no native code.
//
// A row is a type, a colon, and spellings of that type, its own first. "A|B|C" stands for A where
// long double is float80, B where it is float128, and C where it is float64, or B if there is no C.
// A spelling with a dot is there because the module changes the meaning.
R"(
bool: bool boolean bool_ MPI_C_BOOL MPI_CXX_BOOL
int8: int8 i8 int8_t ncclInt8 UCC_DT_INT8 MPI_INT8_T MPI_INTEGER1 char schar signed_char ncclChar
int8: MPI_CHAR MPI_SIGNED_CHAR numpy.byte np.byte
uint8: uint8 u8 uint8_t ncclUint8 UCC_DT_UINT8 MPI_UINT8_T uchar ubyte unsigned_char
uint8: MPI_UNSIGNED_CHAR MPI_BYTE
int16: int16 i16 int16_t ncclInt16 UCC_DT_INT16 MPI_INT16_T MPI_INTEGER2 short MPI_SHORT
uint16: uint16 u16 uint16_t ncclUint16 UCC_DT_UINT16 MPI_UINT16_T ushort unsigned_short
uint16: MPI_UNSIGNED_SHORT
int32: int32 i32 int32_t ncclInt32 UCC_DT_INT32 MPI_INT32_T MPI_INTEGER4 int intc ncclInt MPI_INT
int32: MPI_INTEGER
uint32: uint32 u32 uint32_t ncclUint32 UCC_DT_UINT32 MPI_UINT32_T uint uintc unsigned unsigned_int
uint32: MPI_UNSIGNED
int64: int64 i64 int64_t ncclInt64 UCC_DT_INT64 MPI_INT64_T MPI_INTEGER8 long longlong long_long
int64: ptrdiff ptrdiff_t MPI_LONG MPI_LONG_LONG MPI_LONG_LONG_INT MPI_AINT MPI_OFFSET MPI_COUNT
int64: numpy.int np.int
uint64: uint64 u64 uint64_t ncclUint64 UCC_DT_UINT64 MPI_UINT64_T ulong ulonglong unsigned_long
uint64: unsigned_long_long size size_t MPI_UNSIGNED_LONG MPI_UNSIGNED_LONG_LONG numpy.uint np.uint
float16: float16 fp16 f16 half ncclHalf ncclFloat16 UCC_DT_FLOAT16 MPIX_SHORT_FLOAT MPIX_C_FLOAT16
float16: MPI_REAL2
bfloat16: bfloat16 bf16 ncclBfloat16 UCC_DT_BFLOAT16 MPIX_BFLOAT16
float32: float32 fp32 f32 float single ncclFloat ncclFloat32 UCC_DT_FLOAT32 MPI_FLOAT MPI_REAL
float32: MPI_REAL4
float64: float64 fp64 f64 double ncclDouble ncclFloat64 UCC_DT_FLOAT64 MPI_DOUBLE
float64: MPI_DOUBLE_PRECISION MPI_REAL8 numpy.float np.float
float128: float128 fp128 f128 binary128 quad MPI_REAL16
float80: float80 fp80 f80
complex32: complex32 c32 chalf float16_complex MPI_COMPLEX4 MPIX_C_SHORT_FLOAT_COMPLEX
complex32: MPIX_CXX_SHORT_FLOAT_COMPLEX
complex64: complex64 c64 csingle cfloat float_complex float32_complex UCC_DT_FLOAT32_COMPLEX
complex64: MPI_COMPLEX MPI_COMPLEX8 MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX MPI_CXX_FLOAT_COMPLEX
complex128: complex128 c128 cdouble double_complex float64_complex UCC_DT_FLOAT64_COMPLEX
complex128: MPI_DOUBLE_COMPLEX MPI_COMPLEX16 MPI_C_DOUBLE_COMPLEX MPI_CXX_DOUBLE_COMPLEX
complex128: numpy.cfloat np.cfloat
complex256: complex256 c256 MPI_COMPLEX32
complex160: complex160
e4m3b15: e4m3b15 float8_e4m3b15 fp8_e4m3b15 f8_e4m3b15 fp8e4m3b15 f8e4m3b15
e4m3b15fn: e4m3b15fn float8_e4m3b15fn fp8_e4m3b15fn f8_e4m3b15fn fp8e4m3b15fn f8e4m3b15fn fp8e4b15
e4m3b15fn: float8e4b15
e4m3fn: e4m3fn float8_e4m3fn fp8_e4m3fn f8_e4m3fn fp8e4m3fn f8e4m3fn e4m3 F8_E4M3 fp8_e4m3 f8e4m3
e4m3fn: fp8e4m3 fp8e4nv float8e4nv ncclFloat8e4m3
e5m2: e5m2 float8_e5m2 fp8_e5m2 f8_e5m2 fp8e5m2 f8e5m2 fp8e5 float8e5 ncclFloat8e5m2
e4m3fnuz: e4m3fnuz float8_e4m3fnuz fp8_e4m3fnuz f8_e4m3fnuz fp8e4m3fnuz f8e4m3fnuz fp8e4b8
e4m3fnuz: float8e4b8
e5m2fnuz: e5m2fnuz float8_e5m2fnuz fp8_e5m2fnuz f8_e5m2fnuz fp8e5m2fnuz f8e5m2fnuz fp8e5b16
e5m2fnuz: float8e5b16
e4m3b11fnuz: e4m3b11fnuz float8_e4m3b11fnuz fp8_e4m3b11fnuz f8_e4m3b11fnuz fp8e4m3b11fnuz
e4m3b11fnuz: f8e4m3b11fnuz
e4m3ieee: e4m3ieee float8_e4m3ieee fp8_e4m3ieee f8_e4m3ieee fp8e4m3ieee f8e4m3ieee float8_e4m3
e3m4: e3m4 float8_e3m4 fp8_e3m4 f8_e3m4 fp8e3m4 f8e3m4
e2m1fn: e2m1fn float4_e2m1fn e2m1 fp4 f4 float4_e2m1fn_x2
e8m0fnu: e8m0fnu float8_e8m0fnu e8m0 F8_E8M0
e2m3fn: e2m3fn float6_e2m3fn e2m3 F6_E2M3 fp6_e2m3 fp6e2m3
e3m2fn: e3m2fn float6_e3m2fn e3m2 F6_E3M2 fp6_e3m2 fp6e3m2
float80|float128|float64: longdouble long_double MPI_LONG_DOUBLE
float80|float128: UCC_DT_FLOAT128 numpy.float128 np.float128
complex160|complex256|complex128: clongdouble long_double_complex MPI_C_LONG_DOUBLE_COMPLEX
complex160|complex256|complex128: MPI_CXX_LONG_DOUBLE_COMPLEX
complex160|complex256: float128_complex UCC_DT_FLOAT128_COMPLEX numpy.complex256 np.complex256
)"
