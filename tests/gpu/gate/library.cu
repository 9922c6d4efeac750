// A library's own kernels, built on CUB's block primitives.
#include <cub/block/block_reduce.cuh>

#include "suite.cuh"

constexpr auto kWarps = cub::BLOCK_REDUCE_WARP_REDUCTIONS;

template <int Items, cub::BlockReduceAlgorithm Algorithm>
__device__ void sum_tile(const int* in, int* out) {
  int items[Items];
  for (int at = 0; at < Items; ++at) items[at] = in[threadIdx.x * Items + at];
  const int sum = cub::BlockReduce<int, 256, Algorithm>().Sum(items);
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

namespace fast {
template <int Items, cub::BlockReduceAlgorithm Algorithm>
__global__ void sum(const int* in, int* out) {
  sum_tile<Items, Algorithm>(in, out);
}
}  // namespace fast

namespace fallback {
template <int Items, cub::BlockReduceAlgorithm Algorithm>
__global__ void sum(const int* in, int* out) {
  sum_tile<Items, Algorithm>(in, out);
}
}  // namespace fallback

static __global__ void clear(int* out, int at) { out[at] = 0; }
#ifdef PLANTED
static __global__ void clear(int* out, long at) { out[at] = 0; }
#endif

template <class T>
__global__ void finish(T* out, int at) {
  out[at] += 1;
}

template <class T>
__global__ void finish(T* out, long at) {
  out[at] += 1;
}

static void launch_finish(Data data) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = !changed("dependent-launch-lost");
  cudaLaunchAttribute attributes[2] = {attribute};
  cudaLaunchConfig_t config{2, 32, 0, data.stream, attributes, 1};
  if (changed("cluster")) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {2, 1, 1};
  }
  void (*narrow)(int*, int) = finish<int>;
  PLANT("wide-template-parameter", void (*wide)(int*, long) = finish<int>;
        CHECK(cudaLaunchKernelEx(&config, wide, data.out, 0L)))
  CHECK(cudaLaunchKernelEx(&config, narrow, data.out, 0));
}

static void launch_clear(Data data) {
  int at = 0;
  void* arguments[] = {&data.out, &at};
  void (*narrow)(int*, int) = clear;
  PLANT("wide-parameter", clear<<<1, 32, 0, data.stream>>>(data.out, 0L))
  PLANT("block-size", clear<<<1, 64, 0, data.stream>>>(data.out, 0))
  PLANT("cooperative", CHECK(cudaLaunchCooperativeKernel(narrow, 1, 32, arguments, 0, data.stream)))
  PLANT("memset-for-kernel", CHECK(cudaMemsetAsync(data.out, 0, 4, data.stream)))
  CHECK(cudaLaunchKernel(narrow, 1, 32, arguments, 0, data.stream));
}

static void launch_sum(Data data) {
  auto* kernel = fast::sum<4, kWarps>;
  PLANT("namespace", kernel = fallback::sum<4, kWarps>)
  PLANT("items-per-thread", kernel = fast::sum<1, kWarps>)
  PLANT("block-algorithm", kernel = fast::sum<4, cub::BLOCK_REDUCE_RAKING>)
  PLANT("refused-launch", kernel<<<8, 256, 1 << 20, data.stream>>>(data.in, data.out);
        cudaGetLastError()) {}
  kernel<<<8, 256, 0, data.stream>>>(data.in, data.out);
}

TEST("sums_tiles") {
  nvtxRangePushA("library::sum");
  PLANT("swapped", launch_sum(data); launch_clear(data))
  PLANT("extra-kernel", launch_clear(data); launch_clear(data); launch_sum(data)) {
    launch_clear(data);
    launch_sum(data);
  }
  launch_finish(data);
  static int host;
  PLANT("copy-from-host",
        CHECK(cudaMemcpyAsync(data.values, &host, 4, cudaMemcpyHostToDevice, data.stream)))
  CHECK(cudaMemcpyAsync(data.values, data.out, 4, cudaMemcpyDeviceToDevice, data.stream));
  (void)host;
  nvtxRangePop();
}
