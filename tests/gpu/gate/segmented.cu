#include <cub/device/device_segmented_sort.cuh>

#include "suite.cuh"

template <class Offset>
static cudaError_t sort_segments(Data data, int segments, Offset* offsets) {
  return cub::DeviceSegmentedSort::SortKeys(data.scratch, data.scratch_bytes, data.in, data.out,
                                            data.count, segments, offsets, offsets + 1,
                                            data.stream);
}

TEST("sorts_few_segments") {
  // The rest of the array is all zeros, which are empty segments of any offset type.
  PLANT("wide-offsets", CHECK(sort_segments(data, 100, as<long>(data.offsets) + 4096)))
  PLANT("partitions-and-waits", CHECK(sort_segments(data, 2000, data.offsets)))
  CHECK(sort_segments(data, 100, data.offsets));
}

TEST("sorts_many_segments") {
  // This sort waits, so its capture fails, and the program falls back on the direct call.
  PLANT("failed-capture",
        capture_and_replay(data, [&] { sort_segments(data, 2000, data.offsets); });
        cudaGetLastError(); CHECK(sort_segments(data, 2000, data.offsets)))
  CHECK(sort_segments(data, 2000, data.offsets));
}
