// Kernels that launch a graph from the device, and kernels that only look as if they might.
__device__ __noinline__ void relay(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphTailLaunch);
}

extern "C" {
__global__ void launches_graph(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
}
__global__ void launches_through_function(cudaGraphExec_t graph) { relay(graph); }
__global__ void sets_condition(cudaGraphConditionalHandle handle) {
  cudaGraphSetConditional(handle, 0);
}
__global__ void innocent(int* value) { *value = 1; }
}
