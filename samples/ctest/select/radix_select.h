// Order statistics on the GPU. Neither call waits for the GPU, so both can be captured.

#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "digits.h"

namespace radix_select {

// Working memory on the device.
struct State {
  unsigned histogram[kDigitValues];
  unsigned smaller;   // How many keys are known to be less than the answer.
  std::uint32_t key;  // The answer, built up a digit a pass.
};

// Leaves the key of rank k, counted from 0, in state->key. Needs 0 <= k < size.
cudaError_t kth_smallest(const std::uint32_t* keys, int size, int k, State* state,
                         cudaStream_t stream);

// Leaves the number of keys less than `limit` in *count. Needs 0 < size.
cudaError_t count_below(const std::uint32_t* keys, int size, std::uint32_t limit, unsigned* count,
                        cudaStream_t stream);

}  // namespace radix_select
