// A segmented sort by logarithmic radix binning (LRB): segments are binned by the logarithm of
// their size, so that one kernel shape suits everything in a bin.
//
// This is launchtrace's own implementation on CUB's warp and block primitives. It has the launch
// sequence of the LRB backend proposed for CUB, but it is not NVIDIA's code, and its times say
// nothing about theirs.

#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>

namespace lrb {

// What to do about segments too long for one block. Neither costs anything when the input as a
// whole is too short to hold one.
enum class Overflow {
  kReadback,  // Ask the GPU, and launch the overflow kernel only if needed. Cannot be captured.
  kDevice,    // Always launch it, and let it find out.
};

struct Grid {
  enum class Unit {
    kBlocks,
    kPerSm,
    kWaves,  // As many blocks as the GPU holds at once, from an occupancy query.
  };
  Unit unit;
  int count;
};

enum TierIndex { kWarpTier, kSmallTier, kLargeTier, kTiers };

struct BlockCounts {
  unsigned launched[kTiers];
  unsigned idle[kTiers];
};

struct Options {
  Overflow overflow = Overflow::kReadback;
  std::array<Grid, kTiers> tier_grids = {
      {{Grid::Unit::kPerSm, 128}, {Grid::Unit::kPerSm, 128}, {Grid::Unit::kPerSm, 2}}};
  // The overflow kernel's blocks wait for each other, so it gets one wave, or this if it is less.
  int max_overflow_blocks = INT_MAX;
  // Optional device memory, zeroed by the caller. Counting slows the idle blocks down.
  BlockCounts* block_counts = nullptr;
};

// Sorts in[offsets[i], offsets[i + 1]) into the same places of `out`, for each of the segments.
// As in CUB, a call with a null `temp` only sets `temp_bytes`.
cudaError_t sort_keys(void* temp, std::size_t& temp_bytes, const std::uint32_t* in,
                      std::uint32_t* out, int num_keys, int num_segments, const int* offsets,
                      bool descending, const Options& options, cudaStream_t stream);

cudaError_t sort_keys(void* temp, std::size_t& temp_bytes, const std::uint64_t* in,
                      std::uint64_t* out, int num_keys, int num_segments, const int* offsets,
                      bool descending, const Options& options, cudaStream_t stream);

}  // namespace lrb
