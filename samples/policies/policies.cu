// Sums an array with a kernel that is tuned for each GPU generation.
//
// With -DKERNEL_PER_POLICY the tuning policy is a template argument of the kernel. The host picks a
// policy at run time, so every policy is compiled for every target, though each target only ever
// runs one. Without it, the kernel looks its policy up from the target it is being compiled for.
//
// The same flag makes the policy an argument of `clear`, which does not use it, so that five
// kernels have the same machine code. The fix is to drop the argument.
//
// Both forms launch the same grids and blocks.

#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "policies: %s\n", cudaGetErrorString(status));
    std::exit(EXIT_FAILURE);
  }
}

}  // namespace

// The values show the pattern; they were not tuned.
template <int Sm, int Threads, int ItemsPerThread, typename OlderPolicy>
struct Policy {
  static constexpr int sm = Sm;
  static constexpr int threads = Threads;
  static constexpr int items_per_thread = ItemsPerThread;
  using Older = OlderPolicy;
};

struct Sm75 : Policy<75, 128, 8, Sm75> {};
struct Sm80 : Policy<80, 256, 12, Sm75> {};
struct Sm86 : Policy<86, 128, 16, Sm80> {};
struct Sm90 : Policy<90, 512, 16, Sm86> {};
struct Sm100 : Policy<100, 512, 24, Sm90> {};
using Newest = Sm100;

template <typename P, typename T>
__device__ void sum_tile(const T* values, int count, T* total) {
  __shared__ T partial[P::threads];
  const int first = blockIdx.x * P::threads * P::items_per_thread + threadIdx.x;
  T sum = 0;
#pragma unroll
  for (int item = 0; item < P::items_per_thread; ++item) {
    const int index = first + item * P::threads;
    if (index < count) sum += values[index];
  }
  partial[threadIdx.x] = sum;
  for (int half = P::threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

#ifdef KERNEL_PER_POLICY

template <typename P, typename T>
__global__ void sum_tiles(const T* values, int count, T* total) {
  sum_tile<P>(values, count, total);
}

template <typename P, typename T>
auto kernel_for() {
  return sum_tiles<P, T>;
}

template <typename P, typename T>
__global__ void clear(T* total) {
  *total = 0;
}

template <typename P, typename T>
auto clear_for() {
  return clear<P, T>;
}

#else

template <int Sm, typename P = Newest>
__device__ auto policy_for() {
  if constexpr (Sm >= P::sm || P::sm == P::Older::sm) {
    return P{};
  } else {
    return policy_for<Sm, typename P::Older>();
  }
}

template <typename T>
__global__ void sum_tiles(const T* values, int count, T* total) {
#ifdef __CUDA_ARCH__
  sum_tile<decltype(policy_for<__CUDA_ARCH__ / 10>())>(values, count, total);
#endif
}

template <typename P, typename T>
auto kernel_for() {
  return sum_tiles<T>;
}

template <typename T>
__global__ void clear(T* total) {
  *total = 0;
}

template <typename P, typename T>
auto clear_for() {
  return clear<T>;
}

#endif

template <typename P, typename T>
void launch_for_policy(int sm, const T* values, int count, T* total) {
  if (sm < P::sm && P::sm != P::Older::sm) {
    return launch_for_policy<typename P::Older>(sm, values, count, total);
  }
  const int tile = P::threads * P::items_per_thread;
  const auto clear_total = clear_for<P, T>();
  const auto kernel = kernel_for<P, T>();
  clear_total<<<1, 1>>>(total);
  kernel<<<(count + tile - 1) / tile, P::threads>>>(values, count, total);
}

template <typename T>
void sum(const T* values, int count, T* total) {
  // The policy follows the target that the loaded code was compiled for, which may be older than
  // the GPU.
  cudaFuncAttributes loaded;
  check(cudaFuncGetAttributes(&loaded, clear_for<Newest, T>()));

  nvtxRangePushA("sum");
  launch_for_policy<Newest>(loaded.ptxVersion, values, count, total);
  nvtxRangePop();
  check(cudaGetLastError());
}

int main() {
  constexpr int count = 1'000'000;
  std::vector<int> values(count);
  int expected = 0;
  for (int i = 0; i < count; ++i) expected += values[i] = i % 7;

  int* device_values;
  int* device_total;
  check(cudaMalloc(&device_values, count * sizeof(int)));
  check(cudaMalloc(&device_total, sizeof(int)));
  check(cudaMemcpy(device_values, values.data(), count * sizeof(int), cudaMemcpyHostToDevice));
  sum(device_values, count, device_total);
  int total;
  check(cudaMemcpy(&total, device_total, sizeof(int), cudaMemcpyDeviceToHost));

  std::printf("sum %d, expected %d\n", total, expected);
  return total == expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
