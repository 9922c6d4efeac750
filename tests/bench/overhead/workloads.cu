// The workloads of the overhead benchmark.
//
//   workloads NAME...    runs each in turn
//   workloads            runs the one named by each line of its input
//
// Each prints a JSON line: the time of its loop, the operations in that loop, and the kernels that
// the process has launched so far.

#include <nvtx3/nvToolsExt.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(...)                                                                        \
  do {                                                                                    \
    const cudaError_t error = (__VA_ARGS__);                                              \
    if (error != cudaSuccess) {                                                           \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); \
      _exit(EXIT_FAILURE);                                                                \
    }                                                                                     \
  } while (false)

struct Workload {
  int iterations;
  long kernels;  // In one iteration, as are the memsets.
  long memsets;
  std::function<void(int iterations)> loop;
};

long launched = 0;

__global__ void empty() {}

__global__ void numbered(int) {}

__global__ void scramble(unsigned* keys) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned mixed = index * 0x9E3779B1u;
  keys[index] = (mixed ^ (mixed >> 15)) * 0x85EBCA6Bu;
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void launch_empty(cudaStream_t stream, int times) {
  for (int i = 0; i < times; ++i) empty<<<1, 1, 0, stream>>>();
  CHECK(cudaGetLastError());
}

cudaGraph_t capture(cudaStream_t stream, const std::function<void()>& work) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work();
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

long count_nodes(cudaGraph_t graph, cudaGraphNodeType wanted) {
  size_t size = 0;
  CHECK(cudaGraphGetNodes(graph, nullptr, &size));
  std::vector<cudaGraphNode_t> nodes(size);
  CHECK(cudaGraphGetNodes(graph, nodes.data(), &size));
  long count = 0;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type;
    CHECK(cudaGraphNodeGetType(node, &type));
    count += type == wanted;
  }
  return count;
}

Workload empty_kernels(int iterations) {
  return {iterations, 1, 0, [stream = new_stream()](int times) { launch_empty(stream, times); }};
}

Workload eight_threads() {
  std::vector<cudaStream_t> streams(8);
  for (cudaStream_t& stream : streams) stream = new_stream();
  const auto loop = [streams](int times) {
    std::vector<std::thread> threads;
    for (cudaStream_t stream : streams) threads.emplace_back(launch_empty, stream, times);
    for (std::thread& thread : threads) thread.join();
  };
  return {4000, 8, 0, loop};
}

Workload sorts(int keys, int iterations) {
  cudaStream_t stream = new_stream();
  unsigned *in, *out;
  CHECK(cudaMalloc(&in, keys * sizeof(unsigned)));
  CHECK(cudaMalloc(&out, keys * sizeof(unsigned)));
  scramble<<<keys / 256, 256, 0, stream>>>(in);
  ++launched;

  void* temp;
  size_t temp_bytes = 0;
  CHECK(cub::DeviceRadixSort::SortKeys(nullptr, temp_bytes, in, out, keys));
  CHECK(cudaMalloc(&temp, temp_bytes));
  const auto loop = [=](int times) mutable {
    for (int i = 0; i < times; ++i) {
      CHECK(cub::DeviceRadixSort::SortKeys(temp, temp_bytes, in, out, keys, 0, 32, stream));
    }
  };
  // A capture gives the counts for this version of CUB, without trusting any tracer.
  cudaGraph_t one_sort = capture(stream, [once = loop]() mutable { once(1); });
  return {iterations, count_nodes(one_sort, cudaGraphNodeTypeKernel),
          count_nodes(one_sort, cudaGraphNodeTypeMemset), loop};
}

// Each turn takes memory from a pool for one kernel, as a library does for its temporary storage.
Workload pooled_allocations(int iterations) {
  const auto loop = [stream = new_stream()](int times) {
    for (int i = 0; i < times; ++i) {
      void* scratch;
      CHECK(cudaMallocAsync(&scratch, 1 << 20, stream));
      launch_empty(stream, 1);
      CHECK(cudaFreeAsync(scratch, stream));
    }
  };
  return {iterations, 1, 0, loop};
}

void chain(cudaStream_t stream) { launch_empty(stream, 100); }

// Makes later work on `waiter` follow earlier work on `stream`.
void follow(cudaStream_t waiter, cudaStream_t stream) {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  CHECK(cudaEventRecord(event, stream));
  CHECK(cudaStreamWaitEvent(waiter, event));
}

// Ten chains of ten kernels, side by side.
void branches(cudaStream_t stream) {
  std::vector<cudaStream_t> sides(10);
  for (cudaStream_t& side : sides) follow(side = new_stream(), stream);
  for (cudaStream_t side : sides) {
    launch_empty(side, 10);
    follow(stream, side);
  }
}

