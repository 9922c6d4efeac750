// Sorts the segments that are too long for one block, all in one cooperative kernel: it sorts their
// tiles, and then merges runs of 1, 2, 4… tiles in pairs, with a grid-wide barrier before each
// pass.

#pragma once

#include <cooperative_groups.h>

#include "lrb/problem.cuh"
#include "lrb/tile_sort.cuh"

namespace lrb {

template <class Key>
using OverflowSort = TileSort<Key, kOverflowThreads, kOverflowItems>;

template <class Key>
struct OverflowStorage {
  typename OverflowSort<Key>::Storage tile;
  int splits[2];
};

// Two sorted runs that lie one after the other.
template <class Key>
struct RunPair {
  const Key* keys;
  int left_size;
  int size;

  // How many of the first n merged keys come from the left run.
  __device__ int split(int n, Key flip) const {
    const Key* right = keys + left_size;
    int low = max(0, n - (size - left_size));
    int high = min(n, left_size);
    while (low < high) {
      const int middle = low + (high - low) / 2;
      if ((right[n - 1 - middle] ^ flip) < (keys[middle] ^ flip)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  // The merged keys from the nth on, in ascending order, and then padding.
  template <int Items>
  __device__ __forceinline__ void merge_from(int n, Key (&merged)[Items]) const {
    int left = split(n, 0);
    int right = left_size + n - left;
    Key left_key = key_or_padding(left, left_size);
    Key right_key = key_or_padding(right, size);
#pragma unroll
    for (int item = 0; item < Items; ++item) {
      if (right_key < left_key) {
        merged[item] = right_key;
        right_key = key_or_padding(++right, size);
      } else {
        merged[item] = left_key;
        left_key = key_or_padding(++left, left_size);
      }
    }
  }

  __device__ Key key_or_padding(int i, int end) const {
    return i < end ? keys[i] : OverflowSort<Key>::kPadding;
  }
};

__device__ inline int merge_passes(int segment_size) {
  return ceil_log2(ceil_div(segment_size, kOverflowTileKeys));
}

__device__ inline int tile_begin(const OverflowTile& tile) {
  return tile.index * kOverflowTileKeys;
}

__device__ inline int tile_size(const OverflowTile& tile) {
  return min(kOverflowTileKeys, tile.segment_size - tile_begin(tile));
}

// Where a tile's segment lies after some passes. The buffers alternate, and end with the output.
template <class Key>
__device__ Key* segment_after(int passes_done, const OverflowTile& tile, Key* out, Key* scratch) {
  const int passes_left = merge_passes(tile.segment_size) - passes_done;
  return (passes_left % 2 == 0 ? out : scratch) + tile.segment_begin;
}

// Writes one tile of what a pass makes of a segment. `from` and `to` point at the segment.
template <class Key>
__device__ __forceinline__ void merge_tile(OverflowStorage<Key>& storage, const OverflowTile& tile,
                                           int pass, const Key* from, Key* to, Key flip) {
  const int run_size = kOverflowTileKeys << pass;  // Less than the segment's size.
  const int pair_begin = (tile.index & ~((2 << pass) - 1)) * kOverflowTileKeys;
  const int left_size = min(run_size, tile.segment_size - pair_begin);
  const int right_size = min(run_size, tile.segment_size - pair_begin - left_size);
  const RunPair<Key> runs{from + pair_begin, left_size, left_size + right_size};

  const int first = tile_begin(tile) - pair_begin;
  const int size = tile_size(tile);
  if (threadIdx.x < 2) {
    storage.splits[threadIdx.x] = runs.split(threadIdx.x == 0 ? first : first + size, flip);
  }
  __syncthreads();

  const int from_left = storage.splits[1] - storage.splits[0];
  const Key* left = runs.keys + storage.splits[0];
  const Key* right = runs.keys + left_size + (first - storage.splits[0]);
  Key keys[kOverflowItems];
#pragma unroll
  for (int item = 0; item < kOverflowItems; ++item) {
    const int i = item * kOverflowThreads + threadIdx.x;
    keys[item] = i < size ? *(i < from_left ? left + i : right + (i - from_left)) : 0;
  }
#pragma unroll
  for (int item = 0; item < kOverflowItems; ++item) {
    storage.tile.keys[item * kOverflowThreads + threadIdx.x] = keys[item] ^ flip;
  }
  __syncthreads();

  const RunPair<Key> staged{storage.tile.keys, from_left, size};
  staged.merge_from(min(size, static_cast<int>(threadIdx.x) * kOverflowItems), keys);
  OverflowSort<Key>(storage.tile, flip).store(keys, to + tile_begin(tile), size);
}

template <class Key>
__global__ void __launch_bounds__(kOverflowThreads)
    overflow_kernel(Problem<Key> problem, Bins bins, Key* scratch) {
  __shared__ OverflowStorage<Key> storage;
  const OverflowSummary overflow = bins.counters->overflow;
  if (overflow.tiles == 0) return;

  for (int i = blockIdx.x; i < overflow.tiles; i += gridDim.x) {
    const OverflowTile tile = bins.overflow_tiles[i];
    const Key* from = problem.in + tile.segment_begin;
    Key* to = segment_after(0, tile, problem.out, scratch);
    OverflowSort<Key>(storage.tile, problem.flip)
        .sort(from + tile_begin(tile), to + tile_begin(tile), tile_size(tile));
  }

  for (int pass = 0; pass < merge_passes(overflow.longest_segment); ++pass) {
    cooperative_groups::this_grid().sync();
    for (int i = blockIdx.x; i < overflow.tiles; i += gridDim.x) {
      const OverflowTile tile = bins.overflow_tiles[i];
      if (pass >= merge_passes(tile.segment_size)) continue;
      merge_tile(storage, tile, pass, segment_after(pass, tile, problem.out, scratch),
                 segment_after(pass + 1, tile, problem.out, scratch), problem.flip);
    }
  }
}

}  // namespace lrb
