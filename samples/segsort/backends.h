// The sorts being compared. Each has a translation unit of its own, so that its build time and its
// code can be measured alone.

#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

// Device pointers and sizes. Segment i is [offsets[i], offsets[i + 1]).
struct SortInput {
  const void* in;
  void* out;
  const int* offsets;
  int num_keys;
  int num_segments;
  int key_bits;
  bool descending;
  cudaStream_t stream;
};

// A null `temp` asks for `temp_bytes`.
cudaError_t run_segmented_sort(void* temp, std::size_t& temp_bytes, const SortInput& input);
cudaError_t run_segmented_radix_sort(void* temp, std::size_t& temp_bytes, const SortInput& input);