// A graph of 100 kernels, replayed on each of several streams.
Workload replays(void (*shape)(cudaStream_t), int streams, int iterations) {
  std::vector<std::pair<cudaGraphExec_t, cudaStream_t>> lanes(streams);
  for (auto& lane : lanes) {
    lane.second = new_stream();
    cudaGraph_t graph = capture(lane.second, [&] { shape(lane.second); });
    CHECK(cudaGraphInstantiate(&lane.first, graph));
  }
  const auto loop = [lanes](int times) {
    for (int i = 0; i < times; ++i) {
      for (const auto& [executable, stream] : lanes) CHECK(cudaGraphLaunch(executable, stream));
    }
  };
  return {iterations, 100L * streams, 0, loop};
}

// A chain of kernels whose argument is the turn, so that no two captures are equal.
cudaGraph_t capture_turn(cudaStream_t stream, int nodes, int turn) {
  return capture(stream, [=] {
    for (int i = 0; i < nodes; ++i) numbered<<<1, 1, 0, stream>>>(turn);
  });
}

void update(cudaGraphExec_t executable, cudaGraph_t graph) {
  cudaGraphExecUpdateResultInfo info;
  CHECK(cudaGraphExecUpdate(executable, graph, &info));
}

// As an inference engine does: on every turn it captures anew, updates its graph and launches it.
Workload recaptures(int nodes, int iterations) {
  cudaStream_t stream = new_stream();
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, capture_turn(stream, nodes, 0)));
  const auto loop = [=](int times) {
    for (int turn = 1; turn <= times; ++turn) {
      cudaGraph_t graph = capture_turn(stream, nodes, turn);
      update(executable, graph);
      CHECK(cudaGraphDestroy(graph));
      CHECK(cudaGraphLaunch(executable, stream));
    }
  };
  return {iterations, nodes, 0, loop};
}

// Nothing but updates, from two graphs in turn.
Workload updates(int nodes, int iterations) {
  cudaStream_t stream = new_stream();
  const std::vector<cudaGraph_t> graphs = {capture_turn(stream, nodes, 1),
                                           capture_turn(stream, nodes, 0)};
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graphs[1]));
  const auto loop = [=](int times) {
    for (int turn = 0; turn < times; ++turn) update(executable, graphs[turn % 2]);
  };
  return {iterations, 0, 0, loop};
}

Workload make_workload(const std::string& name) {
  if (name == "one_kernel") return empty_kernels(1);
  if (name == "empty") return empty_kernels(40000);
  if (name == "threads") return eight_threads();
  if (name == "small_sorts") return sorts(1 << 14, 2000);
  if (name == "allocations") return pooled_allocations(20000);
  if (name == "large_sorts") return sorts(1 << 26, 50);
  if (name == "graph") return replays(chain, 1, 600);
  if (name == "branches") return replays(branches, 1, 600);
  if (name == "update") return recaptures(500, 50);
  if (name == "large_update") return updates(50000, 2);
  if (name == "soak") return replays(chain, 4, 250);
  std::fprintf(stderr, "workloads: no workload is named '%s'\n", name.c_str());
  _exit(2);
}

double time_loop(const Workload& workload, int iterations) {
  const auto start = std::chrono::steady_clock::now();
  workload.loop(iterations);
  CHECK(cudaDeviceSynchronize());
  launched += workload.kernels * iterations;
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

long resident_bytes() {
  long size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// Keeps this thread on one processor, the same in every process. Where the scheduler happens to put
// it moves a loop's time by more than a tracer does.
class Pinned {
 public:
  explicit Pinned(bool wanted) {
    sched_getaffinity(0, sizeof allowed_, &allowed_);
    int last = CPU_SETSIZE - 1;
    while (!CPU_ISSET(last, &allowed_)) --last;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(last, &one);
    if (wanted) sched_setaffinity(0, sizeof one, &one);
  }
  ~Pinned() { sched_setaffinity(0, sizeof allowed_, &allowed_); }

 private:
  cpu_set_t allowed_;
};

void run(const std::string& name) {
  static std::map<std::string, Workload> prepared;
  if (!prepared.count(name)) prepared[name] = make_workload(name);
  const Workload& workload = prepared[name];
  // The first run starts the helper threads of CUDA and the tracer, which must not be pinned.
  const Pinned pinned(name != "one_kernel" && name != "threads");
  // Another process had the GPU until now, so every run warms up.
  if (const int warm_up = workload.iterations / 25) time_loop(workload, warm_up);
  const double seconds = time_loop(workload, workload.iterations);
  std::printf("{\"seconds\": %.6f, \"operations\": %ld, \"launched\": %ld, \"resident\": %ld}\n",
              seconds, (workload.kernels + workload.memsets) * workload.iterations, launched,
              resident_bytes());
  std::fflush(stdout);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) run(argv[i]);
  for (std::string name; argc == 1 && std::getline(std::cin, name);) run(name);
}
