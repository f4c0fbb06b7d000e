#pragma once

#include <algorithm>
#include <vector>

#include "exec/cuda/moves.h"
#include "exec/cuda/tiles.cuh"

namespace narrowcast::cuda {

/// Some sets of moves as a kernel's parameter. Each set is a column, and the blocks take the
/// columns' tiles in turn. Take it as a `__grid_constant__` parameter.
struct Columns {
  static constexpr int kMostSpans = 128;

  /// The same bytes of each of a column's spans.
  struct Tile {
    int column;
    int bytes;
    int64_t start;

    __device__ DeviceSpan of(DeviceSpan span) const {
      return {span.data + start, greater<int64_t>(lesser<int64_t>(span.bytes - start, bytes), 0)};
    }
  };

  int32_t count;
  int32_t ranks;
  int32_t blocks;
  int32_t tile_bytes;
  int64_t tiles_each;
  int64_t tiles;
  DeviceSpan spans[kMostSpans];

  __device__ DeviceSpan to(int column, int peer) const { return spans[2 * column * ranks + peer]; }

  __device__ DeviceSpan from(int column, int peer) const {
    return spans[(2 * column + 1) * ranks + peer];
  }

  __device__ Tile tile(int64_t number) const {
    const int64_t column = count == 1 ? 0 : number / tiles_each;
    return {static_cast<int>(column), tile_bytes, (number - column * tiles_each) * tile_bytes};
  }

  /// Calls `launch(columns, first)` for as many of the sets at a time as fit, from set `first` on.
  template <class Launch>
  static void for_each_launch(const DeviceComm& comm, const std::vector<Moves>& moves,
                              const Launch& launch) {
    const int total = static_cast<int>(moves.size());
    const int most = lesser(kMostSpans / (2 * comm.size), kMostColumns);
    for (int first = 0; first < total; first += most) {
      Columns columns{};
      columns.count = lesser(total - first, most);
      columns.ranks = comm.size;
      const int64_t longest = moves[first].longest;
      columns.tile_bytes =
          Tiling(columns.count * longest, 16 * kCollectiveThreads, comm.slot_bytes, comm.blocks)
              .tile;
      columns.tiles_each = greater<int64_t>(divide_up(longest, columns.tile_bytes), 1);
      columns.tiles = columns.count * columns.tiles_each;
      columns.blocks = static_cast<int32_t>(lesser<int64_t>(columns.tiles, comm.blocks));
      DeviceSpan* next = columns.spans;
      for (int column = first; column < first + columns.count; ++column) {
        next = std::copy(moves[column].to.begin(), moves[column].to.end(), next);
        next = std::copy(moves[column].from.begin(), moves[column].from.end(), next);
      }
      launch(columns, first);
      check_launch();
    }
  }
};

}  // namespace narrowcast::cuda
