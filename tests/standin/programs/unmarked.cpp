// Calls an imitation of CUB and a function of its own, with no NVTX range and no wait between.
#include "support.h"

namespace {

CUfunction kernel;

[[gnu::always_inline]] inline void launch(unsigned grid) {
  CHECK(cuLaunchKernel(kernel, grid, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
}

}  // namespace

namespace cub {

struct DeviceImitation {
  [[gnu::noinline]] static void Pass(unsigned grid) { launch(grid); }

  [[gnu::always_inline]] static void Sort(int passes) {
    launch(1);
    for (int pass = 0; pass < passes; ++pass) Pass(2);
  }
};

}  // namespace cub

namespace own {

[[gnu::noinline]] void helper() { launch(4); }

[[gnu::noinline]] void backend() {
  launch(3);
  helper();
  asm volatile("");  // A tail call would leave no frame.
}

}  // namespace own

int main(int count, char**) {
  kernel = only_kernel("alpha");
  // The bounds depend on `count`, which is 1, so that no loop is unrolled.
  for (int i = 0; i < 5 * count; ++i) {
    cub::DeviceImitation::Sort(3 * count);  // The line that calls CUB.
  }
  for (int i = 0; i < 4 * count; ++i) own::backend();
}
