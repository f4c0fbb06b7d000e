#pragma once

#include <cstdint>

/// The binary layout and the numbers of DLPack 1.x. Distributions package only 0.x of its header.
namespace narrowcast::dlpack {

constexpr uint32_t kMajorVersion = 1;
/// The version that added the codes of 8, 6 and 4 bits.
constexpr uint32_t kMinorVersion = 1;

constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kSubBytePadded = 4;

enum DeviceType : int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };

enum TypeCode : uint8_t {
  kInt = 0,
  kUnsigned = 1,
  kFloat = 2,
  kBfloat = 4,
  kComplex = 5,
  kBool = 6,
  kE3m4 = 7,
  kE4m3 = 8,
  kE4m3b11fnuz = 9,
  kE4m3fn = 10,
  kE4m3fnuz = 11,
  kE5m2 = 12,
  kE5m2fnuz = 13,
  kE8m0fnu = 14,
  kE2m3fn = 15,
  kE3m2fn = 16,
  kE2m1fn = 17,
};

struct Tensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t dimensions;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  /// In elements. Before 1.2, null meant row-major.
  int64_t* strides;
  uint64_t byte_offset;
};

struct ManagedTensor {
  uint32_t major;
  uint32_t minor;
  void* context;
  void (*deleter)(ManagedTensor* self);
  uint64_t flags;
  Tensor tensor;
};

static_assert(sizeof(Tensor) == 48 && sizeof(ManagedTensor) == 80);

}  // namespace narrowcast::dlpack
