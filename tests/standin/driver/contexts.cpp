// Start-up, devices, contexts, streams and the calls into a tool.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "driver.h"

namespace {

std::atomic<Tool*> tool;
std::atomic<void (*)(const CUDA_KERNEL_NODE_PARAMS&)> kernel_watcher;
thread_local CUcontext current, before_push;

const int devices = setting("STANDIN_DEVICES", 2);
std::atomic<uint32_t> next_correlation = setting("STANDIN_FIRST_CORRELATION", 1);
std::atomic<uint32_t> next_context = 1, next_stream = 7;

// The real driver also says nothing when it cannot load the library.
void inject() {
  const char* path = getenv("CUDA_INJECTION64_PATH");
  void* library = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
  if (void* start = library ? dlsym(library, "InitializeInjection") : nullptr) {
    reinterpret_cast<int (*)()>(start)();
  }
}

// The real driver keeps a thread of this name from when it starts.
void start_thread() {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread idle(pause);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(idle.native_handle(), "cuda00001400006");
  idle.detach();
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 100 >> device;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return setting("STANDIN_MAJOR", 9);
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
      return setting("STANDIN_MPS");
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return 233472;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
      return 1024;
    default:
      return 0;
  }
}

CUresult wait_for(CUstream stream) {
  if (stream->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream->context->blocked = false;
  return stream->context->faulted ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

}  // namespace

void attach_tool(Tool* attached) { tool = attached; }
void watch_kernels(void (*watcher)(const CUDA_KERNEL_NODE_PARAMS&)) { kernel_watcher = watcher; }
CUcontext current_context() { return current; }
CUstream resolve(CUstream stream) { return stream ? stream : &current->legacy_stream; }

void announce(CUpti_CallbackId id, void* descriptor, CUstream stream) {
  if (tool) tool.load()->on_resource(id, {current, {stream}, descriptor});
}

void announce_loop() {
  if (tool) tool.load()->on_loop_instantiated();
}

void announce_graph_launch() {
  if (tool) tool.load()->on_graph_launch();
}

void run(const Work& work, CUstream stream, uint32_t correlation, uint64_t node) {
  if (tool) tool.load()->on_run(work, stream, correlation, node);
  if (work.type != CU_GRAPH_NODE_TYPE_KERNEL) return;
  if (std::string_view(work.kernel.func->name).starts_with("launchtrace_")) ++probes_run;
  if (kernel_watcher) kernel_watcher.load()(work.kernel);
  if (strcmp(work.kernel.func->name, "blocks") == 0) stream->context->blocked = true;
  if (strcmp(work.kernel.func->name, "faulty") == 0) {
    stream->context->faulted = true;
    if (tool) tool.load()->on_fault();
  }
}

Call::Call(CUpti_CallbackId id, const void* params, const char* symbol) : id_(id) {
  data_.callbackSite = CUPTI_API_ENTER;
  data_.functionParams = params;
  data_.functionReturnValue = &result_;
  data_.symbolName = symbol;
  data_.context = current;
  data_.contextUid = current ? current->id : 0;
  data_.correlationData = &scratch_;
  while (data_.correlationId == 0) data_.correlationId = next_correlation++;
  if (tool) tool.load()->on_call(id_, data_);
}

Call::~Call() {
  data_.callbackSite = CUPTI_API_EXIT;
  if (tool) tool.load()->on_call(id_, data_);
}

CUresult cuInit(unsigned) {
  static const pid_t owner = (inject(), start_thread(), getpid());
  if (owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  return devices ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = "CUDA_ERROR_NO_DEVICE";
  return error == CUDA_ERROR_NO_DEVICE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STANDIN_CUDA_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  if (device >= devices) return CUDA_ERROR_INVALID_DEVICE;
  snprintf(name, length, "Stand-in GPU %c", 'A' + device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  ENTER(cuDeviceGetAttribute, value, attribute, device);
  if (device >= devices) return call.returns(CUDA_ERROR_INVALID_DEVICE);
  *value = attribute_of(device, attribute);
  return call.returns();
}

CUresult cuCtxCreate_v4(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
  if (device >= devices) return CUDA_ERROR_INVALID_DEVICE;
  *context = current = Pool<CUctx_st>::make({next_context++, device});
  current->legacy_stream = {next_stream++, current};
  current->body_stream = {next_stream++, current};
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return cuCtxCreate_v4(context, nullptr, 0, device);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  before_push = std::exchange(current, context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  *context = std::exchange(current, before_push);
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, nullptr);
  Pool<CUctx_st>::free(context);
  current = nullptr;
  return CUDA_SUCCESS;
}

extern "C" CUresult cuProfilerStart() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, nullptr).returns();
}

extern "C" CUresult cuProfilerStop() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, nullptr).returns();
}

CUresult cuCtxSynchronize() {
  Call call(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, nullptr);
  return call.returns(wait_for(resolve(nullptr)));
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  ENTER(cuCtxSynchronize_v2, context);
  return call.returns(wait_for(&(context ? context : current)->legacy_stream));
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER(cuStreamCreate, stream, flags);
  *stream = Pool<CUstream_st>::make({next_stream++, current});
  return call.returns();
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, nullptr, stream);
  Pool<CUstream_st>::free(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER(cuStreamSynchronize, stream);
  return call.returns(wait_for(resolve(stream)));
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const bool active = stream != CU_STREAM_LEGACY && resolve(stream)->capture;
  *status = active ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

// Work is always done here, but only every third query says so.
CUresult cuStreamQuery(CUstream stream) {
  thread_local unsigned queries;
  ENTER(cuStreamQuery, stream);
  return call.returns(++queries % 3 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER(cuEventRecord, event, stream);
  return call.returns();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER(cuStreamWaitEvent, stream, event, flags);
  return call.returns();
}

CUresult cuEventSynchronize(CUevent event) {
  ENTER(cuEventSynchronize, event);
  return call.returns(static_cast<CUresult>(setting("STANDIN_EVENT_RESULT")));
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  ENTER(cuCtxRecordEvent, context, event);
  if (is_any_stream_captured()) give_up("the real driver breaks the capture");
  return call.returns();
}

// An event is only the context that it was made in.
CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = reinterpret_cast<CUevent>(current);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  ENTER(cuEventQuery, event);
  const bool blocked = reinterpret_cast<CUcontext>(event)->blocked;
  return call.returns(blocked ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuEventDestroy_v2(CUevent) { return CUDA_SUCCESS; }

// The description of a green context is its number of SMs.
CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc sms, CUdevice device,
                          unsigned flags) {
  ENTER(cuGreenCtxCreate, green, sms, device, flags);
  auto context = new CUctx_st{.id = next_context++, .device = device, .parent = current};
  context->sms = reinterpret_cast<uintptr_t>(sms);
  *green = reinterpret_cast<CUgreenCtx>(context);
  return call.returns();
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned, int) {
  *stream = Pool<CUstream_st>::make({next_stream++, reinterpret_cast<CUcontext>(green)});
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  *context = resolve(stream)->context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource* resource, CUdevResourceType) {
  const int all = attribute_of(context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  resource->sm.smCount = context->parent ? context->sms : all;
  return CUDA_SUCCESS;
}
