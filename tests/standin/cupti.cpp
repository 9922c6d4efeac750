// The stand-in libcupti: one subscriber, only the callbacks that it enabled, and records that reach
// it only when it flushes. Each operation takes 1 µs.
#include "objects.h"
// After cuda.h, which they need with every version declared.
#include <cupti_activity.h>
#include <cupti_version.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace {

using Kernel = CUpti_ActivityKernel10;
using Memset = CUpti_ActivityMemset4;
using Memcpy = CUpti_ActivityMemcpy6;

constexpr uint64_t kDuration = 1000;
constexpr int kLeastRegisters = 16;

// Kernels whose names make CUPTI misbehave when they run.
constexpr std::string_view kInterrupts = "interrupts", kBreaksCupti = "breaks_cupti",
                           kInvalid = "invalid_record", kUnknown = "unknown_record",
                           kSetsClock = "sets_clock", kStale = "stale", kBlocks = "blocks";
constexpr int64_t kHour = 3600'000'000'000;

std::atomic<int64_t> clock_step;
// A launch keeps the timing that it began with.
thread_local bool launch_is_timed;
// If records go off during a driver call that launches a kernel, the thread's direct launches are
// never recorded again.
thread_local bool has_recorded_kernel, is_forgotten;
thread_local CUptiResult last_error;

constexpr auto kCallNames = [] {
  std::array<const char*, kFutureCallback + 1> names{};
  names[kRecaptureCallback] = "cuStreamBeginRecaptureToGraph";
  names[kFutureCallback] = "cuFromTheFuture";
#define CALLBACK(name) names[CUPTI_DRIVER_TRACE_CBID_##name] = #name;
#include "callbacks.inc"
  return names;
}();

struct Buffer {
  uint8_t* start;
  size_t size, used;
};

