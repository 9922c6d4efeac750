// Modules, memory, and the entry points that submit work.
#include <elf.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "driver.h"

namespace {

// Device memory is addresses from here up, with nothing behind them.
constexpr CUdeviceptr kDeviceMemory = CUdeviceptr{1} << 60;
constexpr int kMaxThreads = 1024;

std::atomic<size_t> free_memory = setting("STANDIN_FREE_MEMORY", size_t{80} << 30);

size_t size_of_image(const void* image) {
  if (strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) != 0) return 0;
  const auto& elf = *static_cast<const Elf64_Ehdr*>(image);
  return std::max(elf.e_shoff + elf.e_shnum * elf.e_shentsize,
                  elf.e_phoff + elf.e_phnum * elf.e_phentsize);
}

CUresult submit(Call& call, const Work& work, CUstream handle) {
  CUstream stream = resolve(handle);
  const auto& kernel = work.kernel;
  if (stream->context->faulted) return call.returns(CUDA_ERROR_LAUNCH_FAILED);
  if (kernel.blockDimX * kernel.blockDimY * kernel.blockDimZ > kMaxThreads) {
    return call.returns(CUDA_ERROR_INVALID_VALUE);
  }
  if (stream->recapturing) return call.returns();
  if (stream->capture) {
    Work captured = work;
    captured.kernel.ctx = stream->context;
    add_node(stream->capture, captured);
  } else {
    run(work, stream, call.correlation(), 0);
  }
  return call.returns();
}

template <class Shape>
Work kernel_work(CUfunction function, const Shape& shape) {
  return {.type = CU_GRAPH_NODE_TYPE_KERNEL,
          .kernel = {function, shape.gridDimX, shape.gridDimY, shape.gridDimZ, shape.blockDimX,
                     shape.blockDimY, shape.blockDimZ, shape.sharedMemBytes}};
}

void load(CUmodule* module, const void* image) {
  static std::atomic<uint32_t> next_id = 1;
  *module = Pool<CUmod_st>::make({next_id++});
  CUpti_ModuleResourceData data{(*module)->id, size_of_image(image),
                                static_cast<const char*>(image)};
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
}

}  // namespace

bool take_memory(size_t bytes) {
  if (bytes > free_memory) return false;
  free_memory -= bytes;
  return true;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  ENTER(cuModuleLoadData, module, image);
  load(module, image);
  return call.returns();
}

// A library here is only the address of its image.
CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  ENTER(cuLibraryGetModule, module, library);
  load(module, library);
  return call.returns();
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER(cuModuleUnload, module);
  CUpti_ModuleResourceData data{module->id};
  announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, &data);
  std::ranges::for_each(module->functions, Pool<CUfunc_st>::free);
  Pool<CUmod_st>::free(module);
  return call.returns();
}

// A module has every kernel that it is asked for, with a register for each letter of its name.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  for (CUfunction known : module->functions) {
    *function = known;
    if (strcmp(known->name, name) == 0) return CUDA_SUCCESS;
  }
  *function = Pool<CUfunc_st>::make({strdup(name), std::min<int>(strlen(name), 64), module});
  module->functions.push_back(*function);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = function->name;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  *module = function->module;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
  ENTER(cuFuncSetCacheConfig, function, preference);
  return call.returns();
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  ENTER(cuFuncGetAttribute, value, attribute, function);
  *value = 0;
  if (attribute == CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) *value = setting("STANDIN_CLUSTER");
  if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) *value = function->registers;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = kMaxThreads;
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) *value = -1;
  return call.returns();
}

CUresult cuMemAlloc_v2(CUdeviceptr* pointer, size_t bytes) {
  ENTER(cuMemAlloc_v2, pointer, bytes);
  *pointer = kDeviceMemory;
  return call.returns(bytes <= free_memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
  ENTER(cuMemFree_v2, pointer);
  return call.returns();
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  ENTER(cuMemAllocAsync, pointer, bytes, stream);
  *pointer = kDeviceMemory;
  return call.returns();
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  ENTER(cuMemFreeAsync, pointer, stream);
  return call.returns();
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr pointer, size_t bytes, CUmemLocation to, unsigned flags,
                               CUstream stream) {
  ENTER(cuMemPrefetchAsync_v2, pointer, bytes, to, flags, stream);
  return call.returns();
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr pointer) {
  for (unsigned i = 0; i < count; ++i) {
    bool is_device = attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && pointer >= kDeviceMemory;
    *static_cast<unsigned*>(answers[i]) = is_device ? CU_MEMORYTYPE_DEVICE : 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** arguments, void** extra) {
  cuLaunchKernel_params params{function, grid_x, grid_y, grid_z,    block_x, block_y,
                               block_z,  shared, stream, arguments, extra};
  Call call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &params, function->name);
  return submit(call, kernel_work(function, params), stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  cuLaunchKernelEx_params params{config, function, arguments, extra};
  Call call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &params, function->name);
  return submit(call, kernel_work(function, *config), config->hStream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  ENTER(cuMemsetD8Async, to, value, bytes, stream);
  return submit(call, {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset = {to, 0, value, 1, bytes, 1}},
                stream);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyDtoHAsync_v2, to, from, bytes, stream);
  if (probes_run) *static_cast<uint64_t*>(to) = probes_run;
  CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                     .srcDevice = from,
                     .dstMemoryType = CU_MEMORYTYPE_HOST,
                     .dstHost = to,
                     .WidthInBytes = bytes,
                     .Height = 1,
                     .Depth = 1};
  return submit(call, {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = copy}, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  ENTER(cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
  return submit(call, {.type = CU_GRAPH_NODE_TYPE_MEMCPY}, stream);
}

CUresult cuMemcpy3DBatchAsync_v2(size_t count, CUDA_MEMCPY3D_BATCH_OP* copies,
                                 unsigned long long flags, CUstream stream) {
  ENTER(cuMemcpy3DBatchAsync_v2, count, copies, flags, stream);
  return submit(call, {.type = CU_GRAPH_NODE_TYPE_MEMCPY}, stream);
}

// Every array has elements of four floats.
CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray) {
  *shape = {.Format = CU_AD_FORMAT_FLOAT, .NumChannels = 4};
  return CUDA_SUCCESS;
}

CUresult cuMemBatchDecompressAsync(CUmemDecompressParams* list, size_t count, unsigned flags,
                                   size_t* failed, CUstream stream) {
  ENTER(cuMemBatchDecompressAsync, list, count, flags, failed, stream);
  return call.returns();
}

CUresult cuMemHostUnregister(void* pointer) {
  ENTER(cuMemHostUnregister, pointer);
  return call.returns();
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  ENTER(cuLaunchHostFunc, stream, function, data);
  return submit(call, {.type = CU_GRAPH_NODE_TYPE_HOST}, stream);
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr at, cuuint32_t value, unsigned flags) {
  ENTER(cuStreamWaitValue32_v2, stream, at, value, flags);
  return call.returns();
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  *free = *total = free_memory;
  return CUDA_SUCCESS;
}
