#include "nccl/premul.h"

#include <algorithm>
#include <cstring>

#include "nccl/driver.h"
#include "nccl/errors.h"

namespace narrowcast::nccl {
namespace {

/// The C ABI multiplies element by element, so the scalar is repeated, up to this many times.
constexpr int64_t kLongestPiece = int64_t{4} << 20;

ncast_buffer slice(const ncast_buffer& whole, int64_t start, int64_t count) {
  return {static_cast<char*>(whole.data) + kFormats[whole.type].bytes_for(start),
          std::min(count, whole.count - start), whole.type, whole.device};
}

void fill(const ncast_buffer& copies, const PreMulScalar& scalar, cudaStream_t stream) {
  const ncast_buffer first = slice(copies, 0, 1);
  const size_t bytes = scalar.format->bytes_for(1);
  if (scalar.address != nullptr) {
    const bool is_on_gpu = driver::device_count() > 0 && driver::knows(scalar.address);
    const ncast_buffer source{scalar.address, 1, copies.type,
                              is_on_gpu ? driver::current_device() : NCAST_CPU};
    check(ncast_copy(&source, &first, stream));
  } else if (copies.device == NCAST_CPU) {
    std::memcpy(first.data, scalar.value.data(), bytes);
  } else {
    driver::store(first.data, scalar.value.data(), bytes, stream);
  }
  for (int64_t filled = 1; filled < copies.count; filled *= 2) {
    const ncast_buffer to = slice(copies, filled, filled);
    const ncast_buffer from = slice(copies, 0, to.count);
    check(ncast_copy(&from, &to, stream));
  }
}

int32_t wide_type_of(const Format& format) {
  if (!part_of(format).is_narrow_float()) return format.id;
  return format.is_complex() ? NCAST_COMPLEX64 : NCAST_FLOAT32;
}

}  // namespace

PreMulInput::PreMulInput(const ncast_buffer& input, const PreMulScalar& scalar, cudaStream_t stream)
    : product_(input.count, wide_type_of(*scalar.format), input.device, stream) {
  const Scratch scratch(std::min(input.count, kLongestPiece), input.type, input.device, stream);
  const ncast_buffer& copies = scratch.buffer();
  fill(copies, scalar, stream);

  ncast_reduce_options multiply{};
  multiply.size = sizeof multiply;
  multiply.op = NCAST_PROD;
  multiply.accumulate = NCAST_ACCUMULATE_WIDE;
  for (int64_t start = 0; start < input.count; start += copies.count) {
    const ncast_buffer piece = slice(buffer(), start, copies.count);
    const ncast_buffer operands[] = {slice(input, start, piece.count),
                                     slice(copies, 0, piece.count)};
    check(ncast_reduce(operands, 2, &piece, &multiply, stream));
  }
}

}  // namespace narrowcast::nccl
