// Launches that look alike, and differ in their code or in their share of the GPU.
#include <cuda.h>

#include "graph.cuh"

__global__ void uses_barriers(unsigned* executions) {
  count(executions);
  asm volatile("bar.sync 15;");
}

// A kernel named `work` that stores `value`. Its needs are the same for every value.
std::string source(int value) {
  return ".version 8.0\n.target sm_75\n.address_size 64\n"
         ".visible .entry work(.param .u64 to) { .reg .u64 at; ld.param.u64 at, [to];"
         "st.global.u32 [at], " +
         std::to_string(value) + "; ret; }";
}

CUfunction from_module(int value) {
  CUmodule module;
  CUfunction function;
  CHECK(cuModuleLoadData(&module, source(value).c_str()));
  CHECK(cuModuleGetFunction(&function, module, "work"));
  return function;
}

CUfunction from_library(int value) {
  CUlibrary library;
  CUkernel kernel;
  CHECK(
      cuLibraryLoadData(&library, source(value).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLibraryGetKernel(&kernel, library, "work"));
  return reinterpret_cast<CUfunction>(kernel);
}

// The first body is launched 4 times, the second twice and the third once.
void twins() {
  char* bytes = device_bytes(4);
  void* argument = &bytes;
  const CUfunction one = from_module(1), two = from_module(2);
  for (CUfunction function :
       {one, two, one, from_module(1), from_library(2), from_library(3), from_library(1)}) {
    Range range("compiled");
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, &argument, nullptr));
  }
  CHECK(cudaDeviceSynchronize());
}

void green() {
  cudaStream_t whole = new_stream();
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUcontext primary, converted;
  CUstream narrow;
  unsigned parts = 1;
  CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, 16));
  CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
  CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(cuGreenCtxStreamCreate(&narrow, green, CU_STREAM_NON_BLOCKING, 0));
  std::printf("{\"whole\": %u, \"green\": %u}\n", all.sm.smCount, part.sm.smCount);

  // Two such blocks fill an SM.
  const auto fill = [&](const char* name, cudaStream_t stream) {
    Range range(name);
    const unsigned blocks = 2 * all.sm.smCount;
    alpha<<<blocks, 1024, 0, stream>>>(counter("alpha", blocks));
  };
  fill("whole", whole);
  fill("green stream", narrow);
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(narrow, cudaStreamCaptureModeGlobal));
  fill("green node", narrow);
  CHECK(cudaStreamEndCapture(narrow, &graph));
  replay(graph);

  CHECK(cuCtxGetCurrent(&primary));
  CHECK(cuCtxFromGreenCtx(&converted, green));
  CHECK(cuCtxSetCurrent(converted));
  fill("green default stream", nullptr);
  CHECK(cuCtxSetCurrent(primary));
  fill("whole default stream", nullptr);
}

// Prints the blocks that the runtime says fit on an SM.
void occupancy_limits() {
  const auto measure = [](const char* name, const Kernel& kernel, size_t shared) {
    int blocks;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.entry, 128, shared));
    std::printf("{\"call\": \"%s\", \"blocks\": %d}\n", name, blocks);
    Range range(name);
    kernel.entry<<<1, 128, shared>>>(counter(kernel.name));
  };
  measure("barriers", {uses_barriers, "uses_barriers"}, 0);
  measure("no preference", kAlpha, 4096);
  CHECK(cudaFuncSetCacheConfig(alpha, cudaFuncCachePreferL1));
  measure("function prefers L1", kAlpha, 4096);
  CHECK(cudaDeviceSetCacheConfig(cudaFuncCachePreferL1));
  measure("context prefers L1", kBravo, 4096);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv, {SCENARIO(twins), SCENARIO(green), SCENARIO(occupancy_limits)});
}
