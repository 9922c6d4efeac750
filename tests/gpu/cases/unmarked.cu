// Programs that were not written for a tracer: a benchmark, loops, and a profiler window.
#include <cuda_profiler_api.h>

#include <thread>

#include "case.cuh"

namespace {

__device__ unsigned long long nanoseconds() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// Holds its stream until the host has submitted the run, or for a second at most.
__global__ void hold_stream(const volatile int* released) {
  const unsigned long long start = nanoseconds();
  while (!*released && nanoseconds() - start < 1'000'000'000) {
  }
}

__global__ void payload(unsigned microseconds) {
  const unsigned long long start = nanoseconds();
  while (nanoseconds() - start < 1000ull * microseconds) {
  }
}

struct State {
  unsigned microseconds, grid, runs;
};

// As nvbench measures: a state at a time, each run behind a cache flush and a blocking kernel.
void measure(const std::vector<State>& states) {
  constexpr size_t kCacheBytes = 50 << 20;
  cudaStream_t stream = new_stream();
  char* cache = device_bytes(kCacheBytes);
  volatile int* released;
  cudaEvent_t start, stop;
  CHECK(cudaHostAlloc(&released, sizeof *released, cudaHostAllocMapped));
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  for (const State& state : states) {
    payload<<<state.grid, 128, 0, stream>>>(state.microseconds);
    CHECK(cudaStreamSynchronize(stream));
    for (unsigned run = 0; run < state.runs; ++run) {
      CHECK(cudaMemsetAsync(cache, 0, kCacheBytes, stream));
      CHECK(cudaStreamSynchronize(stream));
      *released = 0;
      hold_stream<<<1, 1, 0, stream>>>(released);
      CHECK(cudaEventRecord(start, stream));
      payload<<<state.grid, 128, 0, stream>>>(state.microseconds);
      CHECK(cudaEventRecord(stop, stream));
      *released = 1;
      CHECK(cudaStreamSynchronize(stream));
    }
  }
}

// The first three states differ in time alone, and the last two in little but their grid.
void benchmark() { measure({{45, 128, 300}, {31, 128, 400}, {192, 128, 100}, {187, 512, 120}}); }

// Its second state is slower, and each has other counts.
void changed_benchmark() {
  measure({{45, 128, 100}, {90, 128, 150}, {192, 128, 400}, {187, 512, 50}});
}

void steady_benchmark() { measure({{31, 128, 3000}}); }

void beside_a_forgotten_stream() {
  cudaStream_t stream = new_stream(), forgotten = new_stream();
  CHECK(cudaMemsetAsync(device_bytes(4), 0, 4, forgotten));
  for (int turn = 0; turn < 20; ++turn) {
    launch(stream, kAlpha);
    CHECK(cudaStreamSynchronize(stream));
  }
}

// Each turn waits twice, and every seventh launches one kernel more.
void uneven_turns() {
  cudaStream_t stream = new_stream();
  for (int turn = 0; turn < 30; ++turn) {
    for (const Kernel& kernel : {kAlpha, kBravo, kCharlie}) launch(stream, kernel);
    if (turn % 7 == 6) launch(stream, kDelta);
    launch(stream, kEcho);
    CHECK(cudaStreamSynchronize(stream));
    launch(stream, kFoxtrot, 1 + turn);
    CHECK(cudaStreamSynchronize(stream));
  }
}

void numbered_requests() {
  cudaStream_t stream = new_stream();
  for (int request = 1; request <= 40; ++request) {
    call("request " + std::to_string(request), stream, {kAlpha, kBravo});
  }
}

// A worker launches inside a range that is started, and then during one that is pushed.
void on_a_worker() {
  cudaStream_t stream = new_stream();
  auto work = [&](const Kernel& kernel) { std::thread([&] { launch(stream, kernel); }).join(); };
  for (int turn = 0; turn < 3; ++turn) {
    const nvtxRangeId_t started = nvtxRangeStartA("started");
    launch(stream, kAlpha);
    work(kBravo);
    nvtxRangeEnd(started);
  }
  Range pushed("pushed");
  work(kCharlie);
}

void profiler_window() {
  cudaStream_t stream = new_stream();
  auto run = [&](int turns) {
    while (turns--) {
      launch(stream, kAlpha);
      CHECK(cudaStreamSynchronize(stream));
    }
  };
  run(10);
  CHECK(cudaProfilerStart());
  run(3);
  CHECK(cudaProfilerStop());
  run(10);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(benchmark), SCENARIO(changed_benchmark), SCENARIO(steady_benchmark),
       SCENARIO(beside_a_forgotten_stream), SCENARIO(uneven_turns), SCENARIO(numbered_requests),
       SCENARIO(on_a_worker), SCENARIO(profiler_window)});
}
