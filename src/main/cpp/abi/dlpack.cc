#include <algorithm>
#include <memory>
#include <vector>

#include "abi/arguments.h"
#include "abi/dlpack_layout.h"
#include "abi/guard.h"

using namespace narrowcast;
using namespace narrowcast::abi;

namespace {

using Sides = std::vector<int64_t>;

struct TypeRow {
  int32_t id;
  dlpack::TypeCode code;
};

constexpr TypeRow kTypes[] = {
    {NCAST_BOOL, dlpack::kBool},
    {NCAST_INT8, dlpack::kInt},
    {NCAST_INT16, dlpack::kInt},
    {NCAST_INT32, dlpack::kInt},
    {NCAST_INT64, dlpack::kInt},
    {NCAST_UINT8, dlpack::kUnsigned},
    {NCAST_UINT16, dlpack::kUnsigned},
    {NCAST_UINT32, dlpack::kUnsigned},
    {NCAST_UINT64, dlpack::kUnsigned},
    {NCAST_FLOAT16, dlpack::kFloat},
    {NCAST_FLOAT32, dlpack::kFloat},
    {NCAST_FLOAT64, dlpack::kFloat},
    {NCAST_FLOAT128, dlpack::kFloat},
    {NCAST_BFLOAT16, dlpack::kBfloat},
    {NCAST_COMPLEX32, dlpack::kComplex},
    {NCAST_COMPLEX64, dlpack::kComplex},
    {NCAST_COMPLEX128, dlpack::kComplex},
    {NCAST_FLOAT8_E3M4, dlpack::kE3m4},
    {NCAST_FLOAT8_E4M3IEEE, dlpack::kE4m3},
    {NCAST_FLOAT8_E4M3B11FNUZ, dlpack::kE4m3b11fnuz},
    {NCAST_FLOAT8_E4M3FN, dlpack::kE4m3fn},
    {NCAST_FLOAT8_E4M3FNUZ, dlpack::kE4m3fnuz},
    {NCAST_FLOAT8_E5M2, dlpack::kE5m2},
    {NCAST_FLOAT8_E5M2FNUZ, dlpack::kE5m2fnuz},
    {NCAST_FLOAT8_E8M0FNU, dlpack::kE8m0fnu},
    {NCAST_FLOAT4_E2M1FN, dlpack::kE2m1fn},
    {NCAST_FLOAT6_E2M3FN, dlpack::kE2m3fn},
    {NCAST_FLOAT6_E3M2FN, dlpack::kE3m2fn},
};

std::string describe(const Sides& sides) {
  std::string list;
  for (const int64_t side : sides) list += text(list.empty() ? "" : ", ", side);
  return "[" + list + "]";
}

Sides read_sides(const int64_t* sides, int32_t dimensions) {
  if (dimensions < 0 || dimensions > NCAST_MOST_DIMENSIONS) {
    fail(NCAST_INVALID_ARGUMENT, "the tensor has ", dimensions,
         " dimensions; the limits are 0 and ", +NCAST_MOST_DIMENSIONS);
  }
  if (dimensions == 0) return {};
  return {&required(sides, "the shape"), sides + dimensions};
}

int64_t count_of(const Sides& shape) {
  int64_t product = 1;
  for (const int64_t side : shape) {
    if (side < 0 || __builtin_mul_overflow(product, std::max<int64_t>(side, 1), &product) ||
        product > INT64_MAX / 64) {
      fail(NCAST_INVALID_ARGUMENT, "the shape ", describe(shape), " is negative or overflows");
    }
  }
  return std::count(shape.begin(), shape.end(), 0) == 0 ? product : 0;
}

Sides row_major_strides(const Sides& shape) {
  Sides strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) {
    strides[i - 2] = strides[i - 1] * std::max<int64_t>(shape[i - 1], 1);
  }
  return strides;
}

/// The stride of a side of 1 is never used, and producers put anything there.
void require_contiguous(const Sides& shape, const int64_t* given) {
  if (count_of(shape) == 0 || given == nullptr) return;
  const Sides strides(given, given + shape.size());
  const Sides wanted = row_major_strides(shape);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1 && strides[i] != wanted[i]) {
      fail(NCAST_INVALID_ARGUMENT, "a tensor of shape ", describe(shape), " and strides ",
           describe(strides), " is not contiguous; make it so before sharing it");
    }
  }
}

int32_t type_of(const dlpack::ManagedTensor& managed) {
  const dlpack::Tensor& tensor = managed.tensor;
  if (tensor.bits < 8 && (managed.flags & dlpack::kSubBytePadded) != 0) {
    fail(NCAST_UNSUPPORTED, "values of ", +tensor.bits, " bits must be packed, not padded");
  }
  const bool lanes_fit = tensor.lanes == 1 || (tensor.lanes == 2 && tensor.bits == 4);
  for (const TypeRow& row : kTypes) {
    if (lanes_fit && row.code == tensor.code && kFormats[row.id].bits == tensor.bits) return row.id;
  }
  fail(NCAST_UNSUPPORTED, "no type has DLPack's code ", +tensor.code, " with ", +tensor.bits,
       " bits and ", tensor.lanes, " lanes");
}

