#include <cub/device/device_scan.cuh>
#include <numeric>

#include "harness.h"

static void inclusive_sum() {
  constexpr int kSize = 100000;
  Keys values = random_keys(kSize);
  const DeviceVector<std::uint32_t> in(values);
  const DeviceVector<std::uint32_t> out(kSize);
  run_cub([&](void* temp, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(temp, bytes, in.data(), out.data(), kSize);
  });

  std::partial_sum(values.begin(), values.end(), values.begin());
  REQUIRE(out.to_host() == values);
}

int main(int argc, char** argv) {
  return run_tests(argc, argv, {{"inclusive_sum", inclusive_sum}});
}
