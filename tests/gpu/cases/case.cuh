// What every case shares: kernels that count their own executions, NVTX ranges, and a main.
//
// A scenario ends by printing the truth as one JSON line: how often the GPU ran each kernel, by
// the range it was launched or captured in and by its grid.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

// The exit status of a case that is itself broken, which no scenario uses for anything else.
constexpr int kBrokenCase = 99;

inline void require(bool holds, const char* what, int code, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: the case is broken: %s (%d)\n", file, line, what, code);
  _exit(kBrokenCase);
}

inline void require_zero(int code, const char* what, const char* file, int line) {
  require(code == 0, what, code, file, line);
}

#define REQUIRE(...) require((__VA_ARGS__), #__VA_ARGS__, 0, __FILE__, __LINE__)
#define CHECK(...) require_zero((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// An NVTX range for the length of a scope.
class Range {
 public:
  explicit Range(const std::string& name) {
    open().push_back(name);
    nvtxRangePushA(name.c_str());
  }
  ~Range() {
    nvtxRangePop();
    open().pop_back();
  }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

  static std::string innermost() { return open().empty() ? "" : open().back(); }

 private:
  static std::vector<std::string>& open() {
    thread_local std::vector<std::string> names;
    return names;
  }
};

// Execution counters. They live in mapped host memory, so reading them adds no copy to a trace.
class Tally {
 public:
  // Never destroyed, because some scenarios launch while the process exits.
  static Tally& get() {
    static Tally* tally = new Tally;
    return *tally;
  }

  // Allocating is not allowed during a capture, so `new_stream` does it beforehand.
  void prepare() {
    std::lock_guard<std::mutex> lock(mutex_);
    if (pool_) return;
    CHECK(cudaHostAlloc(&pool_, kSlots * sizeof(unsigned),
                        cudaHostAllocMapped | cudaHostAllocPortable));
    std::fill_n(pool_, kSlots, 0u);
  }

  unsigned* counter(const std::string& call, const char* kernel, unsigned grid) {
    prepare();
    std::lock_guard<std::mutex> lock(mutex_);
    const size_t slot = slots_.try_emplace({call, kernel, grid}, slots_.size()).first->second;
    REQUIRE(slot < kSlots);
    return pool_ + slot;
  }

  // Waits for the GPU and takes the counts out of the pool, which a device reset would free.
  void settle() {
    if (!pool_) return;
    CHECK(cudaDeviceSynchronize());
    for (const auto& [key, slot] : slots_) settled_[key] += pool_[slot];
    slots_.clear();
    pool_ = nullptr;
  }

  void print() {
    settle();
    std::string rows;
    for (const auto& [key, count] : settled_) {
      const auto& [call, kernel, grid] = key;
      rows += std::string(rows.empty() ? "" : ", ") + R"({"call": ")" + call + R"(", "kernel": ")" +
              kernel + R"(", "grid": )" + std::to_string(grid) + R"(, "count": )" +
              std::to_string(count) + "}";
    }
    std::printf("{\"pid\": %d, \"executed\": [%s]}\n", getpid(), rows.c_str());
    std::fflush(stdout);
  }

 private:
  using Key = std::tuple<std::string, std::string, unsigned>;
  static constexpr size_t kSlots = 16384;

  std::mutex mutex_;
  unsigned* pool_ = nullptr;
  std::map<Key, size_t> slots_;
  std::map<Key, size_t> settled_;
};

// The counter for a launch of `kernel` in the innermost open range.
inline unsigned* counter(const char* kernel, unsigned grid = 1) {
  return Tally::get().counter(Range::innermost(), kernel, grid);
}

__device__ inline bool is_first_thread() {
  return (blockIdx.x | blockIdx.y | blockIdx.z | threadIdx.x | threadIdx.y | threadIdx.z) == 0;
}

__device__ inline void count(unsigned* executions) {
  if (is_first_thread()) atomicAdd(executions, 1);
}

struct Kernel {
  void (*entry)(unsigned*);
  const char* name;
};

#define COUNTING_KERNEL(constant, name)                             \
  __global__ void name(unsigned* executions) { count(executions); } \
  const Kernel constant { name, #name }

COUNTING_KERNEL(kAlpha, alpha);
COUNTING_KERNEL(kBravo, bravo);
COUNTING_KERNEL(kCharlie, charlie);
COUNTING_KERNEL(kDelta, delta);
COUNTING_KERNEL(kEcho, echo);
COUNTING_KERNEL(kFoxtrot, foxtrot);
COUNTING_KERNEL(kGolf, golf);
COUNTING_KERNEL(kHotel, hotel);

constexpr unsigned kBlock = 32;

inline cudaStream_t new_stream() {
  Tally::get().prepare();
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline char* device_bytes(size_t size) {
  char* bytes;
  CHECK(cudaMalloc(&bytes, size));
  return bytes;
}

inline void launch(cudaStream_t stream, const Kernel& kernel, unsigned grid = 1) {
  kernel.entry<<<grid, kBlock, 0, stream>>>(counter(kernel.name, grid));
  CHECK(cudaGetLastError());
}

// A marked call that launches each of `kernels` once.
inline void call(const std::string& name, cudaStream_t stream, const std::vector<Kernel>& kernels) {
  Range range(name);
  for (const Kernel& kernel : kernels) launch(stream, kernel);
}

struct Scenario {
  const char* name;
  void (*run)();
};

#define SCENARIO(function) \
  Scenario { #function, function }

inline int run_scenario(int argc, char** argv, const std::vector<Scenario>& scenarios) {
  const std::vector<std::string> wanted(argv + 1, argv + argc);
  if (wanted == std::vector<std::string>{"--list"}) {
    for (const Scenario& scenario : scenarios) std::puts(scenario.name);
    return 0;
  }
  for (const std::string& name : wanted) {
    const auto is_it = [&](const Scenario& scenario) { return name == scenario.name; };
    const auto scenario = std::find_if(scenarios.begin(), scenarios.end(), is_it);
    if (scenario == scenarios.end()) break;
    scenario->run();
    if (&name != &wanted.back()) continue;
    Tally::get().print();
    return 0;
  }
  std::fprintf(stderr, "usage: %s --list | SCENARIO...\n", argv[0]);
  return kBrokenCase;
}
