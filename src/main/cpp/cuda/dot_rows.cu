#include "backend/load_store.h"
#include "cuda/kernels.cuh"
#include "cuda/nibbles.cuh"
#include "cuda/scratch.cuh"
#include "cuda/tensors.cuh"
#include "cuda/upcast.cuh"

// A team of up to 32 threads takes a few rows together, each thread a run of 8 columns at a time.
// The query has up to eight times the bytes of a row, so its runs are loaded once for all of them.
namespace narrowcast::cuda {
namespace {

constexpr int kRun = 8;
/// So many of a thread's runs are added in float32 before their sum joins a float64 total.
constexpr int kRunsInPiece = 16;
constexpr int kSmallestTeam = 8;
constexpr int kThreads = 128;

struct DotLaunch {
  DotRowsJob job;
  VectorCodec codec;
  int team;
  /// Whether every run is whole and aligned, so that loads need no check.
  bool is_regular;
  /// The logarithm of a block's length.
  int block_shift;
};

/// Reads codes of a fixed width, and knows the path of their conversion.
template <int kBits, Path kPath>
struct CodeReader {
  static constexpr int kRows = kBits <= 8 ? 8 : 4;
  using Codes = Pack<kBits>;

  __device__ __forceinline__ static Codes load_regular(const char* row, int64_t column) {
    return reinterpret_cast<const Codes*>(row)[column / kRun];
  }

  __device__ __forceinline__ static Codes load_any(const DotLaunch& launch, int64_t row,
                                                   int64_t column) {
    const int64_t offset = column / kRun * kBits;
    return fetch<kBits>(launch.job.codes_of(row), offset, launch.job.row_bytes() - offset);
  }

  __device__ __forceinline__ static Values<kRun> values_of(const VectorCodec& codec,
                                                           const Codes& codes) {
    if constexpr (kBits == 4) {
      return widen_by_shifts(codec, {{spread_nibbles({{codes.words[0]}}).words[0],
                                      spread_nibbles({{codes.words[0] >> 16}}).words[0]}});
    } else if constexpr (kPath == Path::kSoftware) {
      if (__builtin_expect(holds_rare_codes(codec, codes), false)) return widen_rare(codec, codes);
      return widen_by_shifts(codec, codes);
    } else if constexpr (kPath == Path::kInt8) {
      // The conversion instruction has an eighth of an addition's rate. As the low byte of 2^23, a
      // code that is offset by 128 needs only a subtraction.
      Values<kRun> values;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const uint32_t offset_codes = codes.words[i / 4] ^ 0x80 * kEachByte;
        values.at[i] = float_of(__byte_perm(offset_codes, power_of_two_bits(23), 0x7440 + i % 4)) -
                       (0x1p23F + 128);
      }
      return values;
    } else {
      return widen<kBits / 8, kRun, kPath>(codec, codes);
    }
  }

 private:
  __device__ __forceinline__ static Values<kRun> widen_by_shifts(const VectorCodec& codec,
                                                                 const Pack<kRun>& codes) {
    Values<kRun> values = widen<1, kRun, Path::kSoftware>(codec, codes);
#pragma unroll
    for (float& value : values.at) value *= codec.unit;
    return values;
  }

  __device__ __noinline__ static Values<kRun> widen_rare(const VectorCodec& codec,
                                                         Pack<kRun> codes) {
    return upcast<1, kRun>(codec, codes);
  }
};

/// Reads any codes in any blocks one at a time, and applies their block scales.
struct ElementReader {
  static constexpr int kRows = 1;
  using Codes = Values<kRun>;

  __device__ __forceinline__ static Codes load_regular(const char*, int64_t) { return {}; }

  __device__ __noinline__ static Codes load_any(const DotLaunch& launch, int64_t row,
                                                int64_t column) {
    const DotRowsJob& job = launch.job;
    Codes values{};
#pragma unroll 1
    for (int i = 0; i < kRun && column + i < job.shape.columns; ++i) {
      values.at[i] =
          static_cast<float>(load_double(job.scheme.code, job.codes_of(row), column + i));
      if (!job.has_block_scales()) continue;
      const float scale = job.scale(job.first_scale(row) + (column + i) / job.block.columns);
      values.at[i] = Scaler::finite_product(values.at[i], scale);
    }
    return values;
  }

