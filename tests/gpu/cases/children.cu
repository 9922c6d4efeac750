// Child graphs. CUPTI flattens them, and gives their kernels ids that no callback mentions.
#include "graph.cuh"

cudaGraph_t leaf(const std::string& name, const std::vector<Kernel>& kernels) {
  return capture(marked(name, kernels));
}

// A kernel, the child, and another kernel.
cudaGraph_t wrapped(const std::string& name, const Kernel& before, cudaGraph_t child,
                    const Kernel& after) {
  return capture([&](cudaStream_t stream) {
    call(name + " before", stream, {before});
    splice_child(stream, child);
    call(name + " after", stream, {after});
  });
}

void in_sequence() {
  cudaGraph_t top = new_graph();
  cudaGraphNode_t first = add_child(top, {}, leaf("first", {kAlpha, kBravo}));
  add_child(top, {first}, leaf("second", {kCharlie, kDelta}));
  replay(top);
}

void side_by_side() {
  cudaGraph_t top = new_graph();
  add_child(top, {}, leaf("left", {kAlpha, kBravo}));
  add_child(top, {}, leaf("middle", {kCharlie}));
  add_child(top, {}, leaf("right", {kDelta, kEcho, kFoxtrot}));
  replay(top);
}

// The child that is made first runs last.
void out_of_order() {
  cudaGraph_t top = new_graph();
  cudaGraphNode_t late = add_child(top, {}, leaf("late", {kDelta, kEcho}));
  cudaGraphNode_t early = add_child(top, {}, leaf("early", {kAlpha, kBravo, kCharlie}));
  add_edge(top, early, late);
  replay(top);
}

// The child's own nodes are made in the reverse of the order in which they run.
void out_of_order_inside() {
  cudaGraph_t child = new_graph();
  {
    Range range("child");
    cudaGraphNode_t third = add_kernel(child, {}, kDelta);
    cudaGraphNode_t second = add_kernel(child, {}, kCharlie);
    add_edge(child, second, third);
    add_edge(child, add_kernel(child, {}, kBravo), second);
  }
  replay(wrapped("top", kAlpha, child, kEcho));
}

void kernels_between() {
  cudaGraph_t first = leaf("first", {kBravo, kCharlie});
  cudaGraph_t second = leaf("second", {kEcho, kFoxtrot});
  replay(capture([&](cudaStream_t stream) {
    call("before", stream, {kAlpha});
    splice_child(stream, first);
    call("between", stream, {kDelta});
    splice_child(stream, second);
    call("after", stream, {kGolf});
  }));
}

void three_deep() {
  cudaGraph_t inner = wrapped("inner", kCharlie, leaf("leaf", {kDelta, kEcho}), kFoxtrot);
  replay(wrapped("top", kAlpha, wrapped("outer", kBravo, inner, kGolf), kHotel));
}

// Tells depth-first numbering from breadth-first.
void nested_beside_nested() {
  cudaGraph_t top = new_graph();
  cudaGraphNode_t first = add_child(top, {}, wrapped("one", kAlpha, leaf("x", {kBravo}), kCharlie));
  add_child(top, {first}, wrapped("two", kDelta, leaf("y", {kEcho, kFoxtrot}), kGolf));
  replay(top);
}

void same_child_twice() {
  cudaGraph_t child = leaf("child", {kAlpha, kBravo});
  cudaGraph_t top = new_graph();
  add_child(top, {add_child(top, {}, child)}, child);
  replay(top);
}

// Only structure tells these calls apart.
void same_kernel_everywhere() {
  cudaGraph_t inner = wrapped("inner", kAlpha, leaf("leaf", {kAlpha, kAlpha, kAlpha}), kAlpha);
  replay(wrapped("top", kAlpha, inner, kAlpha));
}

void holding_memsets() {
  char* bytes = device_bytes(2048);
  cudaGraph_t child = capture([&](cudaStream_t stream) {
    Range range("child");
    CHECK(cudaMemsetAsync(bytes, 0, 256, stream));
    launch(stream, kBravo);
    CHECK(cudaMemsetAsync(bytes, 0, 512, stream));
    CHECK(cudaMemcpyAsync(bytes + 1024, bytes, 1024, cudaMemcpyDeviceToDevice, stream));
    launch(stream, kCharlie);
  });
  replay(wrapped("top", kAlpha, child, kDelta));
}

void holding_branches() {
  cudaStream_t side = new_stream();
  cudaGraph_t child = capture([&](cudaStream_t stream) {
    call("fork", stream, {kBravo});
    follow(side, stream);
    call("long branch", side, {kCharlie, kDelta});
    call("short branch", stream, {kEcho});
    follow(stream, side);
    call("join", stream, {kFoxtrot});
  });
  replay(wrapped("top", kAlpha, child, kGolf));
}

void holding_empty_nodes() {
  cudaGraph_t child = new_graph();
  {
    Range range("child");
    cudaGraphNode_t first = add_kernel(child, {}, kBravo);
    cudaGraphNode_t empty;
    CHECK(cudaGraphAddEmptyNode(&empty, child, &first, 1));
    add_kernel(child, {empty}, kCharlie);
  }
  replay(wrapped("top", kAlpha, child, kDelta));
}

// A parent holds a copy: editing the source changes nothing, and editing the copy does.
void edited_after_adding() {
  cudaGraph_t source = leaf("child", {kAlpha});
  cudaGraph_t top = new_graph();
  cudaGraph_t copy;
  CHECK(cudaGraphChildGraphNodeGetGraph(add_child(top, {}, source), &copy));
  {
    Range range("added later");
    add_kernel(source, {}, kBravo);
    add_kernel(copy, {}, kCharlie);
  }
  replay(top);
}

void cloned_and_instantiated_twice() {
  cudaGraph_t source = wrapped("top", kAlpha, leaf("child", {kBravo, kCharlie}), kDelta);
  cudaGraph_t clone;
  CHECK(cudaGraphClone(&clone, source));
  CHECK(cudaGraphDestroy(source));
  replay(clone, 2);
  replay(clone, 3);
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(in_sequence), SCENARIO(side_by_side), SCENARIO(out_of_order),
       SCENARIO(out_of_order_inside), SCENARIO(kernels_between), SCENARIO(three_deep),
       SCENARIO(nested_beside_nested), SCENARIO(same_child_twice), SCENARIO(same_kernel_everywhere),
       SCENARIO(holding_memsets), SCENARIO(holding_branches), SCENARIO(holding_empty_nodes),
       SCENARIO(edited_after_adding), SCENARIO(cloned_and_instantiated_twice)});
}
