// Measures whether a call holds the host until earlier GPU work is done.
#pragma once

#include <cuda.h>

#include <chrono>
#include <functional>

#include "graph.cuh"

constexpr size_t kKiB = 1024, kMiB = kKiB * kKiB, kLarge = 32 * kMiB;

struct Gate {
  volatile int open;
  volatile int gave_up;
};

// Runs until the host opens the gate, which it can do only once the measured call has returned.
__global__ void hold(Gate* gate, unsigned long long patience_ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (!gate->open && now - start < patience_ns);
  gate->gave_up = !gate->open;
}

class Bench {
 public:
  // The stream that calls are given. The legacy stream waits for it.
  cudaStream_t stream;
  // How long the kernel holds out. It must be longer than any call that is merely slow.
  unsigned patience_ms = 60;

  Bench() {
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaHostRegister(gate_, sizeof(Gate), cudaHostRegisterMapped));
  }

  // Makes the call behind the kernel, in a range of this name, and prints what happened.
  void measure(const std::string& name, const std::function<int()>& call) {
    CHECK(cudaDeviceSynchronize());
    gate_->open = gate_->gave_up = 0;
    int result;
    std::chrono::duration<double, std::milli> took;
    {
      Range range(name);
      hold<<<1, 1, 0, stream>>>(gate_, patience_ms * 1000000ull);
      const auto start = std::chrono::steady_clock::now();
      result = call();
      took = std::chrono::steady_clock::now() - start;
    }
    const bool blocked = gate_->gave_up;
    gate_->open = 1;
    // The call may have destroyed the context, so the result means nothing.
    cuCtxSynchronize();
    std::printf("{\"call\": \"%s\", \"blocked\": %s, \"ms\": %.1f, \"result\": %d}\n", name.c_str(),
                blocked ? "true" : "false", took.count(), result);
    std::fflush(stdout);
  }

 private:
  // Not CUDA's memory, so that it outlives its context.
  Gate* gate_ = new Gate;
};

// Measures one driver function, under its own name.
#define MEASURE(function, ...) bench.measure(#function, [&] { return function(__VA_ARGS__); })
// The same, for one of several ways to call it.
#define MEASURE_AS(how, function, ...) \
  bench.measure(std::string(#function " ") + how, [&] { return function(__VA_ARGS__); })
