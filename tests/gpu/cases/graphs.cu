// Flat graphs: each way to make one, and each thing that can happen to it before it runs.
#include "graph.cuh"

void captured() {
  replay(capture([](cudaStream_t stream) {
    call("first", stream, {kAlpha, kBravo});
    call("second", stream, {kCharlie});
  }));
}

void several_streams() {
  cudaStream_t side = new_stream();
  replay(capture([&](cudaStream_t stream) {
    Range range("diamond");
    launch(stream, kAlpha);
    follow(side, stream);
    launch(side, kBravo, 2);
    launch(stream, kCharlie, 3);
    launch(side, kDelta, 4);
    follow(stream, side);
    launch(stream, kEcho, 5);
  }));
}

// The nodes are made in the reverse of the order in which they run.
void by_hand_out_of_order() {
  cudaGraph_t graph = new_graph();
  {
    Range range("by hand");
    cudaGraphNode_t third = add_kernel(graph, {}, kCharlie, 3);
    cudaGraphNode_t second = add_kernel(graph, {}, kBravo, 2);
    cudaGraphNode_t first = add_kernel(graph, {}, kAlpha, 1);
    add_edge(graph, second, third);
    add_edge(graph, first, second);
  }
  replay(graph);
}

void unmarked() {
  cudaGraph_t graph = new_graph();
  add_kernel(graph, {add_kernel(graph, {}, kAlpha)}, kBravo);
  replay(graph);
}

// The clone grows a node that its source must not show.
void cloned() {
  cudaGraph_t source = capture(marked("source", {kAlpha, kBravo}));
  cudaGraph_t clone;
  CHECK(cudaGraphClone(&clone, source));
  {
    Range range("added to clone");
    add_kernel(clone, {}, kCharlie);
  }
  replay(clone, 3);
  replay(source, 2);
}

void instantiated_twice() {
  cudaGraph_t graph = capture(marked("twice", {kAlpha, kBravo}));
  cudaGraphExec_t first = instantiate(graph);
  cudaGraphExec_t second = instantiate(graph);
  replay(second, 3);
  replay(first, 2);
}

void never_launched() {
  capture(marked("never instantiated", {kAlpha}));
  CHECK(cudaGraphUpload(instantiate(capture(marked("never launched", {kBravo}))), new_stream()));
  call("direct", new_stream(), {kCharlie});
}

void source_destroyed() {
  cudaGraph_t graph = capture(marked("destroyed", {kAlpha, kBravo}));
  cudaGraphExec_t executable = instantiate(graph);
  CHECK(cudaGraphDestroy(graph));
  capture(marked("may reuse the handle", {kCharlie, kDelta}));
  replay(executable);
}

void kernel_memset_kernel() {
  char* bytes = device_bytes(1024);
  const Work work = [&](cudaStream_t stream) {
    Range range("mixed");
    launch(stream, kAlpha);
    CHECK(cudaMemsetAsync(bytes, 0, 1024, stream));
    launch(stream, kBravo);
  };
  work(new_stream());
  replay(capture(work));
}

void other_nodes() {
  char* device = device_bytes(1024);
  char* host;
  CHECK(cudaMallocHost(&host, 1024));
  replay(capture([&](cudaStream_t stream) {
    Range range("other nodes");
    void* scratch;
    CHECK(cudaMallocAsync(&scratch, 1024, stream));
    CHECK(cudaMemcpyAsync(device, host, 1024, cudaMemcpyHostToDevice, stream));
    launch(stream, kAlpha);
    CHECK(cudaLaunchHostFunc(stream, [](void*) {}, nullptr));
    launch(stream, kBravo);
    CHECK(cudaMemcpyAsync(host, device, 512, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaFreeAsync(scratch, stream));
  }));
}

void direct_during_capture() {
  cudaStream_t other = new_stream();
  replay(capture([&](cudaStream_t stream) {
    call("captured", stream, {kAlpha});
    call("direct", other, {kBravo});
    call("captured", stream, {kAlpha});
  }));
}

// No wait between them, so that handles are reused while earlier records are still on their way.
void thousands() {
  const Kernel kernels[] = {kAlpha, kBravo, kCharlie, kDelta, kEcho};
  cudaStream_t stream = new_stream();
  for (int i = 0; i < 3000; ++i) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    {
      Range range("graph " + std::to_string(i));
      for (int node = 0; node <= i % 3; ++node) launch(stream, kernels[(i + node) % 5], 1 + i % 7);
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = instantiate(graph);
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
  }
}

void ten_thousand_nodes() {
  const Work work = [](cudaStream_t stream) {
    for (int i = 0; i < 5000; ++i) call("pair " + std::to_string(i % 10), stream, {kAlpha, kBravo});
  };
  replay(capture(work), 3);
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(captured), SCENARIO(several_streams), SCENARIO(by_hand_out_of_order),
       SCENARIO(unmarked), SCENARIO(cloned), SCENARIO(instantiated_twice), SCENARIO(never_launched),
       SCENARIO(source_destroyed), SCENARIO(kernel_memset_kernel), SCENARIO(other_nodes),
       SCENARIO(direct_during_capture), SCENARIO(thousands), SCENARIO(ten_thousand_nodes)});
}
