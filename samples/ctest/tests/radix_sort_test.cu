#include <cub/device/device_radix_sort.cuh>

#include "harness.h"

static void sorts(int size) {
  Keys keys = random_keys(size);
  const DeviceVector<std::uint32_t> in(keys);
  const DeviceVector<std::uint32_t> out(size);
  run_cub([&](void* temp, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(temp, bytes, in.data(), out.data(), size);
  });

  std::sort(keys.begin(), keys.end());
  REQUIRE(out.to_host() == keys);
}

static void single_tile() { sorts(1000); }
static void many_tiles() { sorts(100000); }

int main(int argc, char** argv) {
  return run_tests(argc, argv, {{"single_tile", single_tile}, {"many_tiles", many_tiles}});
}
