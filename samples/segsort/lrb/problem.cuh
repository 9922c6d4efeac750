// What the LRB kernels share: the problem, and the bookkeeping in temporary storage.

#pragma once

namespace lrb {

// Bin b holds the segments of more than 2^(b-1) and at most 2^b keys. Empty ones are in none.
constexpr int kBins = 15;

// The largest bin stops at what 1,024 threads sort in 64 KiB of shared memory, which every GPU
// since sm_70 has. Longer segments overflow, and are cut into tiles.
template <class Key>
constexpr int kLargestBinKeys = 1024 * (sizeof(Key) == 4 ? 15 : 7);

constexpr int kOverflowThreads = 256;
constexpr int kOverflowItems = 17;
constexpr int kOverflowTileKeys = kOverflowThreads * kOverflowItems;

struct OverflowTile {
  int segment_begin;
  int segment_size;
  int index;  // Within the segment.
};

struct OverflowSummary {
  int tiles;
  int longest_segment;
};

struct Counters {
  int bin_size[kBins];
  int bin_begin[kBins + 1];
  int bin_cursor[kBins];
  OverflowSummary overflow;
};

struct Bins {
  Counters* counters;
  int* segment_ids;  // Ordered by bin.
  OverflowTile* overflow_tiles;
};

template <class Key>
struct Problem {
  const Key* in;
  Key* out;
  const int* offsets;
  // All ones to sort descending. Keys are XORed with it on the way in and out, so that one set of
  // kernels serves both directions.
  Key flip;
};

// Both take a positive n.
__host__ __device__ constexpr int ceil_div(int n, int divisor) { return (n - 1) / divisor + 1; }
__device__ inline int ceil_log2(int n) { return 32 - __clz(n - 1); }

}  // namespace lrb
