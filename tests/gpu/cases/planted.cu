// Calls whose time is known to change, to test the verdicts of `sweep`: `planted no|yes [IGNORED]`.
//
// Each call is a chain of equal kernels. With `yes`, a replay has 5 % more of them and a direct
// call 30 % more. The kernels range from far shorter than a launch, where the host sets a direct
// call's pace, to far longer.

#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstring>
#include <string>

namespace {

constexpr int kInstances = 21;
constexpr int kBlocks = 128;
constexpr int kThreads = 256;

constexpr int kRounds[] = {10, 30, 100, 300, 1000, 2000, 3000, 5000, 10000, 20000};

__global__ void work(float* values, int rounds) {
  float& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  float result = value;
  for (int i = 0; i < rounds; ++i) result = result * 0.5f + 1;
  value = result;
}

void call(int rounds, int kernels, float* values, cudaStream_t stream) {
  nvtxRangePushA((std::to_string(rounds) + " rounds").c_str());
  for (int i = 0; i < kernels; ++i) work<<<kBlocks, kThreads, 0, stream>>>(values, rounds);
  nvtxRangePop();
}

}  // namespace

int main(int argc, char** argv) {
  const bool planted = argc > 1 && std::strcmp(argv[1], "yes") == 0;
  float* values = nullptr;
  cudaStream_t stream = nullptr;
  cudaMalloc(&values, kBlocks * kThreads * sizeof(float));
  cudaStreamCreate(&stream);
  for (const int rounds : kRounds) {
    for (int i = 0; i < kInstances; ++i) {
      call(rounds, planted ? 13 : 10, values, stream);
      cudaStreamSynchronize(stream);
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t exec = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    call(rounds, planted ? 21 : 20, values, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph);
    for (int i = 0; i < kInstances; ++i) {
      cudaGraphLaunch(exec, stream);
      cudaStreamSynchronize(stream);
    }
  }
  const cudaError_t error = cudaGetLastError();
  if (error != cudaSuccess) std::fprintf(stderr, "planted: %s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
