// Sorts 2^20 random keys with CUB's radix sort, CUB's merge sort and thrust::sort. The CUB sorts
// run directly, and then from a captured graph that is launched three times.
//
//   sorts [--repeat N]    call each sort N times back to back (default 1)

#include <thrust/device_ptr.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <random>
#include <vector>

#define CUDA_CHECK(call)                                                                  \
  do {                                                                                    \
    const cudaError_t error = (call);                                                     \
    if (error != cudaSuccess) {                                                           \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); \
      std::exit(EXIT_FAILURE);                                                            \
    }                                                                                     \
  } while (false)

using Key = std::uint32_t;

constexpr int kKeys = 1 << 20;
constexpr std::size_t kBytes = kKeys * sizeof(Key);
constexpr int kGraphLaunches = 3;
constexpr int kMaxRepeat = 100000;

struct Less {
  __device__ bool operator()(Key a, Key b) const { return a < b; }
};

struct Problem {
  std::vector<Key> unsorted;
  std::vector<Key> sorted;
  Key* in = nullptr;
  Key* out = nullptr;
  void* temp = nullptr;
  std::size_t temp_bytes = 0;
  cudaStream_t stream = nullptr;
  int repeat = 1;
};

void radix_sort(Problem& p) {
  for (int i = 0; i < p.repeat; ++i) {
    CUDA_CHECK(
        cub::DeviceRadixSort::SortKeys(p.temp, p.temp_bytes, p.in, p.out, kKeys, 0, 32, p.stream));
  }
}

void merge_sort(Problem& p) {
  for (int i = 0; i < p.repeat; ++i) {
    CUDA_CHECK(
        cub::DeviceMergeSort::SortKeys(p.temp, p.temp_bytes, p.out, kKeys, Less{}, p.stream));
  }
}

void thrust_sort(Problem& p) {
  const thrust::device_ptr<Key> keys(p.out);
  for (int i = 0; i < p.repeat; ++i) {
    thrust::sort(keys, keys + kKeys);
  }
}

Problem make_problem(int repeat) {
  Problem p;
  p.repeat = repeat;
  p.unsorted.resize(kKeys);
  std::generate(p.unsorted.begin(), p.unsorted.end(), std::mt19937(1));
  p.sorted = p.unsorted;
  std::sort(p.sorted.begin(), p.sorted.end());

  CUDA_CHECK(cudaStreamCreate(&p.stream));
  CUDA_CHECK(cudaMalloc(&p.in, kBytes));
  CUDA_CHECK(cudaMalloc(&p.out, kBytes));
  CUDA_CHECK(cudaMemcpy(p.in, p.unsorted.data(), kBytes, cudaMemcpyHostToDevice));

  std::size_t radix_bytes = 0;
  std::size_t merge_bytes = 0;
  CUDA_CHECK(cub::DeviceRadixSort::SortKeys(nullptr, radix_bytes, p.in, p.out, kKeys));
  CUDA_CHECK(cub::DeviceMergeSort::SortKeys(nullptr, merge_bytes, p.out, kKeys, Less{}));
  p.temp_bytes = std::max(radix_bytes, merge_bytes);
  CUDA_CHECK(cudaMalloc(&p.temp, p.temp_bytes));
  return p;
}

// Two of the sorts work in place, and none may pass on the result of the one before.
void reset_output(const Problem& p) {
  CUDA_CHECK(cudaMemcpy(p.out, p.unsorted.data(), kBytes, cudaMemcpyHostToDevice));
}

bool check_output(const Problem& p, const char* name, const char* mode) {
  std::vector<Key> result(kKeys);
  CUDA_CHECK(cudaMemcpy(result.data(), p.out, kBytes, cudaMemcpyDeviceToHost));
  const bool ok = result == p.sorted;
  std::printf("%-12s %-9s %s\n", name, mode, ok ? "ok" : "WRONG RESULT");
  return ok;
}

using Sort = void (*)(Problem&);

bool run_direct(Problem& p, const char* name, Sort sort) {
  reset_output(p);
  sort(p);
  return check_output(p, name, "direct");
}

bool run_captured(Problem& p, const char* name, Sort sort) {
  reset_output(p);
  cudaGraph_t graph = nullptr;
  CUDA_CHECK(cudaStreamBeginCapture(p.stream, cudaStreamCaptureModeGlobal));
  sort(p);
  CUDA_CHECK(cudaStreamEndCapture(p.stream, &graph));

  cudaGraphExec_t executable = nullptr;
  CUDA_CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  for (int i = 0; i < kGraphLaunches; ++i) {
    CUDA_CHECK(cudaGraphLaunch(executable, p.stream));
  }
  const bool ok = check_output(p, name, "captured");
  CUDA_CHECK(cudaGraphExecDestroy(executable));
  CUDA_CHECK(cudaGraphDestroy(graph));
  return ok;
}

int parse_repeat(int argc, char** argv) {
  if (argc == 1) return 1;
  if (argc == 3 && std::strcmp(argv[1], "--repeat") == 0) {
    char* end = nullptr;
    const long repeat = std::strtol(argv[2], &end, 10);
    if (*end == '\0' && repeat >= 1 && repeat <= kMaxRepeat) return static_cast<int>(repeat);
  }
  std::fprintf(stderr, "usage: sorts [--repeat N]    N from 1 to %d\n", kMaxRepeat);
  std::exit(2);
}

int main(int argc, char** argv) {
  Problem p = make_problem(parse_repeat(argc, argv));

  bool ok = run_direct(p, "radix sort", radix_sort);
  ok &= run_captured(p, "radix sort", radix_sort);
  ok &= run_direct(p, "merge sort", merge_sort);
  ok &= run_captured(p, "merge sort", merge_sort);
  ok &= run_direct(p, "thrust::sort", thrust_sort);

  CUDA_CHECK(cudaFree(p.temp));
  CUDA_CHECK(cudaFree(p.out));
  CUDA_CHECK(cudaFree(p.in));
  CUDA_CHECK(cudaStreamDestroy(p.stream));
  return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
