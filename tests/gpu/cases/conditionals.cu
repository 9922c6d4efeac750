// Conditional nodes. Only the GPU knows how often a body ran.
#include "graph.cuh"

using Handle = cudaGraphConditionalHandle;

__global__ void set_condition(unsigned* executions, Handle handle, unsigned value) {
  count(executions);
  cudaGraphSetConditional(handle, value);
}

// Sets the condition to 1, 2, ..., period - 1, 0 on successive executions, and then over again.
__global__ void cycle(unsigned* executions, Handle handle, unsigned period) {
  cudaGraphSetConditional(handle, (atomicAdd(executions, 1) + 1) % period);
}

Handle new_handle(cudaGraph_t graph, unsigned initial) {
  Handle handle;
  CHECK(cudaGraphConditionalHandleCreate(&handle, graph, initial, cudaGraphCondAssignDefault));
  return handle;
}

cudaGraphNodeParams conditional_params(Handle handle, cudaGraphConditionalNodeType type,
                                       size_t bodies) {
  cudaGraphNodeParams params = {};
  params.type = cudaGraphNodeTypeConditional;
  params.conditional.handle = handle;
  params.conditional.type = type;
  params.conditional.size = static_cast<unsigned>(bodies);
  return params;
}

void splice_conditional(cudaStream_t stream, Handle handle, cudaGraphConditionalNodeType type,
                        const std::vector<Work>& bodies) {
  cudaGraphNodeParams params = conditional_params(handle, type, bodies.size());
  splice(stream, params);
  for (size_t i = 0; i < bodies.size(); ++i) {
    capture_into(params.conditional.phGraph_out[i], bodies[i]);
  }
}

Handle splice_constant(cudaStream_t stream, const std::string& name, unsigned value) {
  const Handle handle = new_handle(graph_being_captured(stream), 0);
  Range range(name);
  set_condition<<<1, 1, 0, stream>>>(counter("set_condition"), handle, value);
  CHECK(cudaGetLastError());
  return handle;
}

void launch_cycle(cudaStream_t stream, Handle handle, unsigned period) {
  cycle<<<1, 1, 0, stream>>>(counter("cycle"), handle, period);
  CHECK(cudaGetLastError());
}

// A branch whose condition cycles. Each needs a `name` of its own, which selects its counter.
void branch(cudaStream_t stream, const std::string& name, cudaGraphConditionalNodeType type,
            unsigned period, const std::vector<Work>& bodies) {
  const Handle handle = new_handle(graph_being_captured(stream), 0);
  {
    Range range(name);
    launch_cycle(stream, handle, period);
  }
  splice_conditional(stream, handle, type, bodies);
}

// A loop whose body is `body` and then the call `name`, which decides whether to go on.
void loop(cudaStream_t stream, const std::string& name, unsigned iterations, const Work& body) {
  const Handle handle = splice_constant(stream, name + " start", 1);
  const Work iteration = [&](cudaStream_t inside) {
    body(inside);
    Range range(name);
    launch_cycle(inside, handle, iterations);
  };
  splice_conditional(stream, handle, cudaGraphCondTypeWhile, {iteration});
}

void replay_between_kernels(const Work& work) {
  replay(capture([&](cudaStream_t stream) {
    call("before", stream, {kGolf});
    work(stream);
    call("after", stream, {kHotel});
  }));
}

// A graph of one node: 4 iterations of 2 kernels.
cudaGraph_t bare_loop(const std::string& name, const Kernel& kernel) {
  cudaGraph_t graph = new_graph();
  const Handle handle = new_handle(graph, 1);
  cudaGraphNodeParams params = conditional_params(handle, cudaGraphCondTypeWhile, 1);
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  capture_into(params.conditional.phGraph_out[0], [&](cudaStream_t stream) {
    Range range(name);
    launch(stream, kernel);
    launch_cycle(stream, handle, 4);
  });
  return graph;
}

void only_a_loop_once() { replay(bare_loop("body", kAlpha), 1); }

void only_a_loop() { replay(bare_loop("body", kAlpha)); }

void two_graphs_at_once() {
  cudaGraphExec_t left = instantiate(bare_loop("left", kAlpha));
  cudaGraphExec_t right = instantiate(bare_loop("right", kAlpha));
  cudaStream_t streams[] = {new_stream(), new_stream()};
  for (int i = 0; i < 3; ++i) {
    CHECK(cudaGraphLaunch(left, streams[0]));
    if (i > 0) CHECK(cudaGraphLaunch(right, streams[1]));
  }
}

void while_loop() {
  replay_between_kernels(
      [](cudaStream_t stream) { loop(stream, "loop", 3, marked("body", {kAlpha, kBravo})); });
}

void two_loops() {
  replay_between_kernels([](cudaStream_t stream) {
    loop(stream, "first loop", 2, marked("first body", {kAlpha}));
    call("between", stream, {kBravo});
    loop(stream, "second loop", 3, marked("second body", {kCharlie, kDelta}));
  });
}

