#include <cub/device/device_radix_sort.cuh>

#include "suite.cuh"

TEST("sorts_keys") {
  const int count = data.count;
  PLANT("descending", RUN(DeviceRadixSort::SortKeysDescending, data.in, data.out, count, 0, 24))
  PLANT("wide-count", RUN(DeviceRadixSort::SortKeys, data.in, data.out, long{count}, 0, 24))
  PLANT("pairs",
        RUN(DeviceRadixSort::SortPairs, data.in, data.out, data.offsets, data.values, count, 0, 24))
  PLANT("extra-pass", RUN(DeviceRadixSort::SortKeys, data.in, data.out, count, 0, 32))
  RUN(DeviceRadixSort::SortKeys, data.in, data.out, count, 0, 24);
}

TEST("sorts_one_tile") {
  PLANT("many-tiles", RUN(DeviceRadixSort::SortKeys, data.in, data.out, 5000, 0, 32))
  RUN(DeviceRadixSort::SortKeys, data.in, data.out, 1000, 0, 32);
}

TEST("replays_a_sort") {
  const auto sort = [&] {
    PLANT("replay-descending",
          RUN(DeviceRadixSort::SortKeysDescending, data.in, data.out, 1000, 0, 32))
    PLANT("replay-extra-node", CHECK(cudaMemsetAsync(data.out, 0, 4, data.stream));
          RUN(DeviceRadixSort::SortKeys, data.in, data.out, 1000, 0, 32))
    RUN(DeviceRadixSort::SortKeys, data.in, data.out, 1000, 0, 32);
  };
  PLANT("graph-lost", sort())
  CHECK(capture_and_replay(data, sort));
}
