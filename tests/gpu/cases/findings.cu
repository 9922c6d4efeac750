// Calls with a fault, and their correct twins. Each is made several times, in a range of its own
// name.
#include <cuda.h>

#include <thread>
#include <utility>

#include "graph.cuh"

constexpr int kTurns = 6;
constexpr size_t kScratch = 64 << 20;

__device__ __noinline__ void wait_for_input() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

__global__ void hasty(int* data) { data[threadIdx.x] += 1; }

__global__ void patient(int* data) {
  wait_for_input();
  data[threadIdx.x] += 1;
}

void repeat(const std::string& name, const Work& work) {
  cudaStream_t stream = new_stream();
  for (int turn = 0; turn < kTurns; ++turn) {
    {
      Range range(name);
      work(stream);
    }
    CHECK(cudaStreamSynchronize(stream));
  }
  CHECK(cudaDeviceSynchronize());
}

// Replays a call that launches one kernel into its capture, and then does `beside`.
void capture_beside(const std::string& name, const Work& beside) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  {
    Range range(name);
    launch(stream, kAlpha);
    beside(stream);
  }
  CHECK(cudaStreamEndCapture(stream, &graph));
  replay(graph, kTurns);
}

void captures() {
  cudaStream_t side = new_stream();
  char *bytes = device_bytes(1024), *managed;
  CHECK(cudaMallocManaged(&managed, 1024));
  capture_beside("escaped kernel", [](cudaStream_t) { launch(cudaStreamLegacy, kBravo); });
  capture_beside("escaped memset", [=](cudaStream_t) { CHECK(cudaMemsetAsync(bytes, 0, 8)); });
  capture_beside("all captured", [](cudaStream_t stream) { launch(stream, kBravo); });
  capture_beside("another thread",
                 [=](cudaStream_t) { std::thread([=] { launch(side, kBravo); }).join(); });
  capture_beside("prefetch in a capture", [=](cudaStream_t) {
    CHECK(cudaMemPrefetchAsync(managed, 1024, {cudaMemLocationTypeDevice, 0}, 0, side));
  });
  capture_beside("awaited set-up", [=](cudaStream_t) {
    launch(side, kBravo);
    CHECK(cudaStreamSynchronize(side));
  });
  capture_beside("new memory",
                 [=](cudaStream_t) { CHECK(cudaMemsetAsync(device_bytes(8), 0, 8, side)); });
}

void streams() {
  cudaStream_t side = new_stream(), relay = new_stream();
  char *bytes = device_bytes(1024), *pinned;
  CHECK(cudaMallocHost(&pinned, 1024));
  cudaEvent_t done;
  CHECK(cudaEventCreate(&done));
  const auto forking = [=](const std::string& name, const Work& join) {
    repeat(name, [=](cudaStream_t stream) {
      launch(stream, kAlpha);
      follow(side, stream);
      launch(side, kBravo);
      join(stream);
    });
  };
  forking("unjoined", [](cudaStream_t) {});
  forking("never awaited", [=](cudaStream_t) { CHECK(cudaEventRecord(done, side)); });
  forking("joined", [=](cudaStream_t stream) { follow(stream, side); });
  forking("joined by the host", [=](cudaStream_t) { CHECK(cudaStreamSynchronize(side)); });
  forking("joined by a poll", [=](cudaStream_t) {
    while (cudaStreamQuery(side)) {
    }
  });
  forking("joined through another", [=](cudaStream_t stream) {
    follow(relay, side);
    follow(stream, relay);
  });
  repeat("forked first", [=](cudaStream_t stream) {
    for (cudaStream_t each : {side, relay}) follow(each, stream);
    for (cudaStream_t each : {side, relay}) launch(each, kBravo);
    for (cudaStream_t each : {side, relay}) follow(stream, each);
  });
  repeat("unforked", [=](cudaStream_t stream) {
    launch(stream, kAlpha);
    launch(side, kBravo);
    follow(stream, side);
  });
  repeat("upload on the side", [=](cudaStream_t stream) {
    launch(stream, kAlpha);
    CHECK(cudaMemcpyAsync(bytes, pinned, 1024, cudaMemcpyDefault, side));
  });
  repeat("forgotten stream", [](cudaStream_t stream) {
    launch(stream, kAlpha);
    launch(cudaStreamLegacy, kBravo);
  });
  repeat("lost overlap", [](cudaStream_t) {
    launch(cudaStreamPerThread, kAlpha);
    launch(cudaStreamLegacy, kBravo);
  });
  repeat("forked from the default", [=](cudaStream_t) {
    launch(cudaStreamLegacy, kAlpha);
    follow(side, cudaStreamLegacy);
    launch(side, kBravo);
    follow(cudaStreamLegacy, side);
  });
  repeat("lazy set-up", [is_ready = false](cudaStream_t stream) mutable {
    if (!std::exchange(is_ready, true)) {
      launch(cudaStreamLegacy, kBravo);
      CHECK(cudaDeviceSynchronize());
    }
    launch(stream, kAlpha);
  });
}

