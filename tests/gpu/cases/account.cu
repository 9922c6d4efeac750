// Calls with one planted cost each. The program times that cost itself, and prints its median.
#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "case.cuh"

constexpr int kTurns = 21;
constexpr long kPlantedNs = 2'000'000;

using Clock = std::chrono::steady_clock;

__global__ void spin(long nanoseconds) {
  auto now = [] {
    long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const long end = now() + nanoseconds; now() < end;) {
  }
}

long nanoseconds(const std::function<void()>& work) {
  const auto began = Clock::now();
  work();
  return std::chrono::nanoseconds(Clock::now() - began).count();
}

void print_median(const char* name, std::vector<long> times) {
  std::sort(times.begin() + 1, times.end());
  std::printf("{\"call\": \"%s\", \"first\": %ld, \"median\": %ld}\n", name, times[0],
              times[times.size() / 2]);
}

// Makes a call of two kernels with `cost` between them, of which the first runs for `busy_ns`.
void plant(const char* name, long busy_ns, const std::function<void(cudaStream_t, int)>& cost) {
  cudaStream_t stream = new_stream();
  std::vector<long> times;
  for (int turn = 0; turn < kTurns; ++turn) {
    {
      Range range(name);
      spin<<<1, 1, 0, stream>>>(busy_ns);
      times.push_back(nanoseconds([&] { cost(stream, turn); }));
      spin<<<1, 1, 0, stream>>>(0);
    }
    CHECK(cudaDeviceSynchronize());
  }
  print_median(name, times);
}

void pause_host() {
  for (const auto end = Clock::now() + std::chrono::nanoseconds(kPlantedNs); Clock::now() < end;) {
  }
}

// The time in its names keeps the driver from finding this code in its cache.
void compile() {
  std::string ptx = ".version 7.0\n.target sm_80\n.address_size 64\n";
  for (int kernel = 0; kernel < 100; ++kernel) {
    const auto unique = Clock::now().time_since_epoch().count();
    ptx += ".entry idle" + std::to_string(unique) + "_" + std::to_string(kernel) + "() { ret; }\n";
  }
  CUmodule module;
  CHECK(cuModuleLoadData(&module, ptx.c_str()));
}

void costs() {
  spin<<<1, 1>>>(0);
  CHECK(cudaDeviceSynchronize());
  plant("pause", 0, [](cudaStream_t, int) { pause_host(); });
  plant("rare pause", 0, [](cudaStream_t, int turn) { turn == 7 ? pause_host() : void(); });
  plant("compile", 0, [](cudaStream_t, int turn) { turn == 0 ? compile() : void(); });
  plant("allocate", 0, [](cudaStream_t, int) {
    void* memory;
    CHECK(cudaMalloc(&memory, 1 << 30));
    CHECK(cudaFree(memory));
  });
  plant("wait", kPlantedNs, [](cudaStream_t stream, int) { CHECK(cudaStreamSynchronize(stream)); });
  plant("ahead", 2 * kPlantedNs, [](cudaStream_t, int) { pause_host(); });

  cudaStream_t side = new_stream();
  cudaEvent_t done;
  CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  plant("dependency", 50'000, [=](cudaStream_t stream, int) {
    {
      Range other("other");
      spin<<<1, 1, 0, side>>>(kPlantedNs);
    }
    CHECK(cudaEventRecord(done, side));
    CHECK(cudaStreamWaitEvent(stream, done));
  });
  plant("overlap", kPlantedNs, [=](cudaStream_t, int) { spin<<<1, 1, 0, side>>>(kPlantedNs); });
}

// Twenty kernels of each length. The time between two events says how late the host is untraced.
void chains() {
  cudaStream_t stream = new_stream();
  cudaEvent_t began, ended;
  CHECK(cudaEventCreate(&began));
  CHECK(cudaEventCreate(&ended));
  for (const long length : {0, 2000, 4000, 6000, 20000}) {
    const std::string name = "chain of " + std::to_string(length) + "ns";
    std::vector<long> times;
    for (int turn = 0; turn < 10 * kTurns; ++turn) {
      CHECK(cudaEventRecord(began, stream));
      {
        Range range(name);
        for (int step = 0; step < 20; ++step) spin<<<1, 1, 0, stream>>>(length);
      }
      CHECK(cudaEventRecord(ended, stream));
      CHECK(cudaEventSynchronize(ended));
      float milliseconds;
      CHECK(cudaEventElapsedTime(&milliseconds, began, ended));
      times.push_back(milliseconds * 1e6);
    }
    print_median(name.c_str(), times);
  }
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv, {SCENARIO(costs), SCENARIO(chains)});
}
