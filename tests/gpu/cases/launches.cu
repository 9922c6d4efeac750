// Every way to launch a kernel from the host. Also built for the per-thread default stream, which
// goes through a second set of driver entry points.
#include <cuda.h>

#include <thread>

#include "graph.cuh"

__global__ void __cluster_dims__(2, 1, 1) fixed_cluster(unsigned* executions) { count(executions); }

__global__ void primary(unsigned* executions) {
  cudaTriggerProgrammaticLaunchCompletion();
  count(executions);
}

__global__ void dependent(unsigned* executions) {
  cudaGridDependencySynchronize();
  count(executions);
}

// Uses 1,024 bytes of static shared memory.
__global__ void shaped(unsigned* executions) {
  __shared__ volatile unsigned tile[256];
  tile[threadIdx.x] = 1;
  __syncthreads();
  if (tile[threadIdx.y]) count(executions);
}

CUfunction function_of(const Kernel& kernel) {
  cudaFunction_t function;
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(kernel.entry)));
  return function;
}

CUresult driver_launch(CUfunction function, const char* name, unsigned block, CUstream stream) {
  unsigned* executions = counter(name);
  void* arguments[] = {&executions};
  return cuLaunchKernel(function, 1, 1, 1, block, 1, 1, 0, stream, arguments, nullptr);
}

void launch_with(cudaStream_t stream, const Kernel& kernel, unsigned grid,
                 cudaLaunchAttribute attribute) {
  const cudaLaunchConfig_t config = {dim3(grid), dim3(kBlock), 0, stream, &attribute, 1};
  CHECK(cudaLaunchKernelEx(&config, kernel.entry, counter(kernel.name, grid)));
}

void through_driver(cudaStream_t stream) {
  {
    Range range("function handle");
    CHECK(driver_launch(function_of(kAlpha), "alpha", kBlock, stream));
  }
  {
    Range range("kernel handle");
    cudaKernel_t kernel;
    CHECK(cudaGetKernel(&kernel, alpha));
    CHECK(driver_launch(reinterpret_cast<CUfunction>(kernel), "alpha", kBlock, stream));
  }
  Range range("extended");
  unsigned* executions = counter("alpha");
  void* arguments[] = {&executions};
  const CUlaunchConfig config = {1, 1, 1, kBlock, 1, 1, 0, stream, nullptr, 0};
  CHECK(cuLaunchKernelEx(&config, function_of(kAlpha), arguments, nullptr));
}

void cooperatively(cudaStream_t stream) {
  {
    Range range("cooperative");
    unsigned* executions = counter("bravo", 2);
    void* arguments[] = {&executions};
    CHECK(cudaLaunchCooperativeKernel(bravo, dim3(2), dim3(kBlock), arguments, 0, stream));
  }
  Range range("cooperative attribute");
  cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  launch_with(stream, kBravo, 2, attribute);
}

void in_clusters(cudaStream_t stream) {
  {
    Range range("cluster attribute");
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {4, 1, 1};
    launch_with(stream, kCharlie, 8, attribute);
  }
  Range range("compiled cluster");
  launch(stream, {fixed_cluster, "fixed_cluster"}, 8);
}

void programmatically(cudaStream_t stream) {
  Range range("programmatic");
  launch(stream, {primary, "primary"});
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = 1;
  launch_with(stream, {dependent, "dependent"}, 1, attribute);
}

void in_every_way(cudaStream_t stream) {
  {
    Range range("shaped");
    shaped<<<dim3(2, 3, 4), dim3(8, 4, 2), 2048, stream>>>(counter("shaped", 2));
    CHECK(cudaGetLastError());
  }
  through_driver(stream);
  cooperatively(stream);
  in_clusters(stream);
  programmatically(stream);
}

void direct() { in_every_way(new_stream()); }

void captured() { replay(capture(in_every_way)); }

void default_streams() {
  call("null stream", nullptr, {kAlpha});
  call("legacy stream", cudaStreamLegacy, {kBravo});
  call("per-thread stream", cudaStreamPerThread, {kCharlie});
  std::thread([] {
    call("another thread's stream", cudaStreamPerThread, {kDelta});
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
  }).join();

  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  call("captured on the per-thread stream", cudaStreamPerThread, {kEcho});
  CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  CHECK(cudaGraphLaunch(instantiate(graph), nullptr));
}

void refused() {
  cudaStream_t stream = new_stream();
  Range range("partly refused");
  launch(stream, kAlpha);
  REQUIRE(driver_launch(function_of(kBravo), "bravo", 2048, stream) != CUDA_SUCCESS);
  launch(stream, kCharlie);
}

void failed_capture() {
  cudaStream_t stream = new_stream();
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  call("blameless", stream, {kAlpha});
  {
    Range range("waits while captured");
    launch(stream, kBravo);
    REQUIRE(cudaStreamSynchronize(stream) != cudaSuccess);
  }
  cudaGraph_t graph;
  REQUIRE(cudaStreamEndCapture(stream, &graph) != cudaSuccess);
  cudaGetLastError();
  call("afterwards", stream, {kCharlie});
}

__block_size__((256, 1, 1), (2, 1, 1)) __global__ void in_clusters(unsigned* executions) {
  if (gridDim.x == 8 && blockDim.x == 256) count(executions);
}

__block_size__((256, 1, 1)) __global__ void in_blocks(unsigned* executions) {
  if (gridDim.x == 4 && blockDim.x == 256) count(executions);
}

// The kernels count only if they run with the shape that their counter is for.
void compiled_block() {
  const Work work = [](cudaStream_t stream) {
    Range range("compiled");
    for (unsigned block : {1, 256}) {
      in_clusters<<<4, block, 0, stream>>>(counter("in_clusters", 8));
      in_blocks<<<4, block, 0, stream>>>(counter("in_blocks", 4));
    }
  };
  cudaStream_t stream = new_stream();
  work(stream);
  CHECK(cudaGraphLaunch(instantiate(capture(work)), stream));
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(direct), SCENARIO(captured), SCENARIO(default_streams),
                       SCENARIO(refused), SCENARIO(failed_capture), SCENARIO(compiled_block)});
}
