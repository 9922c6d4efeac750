// The three kernels that order segment ids by bin: count, prefix sum, scatter.

#pragma once

#include <cub/warp/warp_scan.cuh>

#include "lrb/problem.cuh"

namespace lrb {

constexpr int kBinningThreads = 256;
constexpr int kPrefixThreads = 32;
constexpr int kNoBin = -1;

struct Segments {
  const int* offsets;
  unsigned count;
  int largest_bin_keys;

  __device__ int size(unsigned id) const { return id < count ? offsets[id + 1] - offsets[id] : 0; }

  __device__ int bin(int size) const {
    return size > 0 && size <= largest_bin_keys ? ceil_log2(size) : kNoBin;
  }
};

__global__ void __launch_bounds__(kBinningThreads)
    count_kernel(Segments segments, Counters* counters) {
  __shared__ int block_count[kBins];
  if (threadIdx.x < kBins) block_count[threadIdx.x] = 0;
  __syncthreads();

  const int bin = segments.bin(segments.size(blockIdx.x * kBinningThreads + threadIdx.x));
  if (bin != kNoBin) atomicAdd(&block_count[bin], 1);
  __syncthreads();

  if (threadIdx.x < kBins && block_count[threadIdx.x] > 0) {
    atomicAdd(&counters->bin_size[threadIdx.x], block_count[threadIdx.x]);
  }
}

__global__ void __launch_bounds__(kPrefixThreads) prefix_kernel(Counters* counters) {
  static_assert(kBins < kPrefixThreads);
  __shared__ cub::WarpScan<int>::TempStorage storage;

  const int bin = threadIdx.x;
  const int size = bin < kBins ? counters->bin_size[bin] : 0;
  int begin = 0;
  cub::WarpScan<int>(storage).ExclusiveSum(size, begin);
  if (bin <= kBins) counters->bin_begin[bin] = begin;
  if (bin < kBins) counters->bin_cursor[bin] = begin;
}

__device__ inline void add_overflow_tiles(const Bins& bins, int begin, int size) {
  const int tiles = ceil_div(size, kOverflowTileKeys);
  const int first = atomicAdd(&bins.counters->overflow.tiles, tiles);
  atomicMax(&bins.counters->overflow.longest_segment, size);
  for (int index = 0; index < tiles; ++index) {
    bins.overflow_tiles[first + index] = {begin, size, index};
  }
}

__global__ void __launch_bounds__(kBinningThreads) scatter_kernel(Segments segments, Bins bins) {
  __shared__ int block_count[kBins];
  __shared__ int block_begin[kBins];
  if (threadIdx.x < kBins) block_count[threadIdx.x] = 0;
  __syncthreads();

  const unsigned id = blockIdx.x * kBinningThreads + threadIdx.x;
  const int size = segments.size(id);
  const int bin = segments.bin(size);
  const int rank = bin != kNoBin ? atomicAdd(&block_count[bin], 1) : 0;
  __syncthreads();

  if (threadIdx.x < kBins && block_count[threadIdx.x] > 0) {
    block_begin[threadIdx.x] =
        atomicAdd(&bins.counters->bin_cursor[threadIdx.x], block_count[threadIdx.x]);
  }
  __syncthreads();

  if (bin != kNoBin) {
    bins.segment_ids[block_begin[bin] + rank] = id;
  } else if (size > 0) {
    add_overflow_tiles(bins, segments.offsets[id], size);
  }
}

}  // namespace lrb
