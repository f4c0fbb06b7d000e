#pragma once

#include "exec/cuda/tiles.cuh"

namespace narrowcast::cuda {

/// Who folds which elements, and who gets the results. Each rank owns a share, and gets all ranks'
/// inputs to it, so the bits do not depend on the algorithm.
struct ReductionJob {
  static constexpr int kEveryRank = -1;
  static constexpr int kOwner = -2;

  std::byte* input;
  std::byte* output;
  int64_t count;
  int64_t share;
  /// From one rank's share to the next; 0 where every rank folds everything.
  int64_t share_stride;
  /// The element that this rank's output starts with.
  int64_t output_start;
  int64_t first_index;
  /// The rank that gets the results, or one of the constants above.
  int32_t receiver;
  int32_t input_width;
  int32_t output_width;
  Tiling tiling;

  struct Piece {
    int64_t start;
    int count;
  };

  /// This block's part of an owner's share.
  __device__ Piece piece(int owner, int64_t round) const {
    const int64_t begin = owner * share_stride;
    const int64_t start = begin + tiling.start(round);
    return {start, tiling.length(start, lesser(begin + share, count))};
  }

  __device__ bool goes_to(int rank, int owner) const {
    return receiver == kEveryRank || rank == (receiver == kOwner ? owner : receiver);
  }

  __device__ std::byte* input_of(Piece piece) const { return input + piece.start * input_width; }

  __device__ std::byte* output_of(Piece piece) const {
    return output + (piece.start - output_start) * output_width;
  }
};

}  // namespace narrowcast::cuda