void dependent_launches() {
  int* data = reinterpret_cast<int*>(device_bytes(1024));
  const auto dependent = [=](void (*kernel)(int*)) {
    return [=](cudaStream_t stream) {
      launch(stream, kAlpha);
      cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
      early.val.programmaticStreamSerializationAllowed = 1;
      const cudaLaunchConfig_t config{1, kBlock, 0, stream, &early, 1};
      CHECK(cudaLaunchKernelEx(&config, kernel, data));
    };
  };
  repeat("hasty", dependent(hasty));
  repeat("patient", dependent(patient));
  Range range("hasty edge");
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t first = add_kernel(graph, {}, kAlpha), second;
  void* arguments[]{&data};
  const cudaKernelNodeParams params{reinterpret_cast<void*>(hasty), 1, kBlock, 0, arguments};
  CHECK(cudaGraphAddKernelNode(&second, graph, nullptr, 0, &params));
  const cudaGraphEdgeData edge{cudaGraphKernelNodePortProgrammatic, 0,
                               cudaGraphDependencyTypeProgrammatic};
  CHECK(cudaGraphAddDependencies(graph, &first, &second, &edge, 1));
  replay(graph, kTurns);
}

void from_pool(const std::string& name, uint64_t threshold) {
  cudaMemPool_t pool;
  CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  repeat(name, [](cudaStream_t stream) {
    void* scratch;
    CHECK(cudaMallocAsync(&scratch, kScratch, stream));
    launch(stream, kAlpha);
    CHECK(cudaFreeAsync(scratch, stream));
  });
}

void load_module() {
  CUmodule module;
  CHECK(cuModuleLoadData(&module,
                         ".version 7.0\n.target sm_80\n.address_size 64\n.entry idle() { ret; }"));
}

void renewals() {
  repeat("growing cache", [](cudaStream_t stream) {
    device_bytes(1024);
    launch(stream, kAlpha);
  });
  repeat("no pool", [](cudaStream_t stream) {
    char* scratch = device_bytes(kScratch);
    launch(stream, kAlpha);
    CHECK(cudaFree(scratch));
  });
  from_pool("forgetful pool", 0);
  from_pool("pool", UINT64_MAX);
  for (const int when : {0, kTurns - 1}) {
    repeat(when ? "late load" : "first load", [=, turn = 0](cudaStream_t stream) mutable {
      if (turn++ == when) load_module();
      launch(stream, kAlpha);
    });
  }
  for (const bool keeps : {false, true}) {
    repeat(keeps ? "updates" : "rebuilds",
           [=, exec = cudaGraphExec_t{}](cudaStream_t stream) mutable {
             cudaGraph_t graph = capture([](cudaStream_t captured) { launch(captured, kAlpha); });
             cudaGraphExecUpdateResultInfo result;
             CHECK(keeps && exec ? cudaGraphExecUpdate(exec, graph, &result)
                                 : cudaGraphInstantiate(&exec, graph));
             CHECK(cudaGraphLaunch(exec, stream));
           });
  }
}

void refused() {
  repeat("too large", [](cudaStream_t stream) {
    hasty<<<1, kBlock, 1 << 20, stream>>>(nullptr);
    REQUIRE(cudaGetLastError() != cudaSuccess);
  });
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(captures), SCENARIO(streams), SCENARIO(dependent_launches),
                       SCENARIO(renewals), SCENARIO(refused)});
}