  __device__ __forceinline__ static Values<kRun> values_of(const VectorCodec&, const Codes& codes) {
    return codes;
  }
};

__device__ __noinline__ void store_score(const DotRowsJob& job, int64_t row, double sum) {
  if (job.has_row_scales()) sum *= job.scale(job.first_scale(row));
  store_double(job.encoding, job.scores, row, sum, row);
}

/// A thread's part in a team's rows. Rows past the last are read as the last, and not stored.
template <class Reader, bool kHasBlocks>
class RowSums {
 public:
  static constexpr int kRows = Reader::kRows;

  __device__ __forceinline__ RowSums(const DotLaunch& launch, int64_t first_row)
      : launch_(launch), job_(launch.job), first_row_(first_row) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      codes_[r] = job_.codes_of(row(r));
      if constexpr (kHasBlocks) first_scales_[r] = job_.first_scale(row(r));
      sums_[r] = 0;
    }
  }

  __device__ __forceinline__ void add_run(int64_t column) {
    typename Reader::Codes codes[kRows];
    Pack<4 * kRun> query;
    if (launch_.is_regular) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) codes[r] = Reader::load_regular(codes_[r], column);
      query = static_cast<const Pack<4 * kRun>*>(job_.query)[column / kRun];
    } else {
#pragma unroll
      for (int r = 0; r < kRows; ++r) codes[r] = Reader::load_any(launch_, row(r), column);
      query = fetch<4 * kRun>(job_.query, 4 * column, 4 * (job_.shape.columns - column));
    }
    float scales[kRows];
    if constexpr (kHasBlocks) read_scales(column, scales);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Values<kRun> values = Reader::values_of(launch_.codec, codes[r]);
      float sum = kHasBlocks ? 0 : sums_[r];
#pragma unroll
      for (int i = 0; i < kRun; ++i) sum = fmaf(values.at[i], float_of(query.words[i]), sum);
      if constexpr (kHasBlocks) sum = fmaf(sum, scales[r], sums_[r]);
      sums_[r] = sum;
    }
  }

  /// Returns the team's sum of row `member`, and starts again. The whole warp calls it.
  __device__ __forceinline__ float take(int member) {
    for (int step = launch_.team / 2; step >= kRows; step /= 2) {
#pragma unroll
      for (float& sum : sums_) sum += __shfl_xor_sync(kWholeWarp, sum, step);
    }
    // From here on each thread gives half of its rows to a partner, and takes the other half's.
#pragma unroll
    for (int step = kRows / 2; step > 0; step /= 2) {
      const bool keeps_upper = (member & step) != 0;
#pragma unroll
      for (int r = 0; r < step; ++r) {
        const float given = keeps_upper ? sums_[r] : sums_[r + step];
        const float kept = keeps_upper ? sums_[r + step] : sums_[r];
        sums_[r] = kept + __shfl_xor_sync(kWholeWarp, given, step);
      }
    }
    const float mine = sums_[0];
#pragma unroll
    for (float& sum : sums_) sum = 0;
    return mine;
  }

 private:
  __device__ __forceinline__ int64_t row(int r) const {
    return lesser(first_row_ + r, job_.shape.rows - 1);
  }

  __device__ __forceinline__ void read_scales(int64_t column, float* scales) const {
    const int64_t block = column >> launch_.block_shift;
    if (job_.scheme.rule == ScaleRule::kFloat32) {
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        scales[r] = load<float>(job_.matrix.scales, first_scales_[r] + block);
      }
      return;
    }
    uint32_t stored[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      stored[r] = load<uint8_t>(job_.matrix.scales, first_scales_[r] + block);
    }
    const float outer = job_.outer_scale();
#pragma unroll
    for (int r = 0; r < kRows; ++r) scales[r] = job_.value_of(stored[r], outer);
  }

  const DotLaunch& launch_;
  const DotRowsJob& job_;
  int64_t first_row_;
  const char* codes_[kRows];
  int64_t first_scales_[kRows];
  float sums_[kRows];
};

