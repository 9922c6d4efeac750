#include <cub/device/device_segmented_radix_sort.cuh>

#include "harness.h"

static void sorts_keys() {
  constexpr int kSegments = 100;
  std::vector<int> offsets = {0};
  for (int i = 0; i < kSegments; ++i) offsets.push_back(offsets.back() + 20 * i);
  const int size = offsets.back();

  Keys keys = random_keys(size);
  const DeviceVector<std::uint32_t> in(keys);
  const DeviceVector<std::uint32_t> out(size);
  const DeviceVector<int> bounds(offsets);
  run_cub([&](void* temp, std::size_t& bytes) {
    return cub::DeviceSegmentedRadixSort::SortKeys(temp, bytes, in.data(), out.data(), size,
                                                   kSegments, bounds.data(), bounds.data() + 1);
  });

  for (int i = 0; i < kSegments; ++i)
    std::sort(keys.begin() + offsets[i], keys.begin() + offsets[i + 1]);
  REQUIRE(out.to_host() == keys);
}

int main(int argc, char** argv) { return run_tests(argc, argv, {{"keys", sorts_keys}}); }
