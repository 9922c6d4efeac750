// The kernel that sorts binned segments, and its three tiers. The host never learns the size of a
// bin: it launches a grid of its choosing, and the blocks stride over whatever they find.

#pragma once

#include <algorithm>
#include <cstddef>

#include "lrb/lrb.h"
#include "lrb/problem.cuh"
#include "lrb/tile_sort.cuh"

namespace lrb {

// Each segment of bins FirstBin to LastBin gets a group of Threads threads with Items keys each.
template <int FirstBin, int LastBin, int Threads, int Items>
struct Shape {
  static constexpr int kFirstBin = FirstBin;
  static constexpr int kLastBin = LastBin;
  static constexpr int kThreads = Threads;

  template <class Key>
  using Sort = TileSort<Key, Threads, Items>;
};

// Longest segments first, so that the last blocks to start are the quickest.
template <class... Shapes>
struct ShapeList {};

struct WarpTier {
  static constexpr TierIndex kIndex = kWarpTier;
  static constexpr int kThreads = 256;

  template <class Key>
  using Shapes = ShapeList<Shape<8, 8, 32, 9>, Shape<7, 7, 16, 9>, Shape<6, 6, 8, 9>,
                           Shape<5, 5, 4, 9>, Shape<4, 4, 4, 5>, Shape<0, 3, 2, 5>>;
};

struct SmallTier {
  static constexpr TierIndex kIndex = kSmallTier;
  static constexpr int kThreads = 256;

  template <class Key>
  using Shapes = ShapeList<Shape<12, 12, 256, 17>, Shape<11, 11, 256, 9>, Shape<10, 10, 128, 9>,
                           Shape<9, 9, 64, 9>>;
};

struct LargeTier {
  static constexpr TierIndex kIndex = kLargeTier;
  static constexpr int kThreads = 1024;

  template <class Key>
  using Shapes = std::conditional_t<sizeof(Key) == 4,
                                    ShapeList<Shape<14, 14, 1024, 15>, Shape<13, 13, 1024, 9>>,
                                    ShapeList<Shape<13, 13, 1024, 7>>>;
};

template <class Key, int BlockThreads, class... Shapes>
constexpr std::size_t shared_bytes(ShapeList<Shapes...>) {
  return std::max({sizeof(typename Shapes::template Sort<Key>::Storage) *
                   (BlockThreads / Shapes::kThreads)...});
}

template <class KeyType, class Tier>
struct Policy {
  using Key = KeyType;
  using Shapes = typename Tier::template Shapes<Key>;
  static constexpr TierIndex kIndex = Tier::kIndex;
  static constexpr int kThreads = Tier::kThreads;
  static constexpr std::size_t kSharedBytes = shared_bytes<Key, kThreads>(Shapes{});
};

// A batch is one segment for each group of a block. The batches of all the tier's shapes are dealt
// to the blocks in turn: `batch` is this block's next one, counted from the first of this shape,
// and is left counted from the first of the following shape. It is the same for the whole block,
// which makes the barriers safe. Returns whether the block had any.
template <class Policy, class Shape>
__device__ __forceinline__ bool run_shape(const Problem<typename Policy::Key>& problem,
                                          const Bins& bins, unsigned& batch) {
  using Key = typename Policy::Key;
  using Sort = typename Shape::template Sort<Key>;
  static_assert(Sort::kCapacity >= 1 << Shape::kLastBin || Sort::kCapacity == kLargestBinKeys<Key>);
  constexpr unsigned kGroups = Policy::kThreads / Shape::kThreads;
  extern __shared__ __align__(16) unsigned char shared[];

  const unsigned first = bins.counters->bin_begin[Shape::kFirstBin];
  const unsigned count = bins.counters->bin_begin[Shape::kLastBin + 1] - first;
  const unsigned batches = (count + kGroups - 1) / kGroups;
  const unsigned group = threadIdx.x / Shape::kThreads;
  const bool has_work = batch < batches;

  Sort tile(reinterpret_cast<typename Sort::Storage*>(shared)[group], problem.flip);
  for (; batch < batches; batch += gridDim.x) {
    const unsigned slot = batch * kGroups + group;
    int begin = 0;
    int size = 0;
    if (slot < count) {
      const int id = bins.segment_ids[first + slot];
      begin = problem.offsets[id];
      size = problem.offsets[id + 1] - begin;
    }
    tile.sort(problem.in + begin, problem.out + begin, size);
  }
  batch -= batches;

  // The next shape divides shared memory differently, and warps have not waited for each other.
  if (has_work) __syncthreads();
  return has_work;
}

template <class Policy, class... Shapes>
__device__ __forceinline__ bool run_shapes(const Problem<typename Policy::Key>& problem,
                                           const Bins& bins, ShapeList<Shapes...>) {
  unsigned batch = blockIdx.x;
  bool had_work = false;
  ((had_work |= run_shape<Policy, Shapes>(problem, bins, batch)), ...);
  return had_work;
}

template <class Policy>
__global__ void __launch_bounds__(Policy::kThreads)
    tier_kernel(Problem<typename Policy::Key> problem, Bins bins, BlockCounts* counts) {
  const bool had_work = run_shapes<Policy>(problem, bins, typename Policy::Shapes{});

  if (counts != nullptr && threadIdx.x == 0) {
    if (blockIdx.x == 0) counts->launched[Policy::kIndex] = gridDim.x;
    if (!had_work) atomicAdd(&counts->idle[Policy::kIndex], 1u);
  }
}

}  // namespace lrb
