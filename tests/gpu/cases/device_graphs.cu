// A kernel that launches a graph, in one module with a kernel that only sets a condition.
#include "graph.cuh"

__global__ void graph_launcher(unsigned* executions, cudaGraphExec_t executable, bool tail) {
  count(executions);
  cudaGraphLaunch(executable, tail ? cudaStreamGraphTailLaunch : cudaStreamGraphFireAndForget);
}

__global__ void set_condition(unsigned* executions, cudaGraphConditionalHandle handle) {
  count(executions);
  cudaGraphSetConditional(handle, 1);
}

cudaGraphExec_t uploaded_for_device(cudaGraph_t graph) {
  cudaGraphExec_t executable = instantiate(graph, cudaGraphInstantiateFlagDeviceLaunch);
  cudaStream_t stream = new_stream();
  CHECK(cudaGraphUpload(executable, stream));
  CHECK(cudaStreamSynchronize(stream));
  return executable;
}

void launch_from_device(bool tail) {
  cudaGraphExec_t unseen = uploaded_for_device(capture(marked("unseen", {kBravo})));
  cudaGraph_t parent = capture([&](cudaStream_t stream) {
    Range range("parent");
    launch(stream, kAlpha);
    graph_launcher<<<1, 1, 0, stream>>>(counter("graph_launcher"), unseen, tail);
    CHECK(cudaGetLastError());
  });
  replay(parent, 2);
}

void fire_and_forget() { launch_from_device(false); }

void tail_launch() { launch_from_device(true); }

void only_sets_condition() {
  replay(capture([](cudaStream_t stream) {
    cudaGraphNodeParams params = {};
    params.type = cudaGraphNodeTypeConditional;
    params.conditional.type = cudaGraphCondTypeIf;
    params.conditional.size = 1;
    CHECK(
        cudaGraphConditionalHandleCreate(&params.conditional.handle, graph_being_captured(stream)));
    {
      Range range("decide");
      set_condition<<<1, 1, 0, stream>>>(counter("set_condition"), params.conditional.handle);
      CHECK(cudaGetLastError());
    }
    splice(stream, params);
    capture_into(params.conditional.phGraph_out[0], marked("body", {kAlpha}));
  }));
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(fire_and_forget), SCENARIO(tail_launch), SCENARIO(only_sets_condition)});
}
