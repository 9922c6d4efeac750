// Calls whose time is mostly a memset or a copy, and one whose main kernel may be refused.
//
//   spans kernel|memset|upload|download   clears a large buffer in that way, directly and in a
//   graph spans BLOCK                           launches a kernel that allows 512 threads with so
//   many
//
// The first form prints the median time of each mode on the GPU's own clock.
#include "graph.cuh"

constexpr size_t kBytes = 256 << 20;
constexpr int kRepeats = 12;

__global__ void __launch_bounds__(512) clear(uint4* words, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    words[i] = {};
}

__global__ void touch(char* bytes) { ++bytes[threadIdx.x]; }

float median_microseconds(cudaStream_t stream, const Work& work) {
  cudaEvent_t start, end;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));
  std::vector<float> times(kRepeats);
  for (float& time : times) {
    CHECK(cudaEventRecord(start, stream));
    work(stream);
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaEventElapsedTime(&time, start, end));
  }
  std::sort(times.begin(), times.end());
  return 1000 * times[kRepeats / 2];
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const std::string how = argv[1];
  char *device = device_bytes(kBytes), *host = nullptr;
  if (how == "upload" || how == "download") CHECK(cudaMallocHost(&host, kBytes));
  const unsigned block = how == "kernel" ? 256 : std::atoi(argv[1]);
  const Work solve = [&](cudaStream_t stream) {
    Range range("solve");
    if (how == "memset") CHECK(cudaMemsetAsync(device, 0, kBytes, stream));
    if (how == "upload") CHECK(cudaMemcpyAsync(device, host, kBytes, cudaMemcpyDefault, stream));
    // Like most benchmarks, this does not check its launch.
    if (block) clear<<<2048, block, 0, stream>>>(reinterpret_cast<uint4*>(device), kBytes / 16);
    touch<<<1, kBlock, 0, stream>>>(device);
    if (how == "download") CHECK(cudaMemcpyAsync(host, device, kBytes, cudaMemcpyDefault, stream));
  };
  cudaStream_t stream = new_stream();
  const float direct = median_microseconds(stream, solve);
  if (std::atoi(argv[1])) return 0;
  cudaGraphExec_t graph = instantiate(capture(solve));
  const float replay = median_microseconds(
      stream, [&](cudaStream_t stream) { CHECK(cudaGraphLaunch(graph, stream)); });
  std::printf("{\"direct\": %f, \"replay\": %f}\n", direct, replay);
}
