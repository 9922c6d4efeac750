#include "harness.h"
#include "radix_select.h"

using radix_select::State;

constexpr int kSize = 100000;

static std::uint32_t kth_on_cpu(Keys keys, int k) {
  std::nth_element(keys.begin(), keys.begin() + k, keys.end());
  return keys[k];
}

static void direct() {
  const Keys keys = random_keys(kSize);
  const DeviceVector<std::uint32_t> in(keys);
  const DeviceVector<State> state(1);
  for (const int k : {0, kSize / 2, kSize - 1}) {
    REQUIRE_CUDA(radix_select::kth_smallest(in.data(), kSize, k, state.data(), nullptr));
    REQUIRE(state.to_host()[0].key == kth_on_cpu(keys, k));
  }
}

// The direct call is for another rank, so that the replays cannot pass on its answer.
static void captured() {
  constexpr int kRank = kSize / 3;
  const Keys keys = random_keys(kSize);
  const DeviceVector<std::uint32_t> in(keys);
  const DeviceVector<State> state(1);
  cudaStream_t stream = nullptr;
  REQUIRE_CUDA(cudaStreamCreate(&stream));

  REQUIRE_CUDA(radix_select::kth_smallest(in.data(), kSize, 0, state.data(), stream));
  REQUIRE(state.to_host()[0].key == kth_on_cpu(keys, 0));

  cudaGraph_t graph = nullptr;
  REQUIRE_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  REQUIRE_CUDA(radix_select::kth_smallest(in.data(), kSize, kRank, state.data(), stream));
  REQUIRE_CUDA(cudaStreamEndCapture(stream, &graph));

  cudaGraphExec_t executable = nullptr;
  REQUIRE_CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  for (int replay = 0; replay < 2; ++replay) {
    REQUIRE_CUDA(cudaGraphLaunch(executable, stream));
    REQUIRE(state.to_host()[0].key == kth_on_cpu(keys, kRank));
  }

  REQUIRE_CUDA(cudaGraphExecDestroy(executable));
  REQUIRE_CUDA(cudaGraphDestroy(graph));
  REQUIRE_CUDA(cudaStreamDestroy(stream));
}

static void count_below() {
  constexpr std::uint32_t kLimit = 1u << 30;
  const Keys keys = random_keys(kSize);
  const DeviceVector<std::uint32_t> in(keys);
  const DeviceVector<unsigned> count(1);
  REQUIRE_CUDA(radix_select::count_below(in.data(), kSize, kLimit, count.data(), nullptr));

  const auto below = [](std::uint32_t key) { return key < kLimit; };
  REQUIRE(count.to_host()[0] == std::count_if(keys.begin(), keys.end(), below));
}

int main(int argc, char** argv) {
  return run_tests(argc, argv,
                   {{"direct", direct}, {"captured", captured}, {"count_below", count_below}});
}
