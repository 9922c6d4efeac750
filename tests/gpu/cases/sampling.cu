// Runs that are long enough for sampled timing to switch the GPU's records off and on many times.

#include <chrono>
#include <thread>

#include "graph.cuh"

void sorts(cudaStream_t stream, int times) {
  for (int i = 0; i < times; ++i) call("sort", stream, {kAlpha, kBravo, kCharlie});
}

// Each of these happens once, long after the timing has thinned out.
void late_arrivals() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t executable = instantiate(capture(marked("late graph", {kAlpha, kBravo})));
  sorts(stream, 2000);
  call("late range", stream, {kAlpha, kBravo});
  sorts(stream, 2000);
  call("late kernel", stream, {kDelta});
  sorts(stream, 2000);
  CHECK(cudaGraphLaunch(executable, stream));
  sorts(stream, 2000);
}

// A time that a later launch of its graph has spoilt would hold one of the pauses.
void pausing_replays() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t often = instantiate(capture(marked("often", {kAlpha, kBravo, kCharlie})));
  cudaGraphExec_t rarely = instantiate(capture(marked("rarely", {kDelta, kEcho})));
  for (int turn = 0; turn < 4000; ++turn) {
    CHECK(cudaGraphLaunch(turn % 50 == 0 ? rarely : often, stream));
    if (turn % 20 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void recaptures() {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t executable = instantiate(capture(marked("never run", {kAlpha, kBravo})));
  for (int turn = 0; turn < 2000; ++turn) {
    cudaGraph_t graph = capture(turn == 1500 ? marked("odd turn", {kCharlie, kBravo})
                                             : marked("turn", {kAlpha, kBravo}));
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(executable, graph, &info));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphLaunch(executable, stream));
  }
}

void eight_threads() {
  std::vector<cudaGraphExec_t> executables(8);
  for (auto& one : executables) one = instantiate(capture(marked("graph", {kDelta, kEcho})));
  std::vector<std::thread> threads;
  for (cudaGraphExec_t executable : executables) {
    threads.emplace_back([executable, stream = new_stream()] {
      for (int turn = 0; turn < 200; ++turn) {
        sorts(stream, 10);
        CHECK(cudaGraphLaunch(executable, stream));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

__global__ void cycle(unsigned* executions, cudaGraphConditionalHandle handle) {
  cudaGraphSetConditional(handle, atomicAdd(executions, 1) % 5 < 4);
}

// The loop's graph is built and instantiated while the records are off.
void late_loop() {
  cudaStream_t stream = new_stream();
  sorts(stream, 5000);
  cudaGraph_t body;
  cudaGraphConditionalHandle handle;
  cudaGraph_t graph = capture([&](cudaStream_t captured) {
    call("before", captured, {kAlpha});
    CHECK(cudaGraphConditionalHandleCreate(&handle, graph_being_captured(captured), 1,
                                           cudaGraphCondAssignDefault));
    cudaGraphNodeParams params = {};
    params.type = cudaGraphNodeTypeConditional;
    params.conditional = {handle, cudaGraphCondTypeWhile, 1};
    splice(captured, params);
    body = params.conditional.phGraph_out[0];
  });
  capture_into(body, [&](cudaStream_t captured) {
    Range range("body");
    cycle<<<1, 1, 0, captured>>>(counter("cycle"), handle);
  });
  replay(graph, 100);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(late_arrivals), SCENARIO(pausing_replays), SCENARIO(recaptures),
                       SCENARIO(eight_threads), SCENARIO(late_loop)});
}
