// Calls that allocate, load code, make graphs or prefetch. Each prints what it asked for.
#include <cuda.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include "graph.cuh"

constexpr size_t kMiB = 1 << 20;
constexpr int kTurns = 4;

const char* const kPtx = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry compiled() { ret; })";

void repeat(const std::string& name, const Work& work) {
  cudaStream_t stream = new_stream();
  for (int turn = 0; turn < kTurns; ++turn) {
    Range range(name);
    work(stream);
    launch(stream, kAlpha);
  }
  CHECK(cudaStreamSynchronize(stream));
}

// `use` takes memory, frees it, and gives its size.
void allocate(const std::string& name, const char* memory,
              const std::function<size_t(cudaStream_t, void*&)>& use) {
  size_t bytes = 0;
  void* pointer;
  repeat(name, [&](cudaStream_t stream) { bytes = use(stream, pointer); });
  std::printf("{\"call\": \"%s\", \"memory\": \"%s\", \"bytes\": %zu}\n", name.c_str(), memory,
              bytes);
}

void every_kind() {
  allocate("plain", "device", [](cudaStream_t, void*& pointer) {
    CHECK(cudaMalloc(&pointer, 3 * kMiB + 1));
    CHECK(cudaFree(pointer));
    return 3 * kMiB + 1;
  });
  allocate("pitched", "device", [](cudaStream_t, void*& pointer) {
    size_t pitch;
    CHECK(cudaMallocPitch(&pointer, &pitch, 1000, 70));
    CHECK(cudaFree(pointer));
    return 70 * pitch;
  });
  const cudaChannelFormatDesc floats = cudaCreateChannelDesc<float2>();
  allocate("array", "device", [&](cudaStream_t, void*&) {
    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &floats, 100, 30));
    CHECK(cudaFreeArray(array));
    return 100 * 30 * sizeof(float2);
  });
  allocate("mipmapped", "device", [&](cudaStream_t, void*&) {
    cudaMipmappedArray_t array;
    CHECK(cudaMallocMipmappedArray(&array, &floats, {64, 32, 0}, 2));
    CHECK(cudaFreeMipmappedArray(array));
    return (64 * 32 + 32 * 16) * sizeof(float2);
  });
  allocate("pool", "pool", [](cudaStream_t stream, void*& pointer) {
    CHECK(cudaMallocAsync(&pointer, 5000 * kMiB + 1, stream));
    CHECK(cudaFreeAsync(pointer, stream));
    return 5000 * kMiB + 1;
  });
  allocate("managed", "managed", [](cudaStream_t stream, void*& pointer) {
    CHECK(cudaMallocManaged(&pointer, 4 * kMiB));
    CHECK(cudaMemPrefetchAsync(pointer, kMiB, {cudaMemLocationTypeDevice, 0}, 0, stream));
    CHECK(cudaFree(pointer));
    return 4 * kMiB;
  });
  allocate("pinned", "pinned", [](cudaStream_t, void*& pointer) {
    CHECK(cudaMallocHost(&pointer, 5 * kMiB));
    CHECK(cudaFreeHost(pointer));
    return 5 * kMiB;
  });
  std::vector<char> own(6 * kMiB);
  allocate("registered", "registered", [&](cudaStream_t, void*&) {
    CHECK(cudaHostRegister(own.data(), own.size(), cudaHostRegisterDefault));
    CHECK(cudaHostUnregister(own.data()));
    return own.size();
  });
  allocate("virtual", "virtual", [](cudaStream_t, void*&) {
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemGenericAllocationHandle pages;
    CHECK(cuMemCreate(&pages, 8 * kMiB, &kind, 0));
    CHECK(cuMemRelease(pages));
    return 8 * kMiB;
  });
}

void in_a_graph() {
  replay(capture([](cudaStream_t stream) {
    Range range("scratch");
    void* pointer;
    CHECK(cudaMallocAsync(&pointer, 7 * kMiB, stream));
    launch(stream, kAlpha);
    CHECK(cudaFreeAsync(pointer, stream));
  }));
}

void thrust_sort() {
  thrust::device_vector<unsigned> keys(1 << 22);
  for (int turn = 0; turn < kTurns; ++turn) thrust::sort(keys.begin(), keys.end());
}

void compiling() {
  repeat("library", [](cudaStream_t) {
    CUlibrary library;
    CHECK(cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  });
  repeat("module", [](cudaStream_t) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, kPtx));
  });
}

void rebuilding() {
  cudaGraphExec_t kept = instantiate(capture(marked("layer", {kBravo})));
  repeat("rebuild", [](cudaStream_t) { instantiate(capture(marked("layer", {kBravo}))); });
  repeat("update", [=](cudaStream_t) {
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphExecUpdate(kept, capture(marked("layer", {kBravo})), &info));
  });
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(every_kind), SCENARIO(in_a_graph), SCENARIO(thrust_sort),
                       SCENARIO(compiling), SCENARIO(rebuilding)});
}