void constant_condition(cudaGraphConditionalNodeType type, unsigned value) {
  replay_between_kernels([&](cudaStream_t stream) {
    const Handle handle = splice_constant(stream, "decide", value);
    splice_conditional(stream, handle, type, {marked("body", {kAlpha, kBravo})});
  });
}

void while_never_entered() { constant_condition(cudaGraphCondTypeWhile, 0); }

void if_taken() { constant_condition(cudaGraphCondTypeIf, 1); }

void if_untaken() { constant_condition(cudaGraphCondTypeIf, 0); }

// Over the four launches the condition is 1, 2, 0, 1.
void cycling_branch(cudaGraphConditionalNodeType type, const std::vector<Work>& bodies) {
  replay_between_kernels([&](cudaStream_t stream) { branch(stream, "decide", type, 3, bodies); });
}

void if_sometimes() { cycling_branch(cudaGraphCondTypeIf, {marked("then", {kAlpha, kBravo})}); }

void if_else() {
  cycling_branch(cudaGraphCondTypeIf,
                 {marked("then", {kAlpha, kBravo}), marked("else", {kCharlie, kDelta, kEcho})});
}

void if_else_same_kernel() {
  cycling_branch(cudaGraphCondTypeIf, {marked("then", {kAlpha}), marked("else", {kAlpha})});
}

void switch_cases() {
  cycling_branch(cudaGraphCondTypeSwitch,
                 {marked("case 0", {kAlpha}), marked("case 1", {kBravo, kCharlie}),
                  marked("case 2", {kDelta, kEcho}), marked("case 3", {kFoxtrot})});
}

void if_in_loop() {
  replay_between_kernels([](cudaStream_t stream) {
    loop(stream, "loop", 3, [](cudaStream_t body) {
      call("body start", body, {kAlpha});
      branch(body, "decide", cudaGraphCondTypeIf, 3,
             {marked("then", {kBravo, kCharlie}), marked("else", {kDelta})});
      call("body end", body, {kEcho});
    });
  });
}

void loop_in_loop() {
  replay_between_kernels([](cudaStream_t stream) {
    loop(stream, "outer", 2, [](cudaStream_t body) {
      call("outer body", body, {kAlpha});
      loop(body, "inner", 3, marked("inner body", {kBravo, kCharlie}));
    });
  });
}

void loop_in_if() {
  const Work then = [](cudaStream_t body) { loop(body, "loop", 2, marked("body", {kAlpha})); };
  cycling_branch(cudaGraphCondTypeIf, {then, marked("else", {kBravo})});
}

void child_in_body() {
  cudaGraph_t child = capture(marked("child", {kBravo, kCharlie}));
  replay_between_kernels([&](cudaStream_t stream) {
    loop(stream, "loop", 3, [&](cudaStream_t body) {
      call("body", body, {kAlpha});
      splice_child(body, child);
    });
  });
}

void children_around_loop() {
  cudaGraph_t first = capture(marked("first child", {kAlpha, kBravo}));
  cudaGraph_t second = capture(marked("second child", {kDelta, kEcho}));
  replay_between_kernels([&](cudaStream_t stream) {
    splice_child(stream, first);
    loop(stream, "loop", 3, marked("body", {kCharlie}));
    splice_child(stream, second);
  });
}

void memset_in_body() {
  char* bytes = device_bytes(1024);
  replay_between_kernels([&](cudaStream_t stream) {
    loop(stream, "loop", 3, [&](cudaStream_t body) {
      Range range("body");
      launch(body, kAlpha);
      CHECK(cudaMemsetAsync(bytes, 0, 1024, body));
      launch(body, kBravo);
    });
  });
}

void branches_in_body() {
  cudaStream_t side = new_stream();
  replay_between_kernels([&](cudaStream_t stream) {
    loop(stream, "loop", 3, [&](cudaStream_t body) {
      call("fork", body, {kAlpha});
      follow(side, body);
      call("long branch", side, {kBravo, kCharlie});
      call("short branch", body, {kDelta});
      follow(body, side);
    });
  });
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(only_a_loop_once), SCENARIO(only_a_loop), SCENARIO(two_graphs_at_once),
       SCENARIO(while_loop), SCENARIO(two_loops), SCENARIO(while_never_entered), SCENARIO(if_taken),
       SCENARIO(if_untaken), SCENARIO(if_sometimes), SCENARIO(if_else),
       SCENARIO(if_else_same_kernel), SCENARIO(switch_cases), SCENARIO(if_in_loop),
       SCENARIO(loop_in_loop), SCENARIO(loop_in_if), SCENARIO(child_in_body),
       SCENARIO(children_around_loop), SCENARIO(memset_in_body), SCENARIO(branches_in_body)});
}