template <class Reader, bool kHasBlocks>
__global__ void __launch_bounds__(kThreads) dot_teams(const __grid_constant__ DotLaunch launch) {
  const Shape shape = launch.job.shape;
  const int member = threadIdx.x & (launch.team - 1);
  const int64_t first_row = (thread_index() >> (__ffs(launch.team) - 1)) * Reader::kRows;
  const int stride = launch.team * kRun;
  RowSums<Reader, kHasBlocks> sums(launch, first_row);
  double total = 0;
  for (int64_t first = 0; first < shape.columns; first += stride * kRunsInPiece) {
    const int64_t end = lesser(shape.columns, first + stride * kRunsInPiece);
#pragma unroll 1
    for (int64_t column = first + member * kRun; column < end; column += stride) {
      sums.add_run(column);
    }
    total += sums.take(member);
  }
  if (member < Reader::kRows && first_row + member < shape.rows) {
    store_score(launch.job, first_row + member, total);
  }
}

template <class Reader, bool kHasBlocks = false>
void launch_teams(const DotLaunch& launch, cudaStream_t stream) {
  const int64_t teams = divide_up(launch.job.shape.rows, Reader::kRows);
  const auto blocks = static_cast<unsigned>(divide_up(teams, kThreads / launch.team));
  dot_teams<Reader, kHasBlocks><<<blocks, kThreads, 0, stream>>>(launch);
}

template <int kBits, Path kPath>
void launch_codes(DotLaunch launch, cudaStream_t stream) {
  using Reader = CodeReader<kBits, kPath>;
  const auto address = reinterpret_cast<uintptr_t>(launch.job.matrix.codes);
  launch.is_regular =
      launch.job.shape.columns % kRun == 0 && address % alignof(typename Reader::Codes) == 0;
  if constexpr (kBits <= 8) {
    if (launch.job.has_block_scales()) return launch_teams<Reader, true>(launch, stream);
  }
  launch_teams<Reader>(launch, stream);
}

void launch_any(const DotLaunch& launch, cudaStream_t stream) {
  const Format& code = launch.job.scheme.code;
  const int64_t block = launch.job.block.columns;
  const bool has_reader = has_vector_path(code) || code.id == NCAST_INT8 || code.bits == 4;
  if (!has_reader || (launch.job.has_block_scales() && (block < kRun || (block & (block - 1))))) {
    return launch_teams<ElementReader>(launch, stream);
  }
  if (code.bits == 4) return launch_codes<4, Path::kSoftware>(launch, stream);
  switch (launch.codec.path) {
    case Path::kSoftware:
      return launch_codes<8, Path::kSoftware>(launch, stream);
    case Path::kE4m3:
      return launch_codes<8, Path::kE4m3>(launch, stream);
    case Path::kE5m2:
      return launch_codes<8, Path::kE5m2>(launch, stream);
    case Path::kInt8:
      return launch_codes<8, Path::kInt8>(launch, stream);
    case Path::kFloat16:
      return launch_codes<16, Path::kFloat16>(launch, stream);
    case Path::kBfloat16:
      return launch_codes<16, Path::kBfloat16>(launch, stream);
    case Path::kFloat32:
      return launch_codes<32, Path::kFloat32>(launch, stream);
  }
}

/// The most threads that each have four runs of a row, since a team pays for its sums in shuffles.
int team_for(int64_t columns) {
  int team = kSmallestTeam;
  while (team < kWarp && 2 * team * 4 * kRun <= columns) team *= 2;
  return team;
}

}  // namespace

void dot_rows(const DeviceInfo& device, const DotRowsJob& job, cudaStream_t stream) {
  const int64_t columns = job.shape.columns;
  DotLaunch launch{job, VectorCodec(job.scheme.code, device.hardware_fp8), team_for(columns), false,
                   highest_bit(static_cast<uint64_t>(job.block.columns))};
  const bool needs_copy =
      columns != 0 && (job.query_format.id != NCAST_FLOAT32 ||
                       reinterpret_cast<uintptr_t>(job.query) % alignof(Pack<4 * kRun>) != 0);
  const Scratch<float> copy(needs_copy ? columns : 0, stream);
  if (needs_copy) {
    cast(device, plan_cast(job.query_format, kFormats[NCAST_FLOAT32], {}, 0), job.query,
         copy.data(), columns, {stream});
    launch.job.query = copy.data();
  }
  launch_any(launch, stream);
}

}  // namespace narrowcast::cuda
