#include "work.h"

#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <cstring>

#include "support.h"

bool work(const char* test) {
  static CUfunction kernel = only_kernel("alpha");
  const char* chosen = std::getenv("REGRESS");
  const int launches = chosen != nullptr && std::strcmp(chosen, test) == 0 ? 2 : 1;
  nvtxRangePushA("sort");
  for (int launch = 0; launch < launches; ++launch) {
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
  }
  nvtxRangePop();
  return cuCtxSynchronize() == CUDA_SUCCESS;
}
