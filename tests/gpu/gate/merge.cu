#include <cub/device/device_merge_sort.cuh>

#include "suite.cuh"

TEST("merges") {
  const cuda::std::less<int> less;
  PLANT("comparator", RUN(DeviceMergeSort::SortKeys, data.out, 30'000, cuda::std::greater<int>{}))
  PLANT("float-keys",
        RUN(DeviceMergeSort::SortKeys, as<float>(data.values), 30'000, cuda::std::less<float>{}))
  PLANT("extra-merge", RUN(DeviceMergeSort::SortKeys, data.out, 60'000, less))
  RUN(DeviceMergeSort::SortKeys, data.out, 30'000, less);
}
