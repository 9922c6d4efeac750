// The least that the GPU tests need. `PROGRAM CASE` runs one case, and `PROGRAM` all of them.

#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <random>
#include <vector>

#define REQUIRE(condition) require((condition), #condition, __FILE__, __LINE__)
#define REQUIRE_CUDA(call) require_cuda((call), __FILE__, __LINE__)

inline void require(bool holds, const char* text, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
  std::exit(EXIT_FAILURE);
}

inline void require_cuda(cudaError_t error, const char* file, int line) {
  require(error == cudaSuccess, cudaGetErrorString(error), file, line);
}

struct ScopedRange {
  explicit ScopedRange(const char* name) { nvtxRangePushA(name); }
  ~ScopedRange() { nvtxRangePop(); }
};

using Keys = std::vector<std::uint32_t>;

// The same on every run.
inline Keys random_keys(int count) {
  Keys keys(count);
  std::generate(keys.begin(), keys.end(), std::mt19937(1));
  return keys;
}

template <class T>
class DeviceVector {
 public:
  explicit DeviceVector(std::size_t size) : size_(size) {
    REQUIRE_CUDA(cudaMalloc(&data_, bytes()));
  }

  explicit DeviceVector(const std::vector<T>& values) : DeviceVector(values.size()) {
    const ScopedRange range("setup");
    REQUIRE_CUDA(cudaMemcpy(data_, values.data(), bytes(), cudaMemcpyHostToDevice));
  }

  DeviceVector(const DeviceVector&) = delete;
  DeviceVector& operator=(const DeviceVector&) = delete;

  ~DeviceVector() {
    const ScopedRange range("teardown");
    cudaFree(data_);
  }

  T* data() const { return data_; }

  // Waits for the work in every blocking stream.
  std::vector<T> to_host() const {
    const ScopedRange range("verify");
    std::vector<T> values(size_);
    REQUIRE_CUDA(cudaMemcpy(values.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  std::size_t bytes() const { return size_ * sizeof(T); }

  std::size_t size_;
  T* data_ = nullptr;
};

// Makes CUB's two calls: the size query, and the real one.
template <class Algorithm>
void run_cub(Algorithm algorithm) {
  std::size_t bytes = 0;
  REQUIRE_CUDA(algorithm(nullptr, bytes));
  const DeviceVector<char> temp(std::max<std::size_t>(bytes, 1));
  REQUIRE_CUDA(algorithm(temp.data(), bytes));
}

struct TestCase {
  const char* name;
  void (*run)();
};

// Each case runs in an NVTX range of its name, as in CCCL's own tests.
inline int run_tests(int argc, char** argv, std::initializer_list<TestCase> cases) {
  int ran = 0;
  for (const TestCase& test : cases) {
    if (argc > 1 && std::strcmp(argv[1], test.name) != 0) continue;
    const ScopedRange range(test.name);
    test.run();
    std::printf("%s: ok\n", test.name);
    ++ran;
  }
  if (ran == 0) std::fprintf(stderr, "%s: no case is named '%s'\n", argv[0], argv[1]);
  return ran > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
