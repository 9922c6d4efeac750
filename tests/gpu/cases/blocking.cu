// The other driver entry points that could hold the host, each called behind a running kernel.
#include <cudaProfiler.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "blocking.cuh"

constexpr char kPtx[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 g;\n.visible .entry k() { ret; }";
constexpr char kPlainPtx[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }";

void allocations() {
  Bench bench;
  CUdeviceptr at, second;
  size_t size, total;
  void* host;
  for (const size_t bytes : {kKiB, kLarge}) {
    const std::string how = std::to_string(bytes);
    MEASURE_AS(how, cuMemAlloc, &at, bytes);
    CHECK(cuMemAlloc(&second, bytes));
    MEASURE_AS(how + " first", cuMemFree, at);
    MEASURE_AS(how + " last", cuMemFree, second);
    MEASURE_AS(how, cuMemAllocManaged, &at, bytes, CU_MEM_ATTACH_GLOBAL);
    const CUmemLocation gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    MEASURE_AS(how, cuMemAdvise, at, bytes, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu);
    MEASURE_AS(how, cuMemPrefetchAsync, at, bytes, gpu, 0, bench.stream);
    MEASURE_AS(how, cuStreamAttachMemAsync, bench.stream, at, 0, CU_MEM_ATTACH_SINGLE);
    MEASURE_AS(how + " managed", cuMemFree, at);
    MEASURE_AS(how, cuMemAllocAsync, &at, bytes, bench.stream);
    MEASURE_AS(how + " pooled", cuMemFree, at);
    CHECK(cuMemAllocAsync(&at, bytes, bench.stream));
    MEASURE_AS(how, cuMemFreeAsync, at, bench.stream);
    CHECK(cuMemAlloc(&at, bytes));
    MEASURE_AS(how + " not pooled", cuMemFreeAsync, at, bench.stream);
  }
  MEASURE_AS("nothing", cuMemFree, 0);
  MEASURE_AS("nothing", cuMemFreeHost, nullptr);
  MEASURE(cuMemAllocPitch, &at, &size, kKiB, kKiB, 4);
  MEASURE(cuMemGetInfo, &size, &total);
  const int on = 1;
  MEASURE(cuPointerSetAttribute, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, at);
  CUipcMemHandle shared;
  MEASURE(cuIpcGetMemHandle, &shared, at);
  MEASURE(cuMemAllocHost, &host, 4 * kMiB);
  MEASURE(cuMemFreeHost, host);
  MEASURE(cuMemHostAlloc, &host, kKiB, CU_MEMHOSTALLOC_DEVICEMAP);
  MEASURE_AS("small", cuMemFreeHost, host);
  host = new char[kMiB]();
  MEASURE(cuMemHostRegister, host, kMiB, 0);
  MEASURE(cuMemHostUnregister, host);

  CUmemPoolProps kind = {};
  kind.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool pool;
  cuuint64_t keep = ~0ull;
  MEASURE(cuMemPoolCreate, &pool, &kind);
  MEASURE(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
  MEASURE(cuMemAllocFromPoolAsync, &at, kLarge, pool, bench.stream);
  CHECK(cuMemFreeAsync(at, bench.stream));
  MEASURE(cuMemPoolTrimTo, pool, 0);
  CHECK(cuMemAllocFromPoolAsync(&at, kLarge, pool, bench.stream));
  CHECK(cuMemFreeAsync(at, bench.stream));
  MEASURE(cuMemPoolDestroy, pool);

  CUmemAllocationProp physical = {};
  physical.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  physical.location = kind.location;
  const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle block;
  MEASURE(cuMemAddressReserve, &at, kLarge, 0, 0, 0);
  MEASURE(cuMemCreate, &block, kLarge, &physical, 0);
  MEASURE(cuMemMap, at, kLarge, 0, block, 0);
  MEASURE(cuMemSetAccess, at, kLarge, &access, 1);
  MEASURE(cuMemUnmap, at, kLarge);
  MEASURE(cuMemRelease, block);
  MEASURE(cuMemAddressFree, at, kLarge);

  const CUDA_ARRAY_DESCRIPTOR flat = {64, 64, CU_AD_FORMAT_FLOAT, 1};
  const CUDA_ARRAY3D_DESCRIPTOR deep = {
      64, 64, 4, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CUarray array;
  CUmipmappedArray levels;
  MEASURE(cuArrayCreate, &array, &flat);
  MEASURE(cuArrayDestroy, array);
  MEASURE(cuArray3DCreate, &array, &deep);
  MEASURE(cuMipmappedArrayCreate, &levels, &deep, 2);
  MEASURE(cuMipmappedArrayDestroy, levels);
  CUDA_RESOURCE_DESC resource = {};
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = array;
  const CUDA_TEXTURE_DESC sampling = {};
  CUtexObject texture;
  CUsurfObject surface;
  MEASURE(cuTexObjectCreate, &texture, &resource, &sampling, nullptr);
  MEASURE(cuTexObjectDestroy, texture);
  MEASURE(cuSurfObjectCreate, &surface, &resource);
  MEASURE(cuSurfObjectDestroy, surface);
}

void modules() {
  Bench bench;
  bench.patience_ms = 200;
  CUmodule module;
  CUfunction function;
  CUlibrary library;
  CUkernel kernel;
  CUdeviceptr at;
  size_t size;
  // The first load starts the compiler, which is slow.
  CHECK(cuModuleLoadData(&module, kPtx));
  char path[] = "/tmp/blocking-XXXXXX";
  const int file = mkstemp(path);
  REQUIRE(write(file, kPtx, sizeof kPtx - 1) > 0);
  MEASURE(cuModuleLoad, &module, path);
  MEASURE(cuModuleLoadDataEx, &module, kPtx, 0, nullptr, nullptr);
  MEASURE_AS("unused", cuModuleUnload, module);
  MEASURE_AS("without variables", cuModuleLoadData, &module, kPlainPtx);
  MEASURE(cuModuleLoadFatBinary, &module, kPlainPtx);
  MEASURE(cuModuleLoadData, &module, kPtx);
  MEASURE(cuModuleGetFunction, &function, module, "k");
  MEASURE(cuModuleGetGlobal, &at, &size, module, "g");
  MEASURE(cuFuncLoad, function);
  MEASURE(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536);
  MEASURE(cuFuncSetCacheConfig, function, CU_FUNC_CACHE_PREFER_L1);
  MEASURE(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, bench.stream, nullptr, nullptr);
  MEASURE(cuLaunchCooperativeKernel, function, 1, 1, 1, 1, 1, 1, 0, bench.stream, nullptr);
  const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, bench.stream, nullptr, 0};
  MEASURE(cuLaunchKernelEx, &config, function, nullptr, nullptr);
  MEASURE(cuModuleUnload, module);
  MEASURE(cuLibraryLoadFromFile, &library, path, nullptr, nullptr, 0, nullptr, nullptr, 0);
  MEASURE_AS("unused", cuLibraryUnload, library);
  unlink(path);
  const auto load = [&] {
    return cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0);
  };
  bench.measure("cuLibraryLoadData", load);
  MEASURE(cuLibraryGetKernel, &kernel, library, "k");
  MEASURE(cuKernelGetFunction, &function, kernel);
  MEASURE(cuLibraryUnload, library);
  CHECK(load());
  MEASURE(cuLibraryGetModule, &module, library);
  CHECK(load());
  MEASURE(cuLibraryGetGlobal, &at, &size, library, "g");
  CHECK(load());
  CHECK(cuLibraryGetKernel(&kernel, library, "k"));
  MEASURE_AS("of a new library", cuLaunchKernel, reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 1,
             1, 1, 0, bench.stream, nullptr, nullptr);
  bench.measure("cuLaunchKernel lazily loaded", [&] { return launch(bench.stream, kAlpha), 0; });
}

void streams_and_graphs() {
  Bench bench;
  CUstream stream;
  CUevent event;
  CUcontext context;
  float elapsed;
  const CUdeviceptr word = reinterpret_cast<CUdeviceptr>(device_bytes(kKiB));
  CHECK(cuCtxGetCurrent(&context));
  MEASURE(cuStreamCreate, &stream, 0);
  MEASURE(cuStreamDestroy, stream);
  MEASURE(cuStreamCreateWithPriority, &stream, 0, -1);
  MEASURE(cuEventCreate, &event, 0);
  MEASURE(cuEventRecord, event, bench.stream);
  MEASURE(cuStreamWaitEvent, stream, event, 0);
  MEASURE(cuCtxRecordEvent, context, event);
  MEASURE(cuCtxWaitEvent, context, event);
  MEASURE(cuEventElapsedTime, &elapsed, event, event);
  MEASURE(cuStreamSynchronize, bench.stream);
  MEASURE(cuCtxSynchronize);
  MEASURE(cuCtxSynchronize_v2, context);
  const auto after_record = [&](const char* name, const std::function<int()>& call) {
    bench.measure(name, [&] { return cuEventRecord(event, bench.stream) + call(); });
  };
  after_record("cuEventSynchronize", [&] { return cuEventSynchronize(event); });
  after_record("cuEventQuery", [&] { return cuEventQuery(event) % CUDA_ERROR_NOT_READY; });
  after_record("cuEventDestroy", [&] { return cuEventDestroy(event); });
  bench.measure("cuStreamQuery",
                [&] { return cuStreamQuery(bench.stream) % CUDA_ERROR_NOT_READY; });
  MEASURE(cuLaunchHostFunc, bench.stream, [](void*) {}, nullptr);
  MEASURE(cuStreamAddCallback, bench.stream, [](CUstream, CUresult, void*) {}, nullptr, 0);
  MEASURE(cuStreamWriteValue32, bench.stream, word, 1, 0);
  MEASURE(cuStreamWaitValue32, bench.stream, word, 1, 0);
  MEASURE(cuStreamWriteValue64, bench.stream, word, 1, 0);
  MEASURE(cuStreamWaitValue64, bench.stream, word, 1, 0);

  cudaGraph_t graph = capture([](cudaStream_t captured) {
    void* scratch;
    CHECK(cudaMallocAsync(&scratch, kLarge, captured));
    launch(captured, kAlpha);
    CHECK(cudaFreeAsync(scratch, captured));
  });
  CUgraphExec executable;
  CUgraphExecUpdateResultInfo update;
  MEASURE(cuGraphInstantiate, &executable, graph, 0);
  MEASURE(cuGraphUpload, executable, bench.stream);
  MEASURE(cuGraphLaunch, executable, bench.stream);
  const auto after_launch = [&](const char* name, const std::function<int()>& call) {
    bench.measure(name, [&] { return cuGraphLaunch(executable, bench.stream) + call(); });
  };
  after_launch("cuGraphExecDestroy allocating", [&] { return cuGraphExecDestroy(executable); });
  MEASURE(cuGraphDestroy, graph);
  MEASURE(cuDeviceGraphMemTrim, 0);
  graph = capture([](cudaStream_t captured) { launch(captured, kAlpha); });
  executable = instantiate(graph);
  after_launch("cuGraphLaunch twice", [&] { return cuGraphLaunch(executable, bench.stream); });
  after_launch("cuGraphExecUpdate", [&] { return cuGraphExecUpdate(executable, graph, &update); });
  after_launch("cuGraphExecDestroy", [&] { return cuGraphExecDestroy(executable); });
}

void contexts() {
  Bench bench;
  size_t limit;
  MEASURE(cuCtxGetLimit, &limit, CU_LIMIT_STACK_SIZE);
  MEASURE_AS("same stack", cuCtxSetLimit, CU_LIMIT_STACK_SIZE, limit);
  MEASURE_AS("stack", cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 2 * limit);
  MEASURE_AS("printf", cuCtxSetLimit, CU_LIMIT_PRINTF_FIFO_SIZE, 16 * kMiB);
  MEASURE_AS("heap", cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, 16 * kMiB);
  MEASURE_AS("pending launches", cuCtxSetLimit, CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, 4096);
  MEASURE_AS("fetch", cuCtxSetLimit, CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 32);
  MEASURE_AS("persisting", cuCtxSetLimit, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, kMiB);
  MEASURE_AS("same persisting", cuCtxSetLimit, CU_LIMIT_PERSISTING_L2_CACHE_SIZE, kMiB);
  MEASURE_AS("smaller stack", cuCtxSetLimit, CU_LIMIT_STACK_SIZE, limit);
  MEASURE(cuCtxResetPersistingL2Cache);
  MEASURE(cuCtxSetCacheConfig, CU_FUNC_CACHE_PREFER_SHARED);
  MEASURE_AS("unchanged", cuCtxSetCacheConfig, CU_FUNC_CACHE_PREFER_SHARED);
  MEASURE(cuCtxSetFlags, CU_CTX_SCHED_YIELD);
  MEASURE(cuProfilerStart);
  MEASURE(cuProfilerStop);
  CUcontext context;
  MEASURE(cuDevicePrimaryCtxRetain, &context, 0);
  MEASURE(cuDevicePrimaryCtxRelease, 0);

  bench.patience_ms = 500;
  CUdevResource whole, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUstream stream;
  unsigned parts = 1;
  CHECK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevSmResourceSplitByCount(&part, &parts, &whole, nullptr, 0, 16));
  CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
  MEASURE(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  MEASURE(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
  CHECK(cuStreamDestroy(stream));
  MEASURE(cuGreenCtxDestroy, green);
}

void endings() {
  CHECK(cuInit(0));
  CUcontext context, second;
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  {
    Bench bench;
    bench.patience_ms = 1000;
    bench.measure("cuCtxCreate",
                  [&] { return cuCtxCreate(&second, nullptr, 0, 0) + cuCtxPopCurrent(nullptr); });
    MEASURE(cuCtxDestroy, context);
  }
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  {
    Bench bench;
    bench.patience_ms = 1000;
    MEASURE(cuDevicePrimaryCtxReset, 0);
  }
}

// Memory that another process shares, and memory that a graph allocated.
void foreign_memory() {
  int ends[2];
  CUipcMemHandle handle;
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  if (fork() == 0) {
    close(ends[0]);
    CHECK(cuIpcGetMemHandle(&handle, reinterpret_cast<CUdeviceptr>(device_bytes(kLarge))));
    REQUIRE(write(ends[1], &handle, sizeof handle) == sizeof handle);
    _exit(read(ends[1], &handle, 1));
  }
  close(ends[1]);
  Bench bench;
  CUdeviceptr at;
  REQUIRE(read(ends[0], &handle, sizeof handle) == sizeof handle);
  MEASURE(cuIpcOpenMemHandle, &at, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  MEASURE(cuIpcCloseMemHandle, at);
  close(ends[0]);
  wait(nullptr);
  replay(capture([&](cudaStream_t captured) { CHECK(cuMemAllocAsync(&at, kLarge, captured)); }), 1);
  MEASURE_AS("of a graph", cuMemFree, at);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(allocations), SCENARIO(modules), SCENARIO(streams_and_graphs),
                       SCENARIO(contexts), SCENARIO(endings), SCENARIO(foreign_memory)});
}
