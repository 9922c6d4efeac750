// Kernels that launch kernels, in one module with kernels that do not. Built with -rdc.
#include "graph.cuh"

__global__ void spawned(unsigned* executions) { count(executions); }

__global__ void spawner(unsigned* executions, unsigned* of_child) {
  count(executions);
  spawned<<<1, 1>>>(of_child);
}

__device__ __noinline__ void spawn(unsigned* of_child) { spawned<<<1, 1>>>(of_child); }

__device__ __noinline__ void spawn_through_helper(unsigned* of_child) {
  spawn(of_child);
  __threadfence();
}

__global__ void indirect_spawner(unsigned* executions, unsigned* of_child) {
  count(executions);
  spawn_through_helper(of_child);
}

__device__ __noinline__ void count_out_of_line(unsigned* executions) { count(executions); }

__global__ void innocent_caller(unsigned* executions) { count_out_of_line(executions); }

void launch_spawner(cudaStream_t stream) {
  Range range("parent");
  launch(stream, kAlpha);
  spawner<<<1, 1, 0, stream>>>(counter("spawner"), counter("spawned"));
  CHECK(cudaGetLastError());
}

void direct() { launch_spawner(new_stream()); }

void replayed() { replay(capture(launch_spawner)); }

void through_function() {
  cudaStream_t stream = new_stream();
  Range range("parent");
  launch(stream, kAlpha);
  indirect_spawner<<<1, 1, 0, stream>>>(counter("indirect_spawner"), counter("spawned"));
  CHECK(cudaGetLastError());
}

void innocent() { call("innocent", new_stream(), {kAlpha, {innocent_caller, "innocent_caller"}}); }

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(direct), SCENARIO(replayed), SCENARIO(through_function), SCENARIO(innocent)});
}