int32_t device_of(const dlpack::Tensor& tensor) {
  const int32_t type = tensor.device_type;
  if (type == dlpack::kCpu || type == dlpack::kCudaHost) return NCAST_CPU;
  if ((type == dlpack::kCuda || type == dlpack::kCudaManaged) && tensor.device_id >= 0) {
    return tensor.device_id;
  }
  fail(NCAST_UNSUPPORTED, "DLPack's device ", tensor.device_id, " of type ", type,
       " is neither the CPU nor a CUDA device");
}

/// What an exported tensor's deleter frees.
struct Export {
  dlpack::ManagedTensor managed{};
  Sides shape;
  Sides strides;
  ncast_release release = nullptr;
  void* context = nullptr;

  static void destroy(dlpack::ManagedTensor* managed) {
    const std::unique_ptr<Export> self(static_cast<Export*>(managed->context));
    if (self->release != nullptr) self->release(self->context);
  }
};

/// Sets the tensor's type, and changes the shape where an element does not map to one of DLPack's.
void choose_type(const Format& format, dlpack::Tensor& tensor, Sides& shape) {
  const TypeRow* row = std::find_if(std::begin(kTypes), std::end(kTypes),
                                    [&](const TypeRow& other) { return other.id == format.id; });
  const bool has_code = row != std::end(kTypes);
  tensor.code = has_code ? row->code : dlpack::kUnsigned;
  tensor.bits = has_code ? format.bits : 8;
  tensor.lanes = 1;
  if (!has_code && format.bits > 8) shape.push_back(format.bits / 8);
  // PyTorch takes 4-bit values only in pairs.
  if (format.bits == 4 && !shape.empty() && shape.back() % 2 == 0) {
    tensor.lanes = 2;
    shape.back() /= 2;
  }
}

dlpack::ManagedTensor& managed_at(ncast_dlpack tensor) {
  return required(static_cast<dlpack::ManagedTensor*>(tensor), "the DLPack tensor");
}

}  // namespace

ncast_status ncast_dlpack_read(ncast_dlpack tensor, ncast_buffer* buffer, int64_t* shape,
                               int32_t* dimensions, int32_t* read_only) {
  return guard([&] {
    const dlpack::ManagedTensor& managed = managed_at(tensor);
    if (managed.major != dlpack::kMajorVersion) {
      fail(NCAST_UNSUPPORTED, "the tensor has DLPack version ", managed.major, ".", managed.minor,
           "; it must be a DLManagedTensorVersioned of version 1");
    }
    const dlpack::Tensor& given = managed.tensor;
    const int32_t type = type_of(managed);
    Sides sides = read_sides(given.shape, given.dimensions);
    require_contiguous(sides, given.strides);
    if (given.lanes > 1) (sides.empty() ? sides.emplace_back(1) : sides.back()) *= given.lanes;
    void* data =
        given.data == nullptr ? nullptr : static_cast<char*>(given.data) + given.byte_offset;
    const ncast_buffer found{data, count_of(sides), type, device_of(given)};
    read_buffer(&found, "the DLPack tensor");
    required(buffer, "the place for the buffer") = found;
    std::copy(sides.begin(), sides.end(), &required(shape, "the place for the shape"));
    required(dimensions, "the place for the dimensions") = static_cast<int32_t>(sides.size());
    required(read_only, "the place for the flag") =
        (managed.flags & dlpack::kReadOnly) != 0 ? 1 : 0;
  });
}

ncast_status ncast_dlpack_delete(ncast_dlpack tensor) {
  return guard([&] {
    dlpack::ManagedTensor& managed = managed_at(tensor);
    if (managed.deleter != nullptr) managed.deleter(&managed);
  });
}

ncast_status ncast_dlpack_create(const ncast_buffer* buffer, const int64_t* shape,
                                 int32_t dimensions, int32_t read_only, ncast_release release,
                                 void* context, ncast_dlpack* tensor) {
  return guard([&] {
    const Buffer data = read_buffer(buffer, "the tensor");
    ncast_dlpack& result = required(tensor, "the place for the DLPack tensor");
    auto exported = std::make_unique<Export>();
    exported->shape = read_sides(shape, dimensions);
    if (count_of(exported->shape) != data.count) {
      fail(NCAST_INVALID_ARGUMENT, data.count, " elements do not have the shape ",
           describe(exported->shape));
    }
    dlpack::Tensor view{};
    choose_type(*data.format, view, exported->shape);
    exported->strides = row_major_strides(exported->shape);
    exported->release = release;
    exported->context = context;
    view.data = data.count == 0 ? nullptr : data.data;
    view.device_type = data.device == NCAST_CPU ? dlpack::kCpu : dlpack::kCuda;
    view.device_id = std::max(data.device, 0);
    view.dimensions = static_cast<int32_t>(exported->shape.size());
    view.shape = exported->shape.data();
    view.strides = exported->strides.data();
    const uint64_t flags = read_only != 0 ? dlpack::kReadOnly : 0;
    exported->managed = {
        dlpack::kMajorVersion, dlpack::kMinorVersion, exported.get(), Export::destroy, flags, view};
    result = &exported.release()->managed;
  });
}
