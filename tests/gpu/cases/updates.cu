// Graphs that change. Each is replayed twice as it was and three times as it became.
#include "graph.cuh"

cudaError_t update(cudaGraphExec_t executable, cudaGraph_t graph) {
  cudaGraphExecUpdateResultInfo info;
  return cudaGraphExecUpdate(executable, graph, &info);
}

// The call "chain": alpha, a memset of 256 bytes, a copy of 256 bytes, bravo. Replayed twice.
struct Chain {
  char* bytes = device_bytes(2048);
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t first, memset, copy, last;
  cudaGraphExec_t executable;

  Chain() {
    {
      Range range("chain");
      first = add_kernel(graph, {}, kAlpha);
      memset = add_memset(graph, {first}, bytes, 256);
      CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &memset, 1, bytes + 1024, bytes, 256,
                                     cudaMemcpyDeviceToDevice));
      last = add_kernel(graph, {copy}, kBravo);
    }
    executable = instantiate(graph);
    replay(executable, 2);
  }
};

void edit_chain(const std::function<void(Chain&)>& edit) {
  Chain chain;
  {
    Range range("chain");
    edit(chain);
  }
  replay(chain.executable, 3);
}

void whole_graph() {
  cudaGraphExec_t executable = instantiate(capture(marked("old", {kAlpha, kBravo})));
  replay(executable, 2);
  cudaGraph_t newer = capture([](cudaStream_t stream) {
    Range range("new");
    launch(stream, kCharlie, 3);
    launch(stream, kBravo, 5);
  });
  CHECK(update(executable, newer));
  CHECK(cudaGraphDestroy(newer));
  replay(executable, 3);
}

void whole_graph_with_child() {
  const auto make = [](const std::string& name, const Kernel& kernel) {
    cudaGraph_t child = capture(marked(name + " child", {kBravo, kernel}));
    return capture([&](cudaStream_t stream) {
      call(name + " top", stream, {kAlpha});
      splice_child(stream, child);
    });
  };
  cudaGraphExec_t executable = instantiate(make("old", kCharlie));
  replay(executable, 2);
  CHECK(update(executable, make("new", kDelta)));
  replay(executable, 3);
}

void update_refused() {
  cudaGraphExec_t executable = instantiate(capture(marked("old", {kAlpha, kBravo})));
  replay(executable, 2);
  REQUIRE(update(executable, capture(marked("new", {kCharlie, kDelta, kEcho}))) != cudaSuccess);
  cudaGetLastError();
  replay(executable, 3);
}

// Launches still in flight keep the work that they were launched with.
void without_waiting() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t executable = instantiate(capture(marked("never run", {kAlpha})));
  for (int i = 0; i < 50; ++i) {
    const Work work = marked("version " + std::to_string(i), {i % 2 ? kBravo : kCharlie});
    CHECK(update(executable, capture(work)));
    CHECK(cudaGraphLaunch(executable, stream));
  }
}

void kernel_node() {
  edit_chain([](Chain& chain) {
    const KernelParams params(kCharlie, 7);
    CHECK(cudaGraphExecKernelNodeSetParams(chain.executable, chain.last, &params));
  });
}

void any_node() {
  edit_chain([](Chain& chain) {
    const KernelParams kernel(kCharlie, 7);
    cudaGraphNodeParams params = {};
    params.type = cudaGraphNodeTypeKernel;
    params.kernel.func = kernel.func;
    params.kernel.gridDim = kernel.gridDim;
    params.kernel.blockDim = kernel.blockDim;
    params.kernel.kernelParams = kernel.kernelParams;
    CHECK(cudaGraphExecNodeSetParams(chain.executable, chain.last, &params));
  });
}

void memset_node() {
  edit_chain([](Chain& chain) {
    const cudaMemsetParams params = memset_params(chain.bytes, 512);
    CHECK(cudaGraphExecMemsetNodeSetParams(chain.executable, chain.memset, &params));
  });
}

void copy_node() {
  edit_chain([](Chain& chain) {
    CHECK(cudaGraphExecMemcpyNodeSetParams1D(chain.executable, chain.copy, chain.bytes + 1024,
                                             chain.bytes, 512, cudaMemcpyDeviceToDevice));
  });
}

void child_node() {
  cudaGraph_t top = new_graph();
  cudaGraphNode_t node = add_child(top, {}, capture(marked("child", {kAlpha, kBravo})));
  cudaGraphExec_t executable = instantiate(top);
  replay(executable, 2);
  cudaGraph_t newer = capture(marked("child", {kCharlie, kDelta}));
  CHECK(cudaGraphExecChildGraphNodeSetParams(executable, node, newer));
  replay(executable, 3);
}

// Editing the source reaches the executables made afterwards, and no other.
void source_edited() {
  Chain chain;
  {
    Range range("chain");
    const KernelParams params(kCharlie, 7);
    CHECK(cudaGraphKernelNodeSetParams(chain.last, &params));
    CHECK(cudaGraphDestroyNode(chain.first));
  }
  replay(chain.executable, 1);
  replay(chain.graph, 3);
}

void disabled_and_enabled() {
  Chain chain;
  CHECK(cudaGraphNodeSetEnabled(chain.executable, chain.first, 0));
  CHECK(cudaGraphNodeSetEnabled(chain.executable, chain.memset, 0));
  replay(chain.executable, 3);
  CHECK(cudaGraphNodeSetEnabled(chain.executable, chain.first, 1));
  replay(chain.executable, 1);
}

// An update leaves a disabled node disabled.
void disabled_then_updated() {
  edit_chain([](Chain& chain) {
    CHECK(cudaGraphNodeSetEnabled(chain.executable, chain.first, 0));
    const KernelParams params(kCharlie, 7);
    CHECK(cudaGraphKernelNodeSetParams(chain.last, &params));
    CHECK(update(chain.executable, chain.graph));
  });
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(whole_graph), SCENARIO(whole_graph_with_child), SCENARIO(update_refused),
       SCENARIO(without_waiting), SCENARIO(kernel_node), SCENARIO(any_node), SCENARIO(memset_node),
       SCENARIO(copy_node), SCENARIO(child_node), SCENARIO(source_edited),
       SCENARIO(disabled_and_enabled), SCENARIO(disabled_then_updated)});
}
