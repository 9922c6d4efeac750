// Prints how often the launching thread allocates in its first 10 rounds, and in the rest of
// 30,000.
#include <nvtx3/nvToolsExt.h>

#include "support.h"

namespace {

// The buffers for GPU records are this large. CUPTI asks for them, and not at each launch.
constexpr size_t kBuffer = 1 << 20;
thread_local long allocations;

}  // namespace

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) {
  allocations += size != kBuffer;
  return __libc_malloc(size);
}

void* calloc(size_t count, size_t size) {
  ++allocations;
  return __libc_calloc(count, size);
}

void* realloc(void* old, size_t size) {
  ++allocations;
  return __libc_realloc(old, size);
}

int posix_memalign(void** memory, size_t alignment, size_t size) {
  ++allocations;
  *memory = __libc_memalign(alignment, size);
  return 0;
}
}

int main() {
  CUfunction kernel = only_kernel("alpha");
  CUdeviceptr memory;
  CHECK(cuMemAlloc(&memory, 8));
  allocations = 0;
  for (int round = 0; round < 30'000; ++round) {
    char host[8];
    nvtxRangePushA("work");
    CHECK(cuLaunchKernel(kernel, round + 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
    CHECK(cuMemsetD8Async(memory, 0, 8, nullptr));
    CHECK(cuMemcpyDtoHAsync(host, memory, 8, nullptr));
    CHECK(cuStreamSynchronize(nullptr));
    nvtxRangePop();
    if (round == 9) {
      printf("first %s\n", allocations > 0 ? "some" : "none");
      allocations = 0;
    }
  }
  printf("steady %ld\n", allocations);
}
