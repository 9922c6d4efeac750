#include <nvtx3/nvToolsExt.h>

#include "radix_select.h"
#include "regression.h"

#define SELECT_TRY(call)                    \
  do {                                      \
    const cudaError_t error = (call);       \
    if (error != cudaSuccess) return error; \
  } while (false)

namespace radix_select {
namespace {

constexpr int kThreads = 256;
constexpr int kKeysPerBlock = 4096;

// A range in the library's own NVTX domain.
class Range {
 public:
  explicit Range(const char* name) {
    nvtxEventAttributes_t attributes{};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = name;
    nvtxDomainRangePushEx(domain(), &attributes);
  }
  ~Range() { nvtxDomainRangePop(domain()); }

 private:
  static nvtxDomainHandle_t domain() {
    static const nvtxDomainHandle_t handle = nvtxDomainCreateA("radix_select");
    return handle;
  }
};

__global__ void clear_kernel(State* state) {
  state->histogram[threadIdx.x] = 0;
  if (threadIdx.x == 0) state->smaller = state->key = 0;
}

// Counts this pass's digit over the keys that agree with the answer so far.
__global__ void histogram_kernel(const std::uint32_t* keys, unsigned size, Digit digit,
                                 State* state) {
  const std::uint32_t prefix = state->key;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    if ((keys[i] & digit.higher_mask) == prefix) {
      atomicAdd(&state->histogram[(keys[i] >> digit.shift) % kDigitValues], 1u);
    }
  }
}

// One thread for each value of the digit. It leaves the histogram empty for the next pass.
__global__ void choose_digit_kernel(unsigned k, Digit digit, State* state) {
  const unsigned value = threadIdx.x;
  const unsigned count = state->histogram[value];
  unsigned smaller = state->smaller;
  for (unsigned lower = 0; lower < value; ++lower) smaller += state->histogram[lower];
  __syncthreads();

  state->histogram[value] = 0;
  if (smaller <= k && k < smaller + count) {
    state->smaller = smaller;
    state->key |= value << digit.shift;
  }
}

__global__ void count_below_kernel(const std::uint32_t* keys, unsigned size, std::uint32_t limit,
                                   unsigned* count) {
  unsigned found = 0;
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    found += keys[i] < limit;
  }
  atomicAdd(count, found);
}

int blocks_for(int size) { return (size - 1) / kKeysPerBlock + 1; }

cudaError_t clear(State* state, Regression regression, bool capturing, cudaStream_t stream) {
  const bool instead = regression == Regression::kReplayDiffers && capturing;
  if (!instead) SELECT_TRY(cudaMemsetAsync(state, 0, sizeof(State), stream));
  if (instead || regression == Regression::kExtraKernel) {
    clear_kernel<<<1, kDigitValues, 0, stream>>>(state);
  }
  return cudaGetLastError();
}

cudaError_t stall_if_planted(const State* state, Regression regression, cudaStream_t stream) {
  std::uint32_t key = 0;
  if (regression == Regression::kReadBack) {
    SELECT_TRY(cudaMemcpyAsync(&key, &state->key, sizeof(key), cudaMemcpyDeviceToHost, stream));
  }
  if (regression == Regression::kReadBack || regression == Regression::kHostWait) {
    SELECT_TRY(cudaStreamSynchronize(stream));
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t kth_smallest(const std::uint32_t* keys, int size, int k, State* state,
                         cudaStream_t stream) {
  if (k < 0 || k >= size) return cudaErrorInvalidValue;
  const Range range("radix_select::kth_smallest");
  const Regression regression = planted_regression();
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  SELECT_TRY(cudaStreamIsCapturing(stream, &capture));
  const bool capturing = capture != cudaStreamCaptureStatusNone;

  SELECT_TRY(clear(state, regression, capturing, stream));
  for (int pass = 0; pass < kPasses; ++pass) {
    const Digit digit = digit_of_pass(pass);
    const int threads = regression == Regression::kBlockSize && pass == 2 ? kThreads / 2 : kThreads;
    histogram_kernel<<<blocks_for(size), threads, 0, stream>>>(keys, size, digit, state);
    choose_digit_kernel<<<1, kDigitValues, 0, stream>>>(k, digit, state);
    // A wait would break a capture, and the test would fail without any help.
    if (pass == 1 && !capturing) SELECT_TRY(stall_if_planted(state, regression, stream));
  }
  return cudaGetLastError();
}

cudaError_t count_below(const std::uint32_t* keys, int size, std::uint32_t limit, unsigned* count,
                        cudaStream_t stream) {
  if (size <= 0) return cudaErrorInvalidValue;
  const Range range("radix_select::count_below");
  SELECT_TRY(cudaMemsetAsync(count, 0, sizeof(*count), stream));
  count_below_kernel<<<blocks_for(size), kThreads, 0, stream>>>(keys, size, limit, count);
  return cudaGetLastError();
}

}  // namespace radix_select
