// Kernels whose hardware counters are known, and programs that measuring could hang or falsify.

#include <atomic>
#include <thread>

#include "case.cuh"

constexpr int kTurns = 7;
constexpr long long kCycles = 200000;
constexpr size_t kWords = 64 << 20;

// Warps that only spun would starve each other, differently from run to run.
__device__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) __nanosleep(1000);
}

// Every warp that the GPU can hold is busy from start to end.
__global__ void __launch_bounds__(256, 8) full(unsigned* executions) {
  count(executions);
  spin(kCycles);
}

// The same grid, but only one warp of each block stays.
__global__ void __launch_bounds__(256, 8) lopsided(unsigned* executions) {
  count(executions);
  if (threadIdx.x < 32) spin(kCycles);
}

// Launched with four blocks, it leaves all other SMs idle.
__global__ void __launch_bounds__(256, 8) mostly_idle(unsigned* executions) {
  count(executions);
  spin(kCycles);
}

// Its many blocks end at once, so any code that a tool adds to a kernel shows in its counters.
__global__ void fleeting(unsigned* executions) { count(executions); }

// It reads and writes 256 MiB, several times what the cache holds.
__global__ void streaming(unsigned* executions, const unsigned* from, unsigned* to) {
  count(executions);
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < kWords; i += stride) to[i] = from[i];
}

__global__ void blocker(unsigned* executions, const volatile int* flag, int wanted) {
  count(executions);
  while (*flag < wanted) {
  }
}

__global__ void releaser(unsigned* executions, volatile int* flag, int value) {
  count(executions);
  *flag = value;
}

unsigned one_wave() {
  int sms, threads;
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  CHECK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
  return sms * (threads / 256);
}

void fill(cudaStream_t stream, const Kernel& kernel, unsigned grid = one_wave()) {
  kernel.entry<<<grid, 256, 0, stream>>>(counter(kernel.name, grid));
  CHECK(cudaGetLastError());
}

struct Streaming {
  unsigned* from = reinterpret_cast<unsigned*>(device_bytes(kWords * sizeof(unsigned)));
  unsigned* to = reinterpret_cast<unsigned*>(device_bytes(kWords * sizeof(unsigned)));

  void launch(cudaStream_t stream) const {
    streaming<<<one_wave(), 256, 0, stream>>>(counter("streaming", one_wave()), from, to);
    CHECK(cudaGetLastError());
  }
};

volatile int* new_flag() {
  int* flag;
  CHECK(cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped));
  *flag = 0;
  return flag;
}

void shapes() {
  cudaStream_t stream = new_stream();
  const Streaming memory;
  for (int turn = 0; turn < kTurns; ++turn) {
    Range range("shapes");
    fill(stream, {full, "full"});
    fill(stream, {lopsided, "lopsided"});
    fill(stream, {mostly_idle, "mostly_idle"}, 4);
    fill(stream, {fleeting, "fleeting"}, 32 * one_wave());
    memory.launch(stream);
  }
}

// 10,000 launches, in calls of four kernels.
void many() {
  cudaStream_t stream = new_stream();
  for (int turn = 0; turn < 2500; ++turn) call("many", stream, {kAlpha, kBravo, kCharlie, kDelta});
}

void replays() {
  cudaStream_t stream = new_stream();
  const Streaming memory;
  const auto work = [&] {
    Range range("work");
    fill(stream, {full, "full"});
    memory.launch(stream);
  };
  for (int turn = 0; turn < kTurns; ++turn) work();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int turn = 0; turn < kTurns; ++turn) CHECK(cudaGraphLaunch(executable, stream));
}

// As a benchmark does: a kernel holds the stream until the host has queued the work behind it. The
// first turn does not block, so nothing can be learnt from it.
void blocked_by_the_host() {
  cudaStream_t stream = new_stream();
  volatile int* flag = new_flag();
  launch(stream, kAlpha);
  for (int turn = 0; turn < kTurns; ++turn) {
    Range range("blocked");
    blocker<<<1, 1, 0, stream>>>(counter("blocker"), flag, turn);
    launch(stream, kAlpha);
    *flag = turn;
    CHECK(cudaStreamSynchronize(stream));
  }
  for (int turn = 0; turn < kTurns; ++turn) call("afterwards", stream, {kBravo});
}

// The first kernel ends only when the second has run beside it.
void kernels_in_tandem() {
  cudaStream_t first = new_stream(), second = new_stream();
  volatile int* flag = new_flag();
  for (int turn = 0; turn < kTurns; ++turn) {
    Range range("tandem");
    blocker<<<1, 1, 0, first>>>(counter("blocker"), flag, turn);
    releaser<<<1, 1, 0, second>>>(counter("releaser"), flag, turn);
    CHECK(cudaDeviceSynchronize());
  }
}

// Another thread keeps the memory busy, which must not show in a kernel that touches none.
void noisy_neighbour() {
  cudaStream_t quiet = new_stream(), noisy = new_stream();
  const Streaming memory;
  std::atomic<int> noises = 0;
  std::atomic<bool> done = false;
  std::thread neighbour([&] {
    for (; !done; ++noises) {
      Range range("noise");
      memory.launch(noisy);
      memory.launch(noisy);
      CHECK(cudaStreamSynchronize(noisy));
    }
  });
  while (noises < 2 * kTurns) std::this_thread::yield();
  for (int turn = 0; turn < kTurns; ++turn) {
    Range range("quiet");
    fill(quiet, {mostly_idle, "mostly_idle"}, 4);
    CHECK(cudaStreamSynchronize(quiet));
  }
  done = true;
  neighbour.join();
}

// Any wait for the context would break the capture that is open meanwhile.
void beside_a_capture() {
  cudaStream_t captured = new_stream(), direct = new_stream();
  call("warm", direct, {kAlpha, kBravo});
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
  for (int turn = 0; turn < kTurns; ++turn) {
    call("captured", captured, {kAlpha});
    call("direct", direct, {kBravo});
  }
  CHECK(cudaStreamEndCapture(captured, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, captured));
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(shapes), SCENARIO(many), SCENARIO(replays), SCENARIO(blocked_by_the_host),
       SCENARIO(kernels_in_tandem), SCENARIO(noisy_neighbour), SCENARIO(beside_a_capture)});
}
