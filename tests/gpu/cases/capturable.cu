// Algorithms of CUB and Thrust. With no argument each is called directly, in a range `try NAME`.
// With a name, that one is captured, and the exit status says whether that worked.
#include <thrust/count.h>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cub/cub.cuh>

#include "graph.cuh"

constexpr int kItems = 1 << 16, kSegment = 100;
constexpr size_t kTemporary = 32 << 20;
constexpr int kNotCaptured = 3;

int* integers() { return reinterpret_cast<int*>(device_bytes(kItems * sizeof(int))); }

std::map<std::string, Work> algorithms() {
  int *in = integers(), *out = integers(), *offsets = integers(), *result = integers();
  void* temporary = device_bytes(kTemporary);
  thrust::sequence(thrust::device, in, in + kItems);
  thrust::sequence(thrust::device, offsets, offsets + 502, 0, kSegment);
#define CUB(function, ...)                                \
  [=](cudaStream_t stream) {                              \
    size_t bytes = kTemporary;                            \
    cub::function(temporary, bytes, __VA_ARGS__, stream); \
  }
#define THRUST(function, policy, ...) \
  [=](cudaStream_t stream) { thrust::function(thrust::cuda::policy.on(stream), __VA_ARGS__); }
  const auto segmented_sort = [=](int segments) -> Work {
    return CUB(DeviceSegmentedSort::SortKeys, in, out, segments * kSegment, segments, offsets,
               offsets + 1);
  };
  return {
      {"segmented_sort_500", segmented_sort(500)},
      {"segmented_sort_501", segmented_sort(501)},
      {"radix_sort", CUB(DeviceRadixSort::SortKeys, in, out, kItems, 0, 32)},
      {"merge_sort", CUB(DeviceMergeSort::SortKeys, out, kItems, cuda::std::less<int>{})},
      {"scan", CUB(DeviceScan::InclusiveSum, in, out, kItems)},
      {"reduce", CUB(DeviceReduce::Sum, in, result, kItems)},
      {"segmented_reduce", CUB(DeviceSegmentedReduce::Sum, in, out, 501, offsets, offsets + 1)},
      {"unique", CUB(DeviceSelect::Unique, in, out, result, kItems)},
      {"flagged", CUB(DevicePartition::Flagged, in, in, out, result, kItems)},
      {"histogram", CUB(DeviceHistogram::HistogramEven, in, out, 17, 0, kItems, kItems)},
      {"difference",
       CUB(DeviceAdjacentDifference::SubtractLeftCopy, in, out, kItems, cuda::std::minus<int>{})},
      {"thrust_fill", THRUST(fill, par, out, out + kItems, 1)},
      {"thrust_fill_nosync", THRUST(fill, par_nosync, out, out + kItems, 1)},
      {"thrust_sequence_nosync", THRUST(sequence, par_nosync, out, out + kItems)},
      {"thrust_scan_nosync", THRUST(inclusive_scan, par_nosync, in, in + kItems, out)},
      {"thrust_sort_nosync", THRUST(sort, par_nosync, out, out + kItems)},
      {"thrust_reduce", THRUST(reduce, par, in, in + kItems)},
      {"thrust_count", THRUST(count, par_nosync, in, in + kItems, 7)},
  };
}

int main(int argc, char** argv) {
  cudaStream_t stream = new_stream();
  for (const auto& [name, work] : algorithms()) {
    if (argc > 1 && name != argv[1]) continue;
    for (int turn = 0; turn < 2; ++turn) {
      Range range("try " + name);
      work(stream);
    }
    CHECK(cudaDeviceSynchronize());
    if (argc == 1) continue;
    // Thrust throws when a capture refuses one of its calls.
    std::set_terminate([] { _exit(kNotCaptured); });
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    return cudaStreamEndCapture(stream, &graph) == cudaSuccess ? 0 : kNotCaptured;
  }
}
