// One of CUB's device-wide algorithms, which a macro chooses.

#if defined(MERGE_SORT)
#include <cub/device/device_merge_sort.cuh>
#elif defined(SCAN)
#include <cub/device/device_scan.cuh>
#else
#include <cub/device/device_reduce.cuh>
#endif

#ifndef ORDER
#define ORDER <
#endif
#ifndef REDUCE
#define REDUCE Sum
#endif

struct Before {
  __device__ bool operator()(int left, int right) const { return left ORDER right; }
};

#ifdef UNRELATED_GLOBAL
__device__ int unrelated[100];
__global__ void use_unrelated(int* data) { *data = unrelated[*data]; }
#endif

cudaError_t run(void* scratch, size_t& bytes, int* in, int* out, int count) {
#if defined(MERGE_SORT)
  return cub::DeviceMergeSort::SortKeys(scratch, bytes, in, count, Before{});
#elif defined(SCAN)
  return cub::DeviceScan::SCAN(scratch, bytes, in, out, count);
#else
  return cub::DeviceReduce::REDUCE(scratch, bytes, in, out, count);
#endif
}
