// Short ways to capture, build and replay graphs.
#pragma once

#include <functional>

#include "case.cuh"

using Nodes = std::vector<cudaGraphNode_t>;
using Work = std::function<void(cudaStream_t)>;

inline cudaGraph_t new_graph() {
  cudaGraph_t graph;
  CHECK(cudaGraphCreate(&graph, 0));
  return graph;
}

inline cudaGraph_t capture(const Work& work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaStreamDestroy(stream));
  return graph;
}

inline void capture_into(cudaGraph_t graph, const Work& work) {
  cudaStream_t stream = new_stream();
  CHECK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal));
  work(stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
}

// Work that is one marked call.
inline Work marked(const std::string& name, const std::vector<Kernel>& kernels) {
  return [=](cudaStream_t stream) { call(name, stream, kernels); };
}

// Makes later work on `waiter` follow earlier work on `stream`, which forks or joins a capture.
inline void follow(cudaStream_t waiter, cudaStream_t stream) {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  CHECK(cudaEventRecord(event, stream));
  CHECK(cudaStreamWaitEvent(waiter, event));
}

inline cudaGraph_t graph_being_captured(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  return graph;
}

// Adds a node at the current end of a capture.
inline void splice(cudaStream_t stream, cudaGraphNodeParams& params) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  const cudaGraphNode_t* last;
  size_t count;
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count));
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, last, nullptr, count, &params));
  CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                            cudaStreamSetCaptureDependencies));
}

inline void splice_child(cudaStream_t stream, cudaGraph_t child) {
  cudaGraphNodeParams params = {};
  params.type = cudaGraphNodeTypeGraph;
  params.graph.graph = child;
  splice(stream, params);
}

// A kernel node's parameters, with the argument that they point to.
class KernelParams : public cudaKernelNodeParams {
 public:
  explicit KernelParams(const Kernel& kernel, unsigned grid = 1)
      : cudaKernelNodeParams{}, executions_(counter(kernel.name, grid)) {
    func = reinterpret_cast<void*>(kernel.entry);
    gridDim = dim3(grid);
    blockDim = dim3(kBlock);
    kernelParams = &argument_;
  }
  KernelParams(const KernelParams&) = delete;

 private:
  unsigned* executions_;
  void* argument_ = &executions_;
};

inline cudaMemsetParams memset_params(char* bytes, size_t size) {
  cudaMemsetParams params = {};
  params.dst = bytes;
  params.elementSize = 1;
  params.width = size;
  params.height = 1;
  return params;
}

inline cudaGraphNode_t add_kernel(cudaGraph_t graph, const Nodes& after, const Kernel& kernel,
                                  unsigned grid = 1) {
  const KernelParams params(kernel, grid);
  cudaGraphNode_t node;
  CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &params));
  return node;
}

inline cudaGraphNode_t add_memset(cudaGraph_t graph, const Nodes& after, char* bytes, size_t size) {
  const cudaMemsetParams params = memset_params(bytes, size);
  cudaGraphNode_t node;
  CHECK(cudaGraphAddMemsetNode(&node, graph, after.data(), after.size(), &params));
  return node;
}

inline cudaGraphNode_t add_child(cudaGraph_t graph, const Nodes& after, cudaGraph_t child) {
  cudaGraphNode_t node;
  CHECK(cudaGraphAddChildGraphNode(&node, graph, after.data(), after.size(), child));
  return node;
}

inline void add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to) {
  CHECK(cudaGraphAddDependencies(graph, &from, &to, nullptr, 1));
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

// Launches four times unless told otherwise: once with a wait after it, then back to back.
inline void replay(cudaGraphExec_t executable, int times = 4) {
  cudaStream_t stream = new_stream();
  Range range("replay");
  for (int i = 0; i < times; ++i) {
    CHECK(cudaGraphLaunch(executable, stream));
    if (i == 0 || i == times - 1) CHECK(cudaStreamSynchronize(stream));
  }
}

inline void replay(cudaGraph_t graph, int times = 4) { replay(instantiate(graph), times); }