template <class Visit>
void visit_record(uint8_t* record, Visit visit) {
  switch (reinterpret_cast<CUpti_Activity*>(record)->kind) {
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return visit(*reinterpret_cast<Memset*>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return visit(*reinterpret_cast<Memcpy*>(record));
    default:
      return visit(*reinterpret_cast<Kernel*>(record));
  }
}

size_t size_of_record(uint8_t* record) {
  size_t size = 0;
  visit_record(record, [&](auto& typed) { size = sizeof typed; });
  return size;
}

void erase_times(const Buffer& buffer) {
  for (size_t at = 0; at < buffer.used; at += size_of_record(buffer.start + at)) {
    visit_record(buffer.start + at, [](auto& record) { record.start = record.end = 0; });
  }
}

Kernel kernel_record(const CUDA_KERNEL_NODE_PARAMS& launch) {
  Kernel record{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  record.name = launch.func->name == kStale ? "unloaded" : launch.func->name;
  record.registersPerThread = std::max(launch.func->registers, kLeastRegisters);
  record.gridX = launch.gridDimX;
  record.gridY = launch.gridDimY;
  record.gridZ = launch.gridDimZ;
  record.blockX = launch.blockDimX;
  record.blockY = launch.blockDimY;
  record.blockZ = launch.blockDimZ;
  record.dynamicSharedMemory = launch.sharedMemBytes;
  return record;
}

struct Cupti : Tool {
  const pid_t owner = getpid();
  CUpti_CallbackFunc callback = nullptr;
  void* user_data = nullptr;
  const char* subscriber_name = "";
  std::array<std::atomic<bool>, kCallNames.size()> calls{};
  std::array<std::atomic<bool>, CUPTI_CBID_RESOURCE_SIZE> resources{};
  std::array<std::atomic<bool>, CUPTI_ACTIVITY_KIND_COUNT> activities{};

  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::mutex mutex;
  std::vector<Buffer> buffers;
  // By graph node, its last record, as long as that has not been fetched.
  std::map<uint64_t, Kernel*> last_records;
  uint64_t busy_until = 2 * kHour;
  bool faulted = false;
  bool is_named = false, tells_state = false;
  size_t body_buffer_bytes = 16 << 20, body_records = 0;
  bool has_body_buffer = false;

  Cupti() {
    buffers.reserve(1024);  // So that a launch allocates nothing here.
    attach_tool(this);
  }

  void on_call(CUpti_CallbackId id, CUpti_CallbackData& data) override {
    data.functionName = kCallNames[id];
    if (std::exchange(has_recorded_kernel, false))
      is_forgotten |= !activities[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
    if (calls[id]) callback(user_data, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }

  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) override {
    if (resources[id]) callback(user_data, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  }

  // Without the buffer, bodies leave no record, and only the thread's last error tells.
  void on_loop_instantiated() override {
    has_body_buffer = has_body_buffer || take_memory(body_buffer_bytes);
    if (!has_body_buffer || setting("STANDIN_LACKS_OTHER_MEMORY")) {
      last_error = CUPTI_ERROR_OUT_OF_MEMORY;
    }
  }

  void on_graph_launch() override {
    launch_is_timed = activities[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
  }

  // Bodies are recorded until their buffer is full, and the GPU faults when it is full again.
  bool has_room_for_body(CUcontext context) {
    if (!has_body_buffer) return false;
    const size_t room = (body_buffer_bytes - 64) / 48;
    if (++body_records > 2 * room) context->faulted = true;
    return body_records <= room;
  }

  void fail_fatally() {
    CUpti_StateData state{.notification = {CUPTI_ERROR_UNKNOWN, "out of luck"}};
    if (tells_state)
      callback(user_data, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &state);
    for (auto& enabled : calls) enabled = false;
    for (auto& enabled : resources) enabled = false;
  }

  void on_run(const Work& work, CUstream stream, uint32_t correlation, uint64_t node) override {
    const std::string_view name =
        work.type == CU_GRAPH_NODE_TYPE_KERNEL ? work.kernel.func->name : "";
    if (name == kBreaksCupti) return fail_fatally();
    if (name == kSetsClock)
      clock_step =
          static_cast<int64_t>(setting("STANDIN_HOURS_AHEAD") - setting("STANDIN_HOURS_BACK")) *
          kHour;
    auto add = [&](auto record) {
      const bool is_body = correlation == 0;
      if (is_body ? !launch_is_timed || !has_room_for_body(stream->context)
                  : !activities[record.kind])
        return spoil_last_record(node);
      static const size_t drops_every = setting("STANDIN_DROPS_EVERY");
      static std::atomic<size_t> made;
      if (drops_every && ++made % drops_every == 0) return;
      if (name == kInvalid) record.kind = CUPTI_ACTIVITY_KIND_INVALID;
      if (name == kUnknown) record.kind = static_cast<CUpti_ActivityKind>(999);
      record.deviceId = stream->context->device;
      record.contextId = stream->context->id;
      record.streamId = stream->id;
      record.correlationId = correlation;
      record.graphNodeId = node;
      uint64_t now;
      cuptiGetTimestamp(&now);
      std::lock_guard lock(mutex);
      if (name == kInterrupts) raise(SIGUSR1);
      record.start = std::max(now, busy_until + clock_step);
      record.end = record.start + kDuration;
      busy_until = record.end - clock_step;
      void* stored = append(&record, sizeof record);
      if (node && !is_body && !name.empty()) last_records[node] = static_cast<Kernel*>(stored);
    };
    if (work.type == CU_GRAPH_NODE_TYPE_KERNEL && (node || !is_forgotten)) {
      has_recorded_kernel = !node && activities[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
      add(kernel_record(work.kernel));
    }
    // As a launch does when the GPU's queue is full.
    if (name == kBlocks) usleep(2000);
    if (work.type == CU_GRAPH_NODE_TYPE_MEMSET) add(Memset{CUPTI_ACTIVITY_KIND_MEMSET});
    if (work.type == CU_GRAPH_NODE_TYPE_MEMCPY) add(Memcpy{CUPTI_ACTIVITY_KIND_MEMCPY});
  }

  // A graph that runs with records off writes its end times into its last records.
  void spoil_last_record(uint64_t node) {
    if (!node) return;
    std::lock_guard lock(mutex);
    if (last_records.contains(node)) cuptiGetTimestamp(&last_records[node]->end);
  }

  void on_fault() override {
    std::lock_guard lock(mutex);
    faulted = true;
  }

  void* append(const void* record, size_t size) {
    if (buffers.empty() || buffers.back().used + size > buffers.back().size) {
      Buffer& buffer = buffers.emplace_back();
      size_t most_records;
      request(&buffer.start, &buffer.size, &most_records);
    }
    buffers.back().used += size;
    return memcpy(buffers.back().start + buffers.back().used - size, record, size);
  }

  // After a fault the last records never finish: only a forced flush gives them, without times.
  void flush(bool forced) {
    std::unique_lock lock(mutex);
    if (faulted && !forced) return;
    std::vector<Buffer> taken = buffers;
    buffers.clear();
    last_records.clear();
    if (faulted) std::ranges::for_each(taken, erase_times);
    lock.unlock();
    for (Buffer& buffer : taken) complete(nullptr, 0, buffer.start, buffer.size, buffer.used);
  }
};

Cupti& cupti = *new Cupti;

}  // namespace

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = setting("STANDIN_CUPTI_VERSION", CUPTI_API_VERSION);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetLastError() { return std::exchange(last_error, CUPTI_SUCCESS); }

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "another result";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *time = now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec + clock_step;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                           void* user_data) {
  if (getenv("STANDIN_CUPTI_TOO_NEW")) return CUPTI_ERROR_NOT_INITIALIZED;
  if (cupti.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  cupti.callback = callback;
  cupti.user_data = user_data;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback,
                              void* user_data, CUpti_SubscriberParams* names) {
  CUptiResult result = cuptiSubscribe(handle, callback, user_data);
  if (result == CUPTI_SUCCESS) {
    cupti.is_named = true;
    cupti.subscriber_name = strdup(names->subscriberName);
  } else {
    snprintf(names->oldSubscriberName, names->oldSubscriberSize, "%s", cupti.subscriber_name);
  }
  return result;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= kCallNames.size() || !kCallNames[id]) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  *name = kCallNames[id];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id < cupti.calls.size()) {
    cupti.calls[id] = enable;
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id < cupti.resources.size()) {
    cupti.resources[id] = enable;
  } else if (domain == CUPTI_CB_DOMAIN_STATE) {
    cupti.tells_state = enable;
  } else {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackState(uint32_t* enabled, CUpti_SubscriberHandle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  *enabled = domain == CUPTI_CB_DOMAIN_RESOURCE ? cupti.resources.at(id) : cupti.calls.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  if (!context) return CUPTI_ERROR_INVALID_CONTEXT;
  *id = context->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  if (!context) return CUPTI_ERROR_INVALID_CONTEXT;
  *id = context->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t, uint32_t* id) {
  if (!stream && !context) return CUPTI_ERROR_INVALID_STREAM;
  *id = stream ? stream->id : context->legacy_stream.id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = node->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec exec, uint32_t* id) {
  *id = exec->graph->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  // From 13.3 a named subscriber has activity calls of its own.
  if (cupti.is_named && setting("STANDIN_CUPTI_VERSION") >= 130300)
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  cupti.request = request;
  cupti.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  cupti.activities.at(kind) = true;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  cupti.activities.at(kind) = false;
  return CUPTI_SUCCESS;
}

// For a test that has to wait until the tracer has stopped timing.
extern "C" bool standin_times_kernels() {
  return cupti.activities[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

extern "C" bool standin_times_memsets() { return cupti.activities[CUPTI_ACTIVITY_KIND_MEMSET]; }

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t*, void* value) {
  if (attribute != CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE_DEVICE_GRAPHS)
    return CUPTI_ERROR_INVALID_PARAMETER;
  cupti.body_buffer_bytes = *static_cast<size_t*>(value);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (getpid() != cupti.owner) give_up("the real CUPTI hangs when a forked child flushes");
  cupti.flush(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  auto last = reinterpret_cast<uint8_t*>(*record);
  uint8_t* next = last ? last + size_of_record(last) : buffer;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return (*record)->kind == CUPTI_ACTIVITY_KIND_INVALID ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  *dropped = 0;
  return CUPTI_SUCCESS;
}
