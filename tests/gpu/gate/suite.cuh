// A test suite over CUB, laid out as CCCL's is, into which table.tsv's changes can be planted.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

// Whether the variable CHANGE names this change.
bool changed(const char* name);

// Runs its statements in place of the next one, if that change is chosen. Only one build has them.
#ifdef PLANTED
#define PLANT(name, ...) \
  if (changed(name)) {   \
    __VA_ARGS__;         \
  } else
#else
#define PLANT(name, ...)
#endif

#define CHECK(...)                                                                      \
  do {                                                                                  \
    if (cudaError_t error = (__VA_ARGS__)) {                                            \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorName(error)); \
      std::exit(EXIT_FAILURE);                                                          \
    }                                                                                   \
  } while (false)

// What every test works on. Each array has room for four times `count` numbers of 8 bytes.
struct Data {
  void* scratch;
  std::size_t scratch_bytes;
  int *in, *out, *values, *offsets;
  int count;
  cudaStream_t stream;
};

template <class T>
T* as(int* array) {
  return reinterpret_cast<T*>(array);
}

// Calls a device-wide algorithm with the scratch memory and the stream of `data`.
#define RUN(algorithm, ...) \
  CHECK(cub::algorithm(data.scratch, data.scratch_bytes, __VA_ARGS__, data.stream))

// A test with the line 0 runs in no range.
bool add_test(const char* name, int line, void (*body)(Data));

// As in Catch2, the function is numbered, and as in CCCL, the range's name has the line in it.
#define TEST_AT(name, line)                                                     \
  static void CATCH2_INTERNAL_TEST_##line(Data);                                \
  static bool added_##line = add_test(name, line, CATCH2_INTERNAL_TEST_##line); \
  static void CATCH2_INTERNAL_TEST_##line(Data data)
#define TEST_EXPANDED(name, line) TEST_AT(name, line)
#define TEST(name) TEST_EXPANDED(name, __LINE__)

template <class Body>
cudaError_t capture_and_replay(Data data, Body body) {
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  CHECK(cudaStreamBeginCapture(data.stream, cudaStreamCaptureModeGlobal));
  body();
  if (cudaError_t error = cudaStreamEndCapture(data.stream, &graph)) return error;
  CHECK(cudaGraphInstantiate(&replay, graph));
  return cudaGraphLaunch(replay, data.stream);
}
