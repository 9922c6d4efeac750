// Conditional bodies that run very many kernels.
//
//   long_loops while|if|switch LAUNCHES ITERATIONS [FREE_MIB [LATER_MIB]]
//
// A body has 50 kernels. Only a while node iterates. The program prints how many kernels ran, and
// the GPU memory that instantiating took. It can first leave only so much memory free, and allocate
// so much at the end.
#include "graph.cuh"

constexpr int kBodyKernels = 50;

// These count in the GPU's own memory, since the host's would take minutes.
__global__ void step(unsigned long long* executions) { ++*executions; }

__global__ void decide(unsigned long long* executions, cudaGraphConditionalHandle handle,
                       unsigned iterations) {
  cudaGraphSetConditional(handle, ++*executions / kBodyKernels % iterations != 0);
}

size_t free_memory() {
  size_t free, total;
  CHECK(cudaMemGetInfo(&free, &total));
  return free;
}

int main(int argc, char** argv) {
  REQUIRE(argc >= 4);
  const std::string kind = argv[1];
  const unsigned launches = std::stoul(argv[2]), iterations = std::stoul(argv[3]);
  auto executions = reinterpret_cast<unsigned long long*>(device_bytes(8));
  CHECK(cudaMemset(executions, 0, 8));

  cudaGraph_t graph = new_graph();
  cudaGraphNodeParams params = {};
  params.type = cudaGraphNodeTypeConditional;
  params.conditional.size = 1;
  params.conditional.type = kind == "while" ? cudaGraphCondTypeWhile
                            : kind == "if"  ? cudaGraphCondTypeIf
                                            : cudaGraphCondTypeSwitch;
  CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, graph, kind != "switch",
                                         cudaGraphCondAssignDefault));
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  capture_into(params.conditional.phGraph_out[0], [&](cudaStream_t stream) {
    Range range("body");
    for (int i = 1; i < kBodyKernels; ++i) step<<<1, 1, 0, stream>>>(executions);
    decide<<<1, 1, 0, stream>>>(executions, params.conditional.handle, iterations);
  });

  if (argc > 4) device_bytes((free_memory() - (std::stoul(argv[4]) << 20)) >> 21 << 21);
  const size_t before = free_memory();
  cudaGraphExec_t executable = instantiate(graph);
  const size_t taken = before - free_memory();
  for (unsigned i = 0; i < launches; ++i) {
    CHECK(cudaGraphLaunch(executable, nullptr));
    CHECK(cudaStreamSynchronize(nullptr));
  }
  if (argc > 5) device_bytes(std::stoul(argv[5]) << 20);
  unsigned long long ran;
  CHECK(cudaMemcpy(&ran, executions, sizeof ran, cudaMemcpyDeviceToHost));
  std::printf("{\"ran\": %llu, \"mebibytes\": %zu}\n", ran, taken >> 20);
}
