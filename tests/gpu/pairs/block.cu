// Small kernels built on CUB's block algorithms. Each macro makes one edit to them.

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#ifndef THREADS
#define THREADS 64
#endif
#ifndef END_BIT
#define END_BIT 32
#endif
#ifndef LAST_WEIGHT
#define LAST_WEIGHT 7
#endif
#ifndef SCAN_ALGORITHM
#define SCAN_ALGORITHM BLOCK_SCAN_RAKING
#endif
#ifndef BOUNDS
#define BOUNDS
#endif
#ifndef SORT
#define SORT Sort
#endif
#ifndef FACTOR
#define FACTOR 3
#endif

#ifdef UNRELATED_GLOBAL
__device__ int unrelated[100];
__global__ void use_unrelated(int* data) { *data = unrelated[*data]; }
#endif
#ifdef UNRELATED_CONSTANT
__constant__ int unrelated_table[12] = {1, 2, 3};
__global__ void use_unrelated_table(int* data) { *data = unrelated_table[*data]; }
#endif

__device__ int calls;
__device__ int other_calls;
__constant__ int weights[4] = {2, 3, 5, LAST_WEIGHT};

namespace {

__device__ __noinline__ int finish(int value) { return value * FACTOR + 1; }

#ifdef HELPER
__device__ int position(int item) { return threadIdx.x * 2 + item; }
#else
#define position(item) (threadIdx.x * 2 + (item))
#endif

__global__ void BOUNDS sort_tile(unsigned* keys) {
  using Sorter = cub::BlockRadixSort<unsigned, THREADS, 2>;
  __shared__ typename Sorter::TempStorage storage;
  unsigned own[2] = {keys[position(0)], keys[position(1)]};
  Sorter(storage).SORT(own, 0, END_BIT);
  keys[position(0)] = own[0];
  keys[position(1)] = own[1];
}

}  // namespace

#ifdef SWAP_PARAMETERS
__global__ void scan_tile(int* out, const int* in, int count, int start) {
#else
__global__ void scan_tile(int* out, const int* in, int start, int count) {
#endif
  using Scanner = cub::BlockScan<int, THREADS, cub::SCAN_ALGORITHM>;
  __shared__ typename Scanner::TempStorage storage;
#ifdef OFF_BY_ONE
  int value = int(threadIdx.x) <= count ? in[threadIdx.x] : 0;
#else
  int value = int(threadIdx.x) < count ? in[threadIdx.x] : 0;
#endif
  Scanner(storage).ExclusiveSum(value, value);
  out[threadIdx.x] = value + start;
}

#ifdef RENAME
#define reduce_tile weighted_sum
#endif

__global__ void reduce_tile(int* data) {
  using Reducer = cub::BlockReduce<int, THREADS>;
  __shared__ typename Reducer::TempStorage storage;
  const int total = Reducer(storage).Sum(data[threadIdx.x] * weights[threadIdx.x % 4]);
  if (threadIdx.x != 0) return;
  *data = finish(total) + weights[1];
#ifdef OTHER_GLOBAL
  atomicAdd(&other_calls, 1);
#else
  atomicAdd(&calls, 1);
#endif
}

void launch(unsigned* keys) { sort_tile<<<1, THREADS>>>(keys); }
