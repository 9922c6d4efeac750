// The inside of the stand-in libcuda. Its GPU runs no code: work is done as it is submitted.
#pragma once

#include "objects.h"
// After cuda.h, which it needs with every version declared.
#include <generated_cuda_meta.h>

#include <atomic>
#include <mutex>
#include <string_view>

// Fires an entry point's callbacks, on entry as it is made and on exit as it is destroyed.
class Call {
 public:
  Call(CUpti_CallbackId id, const void* params, const char* symbol = nullptr);
  ~Call();

  CUresult returns(CUresult result = CUDA_SUCCESS) { return result_ = result; }
  uint32_t correlation() const { return data_.correlationId; }

 private:
  CUpti_CallbackId id_;
  CUpti_CallbackData data_{};
  CUresult result_ = CUDA_SUCCESS;
  uint64_t scratch_ = 0;
};

#define ENTER(name, ...)             \
  name##_params params{__VA_ARGS__}; \
  Call call(CUPTI_DRIVER_TRACE_CBID_##name, &params)

// Hands out the object that was freed last, so that reuse of a handle is certain and not luck.
template <class T>
class Pool {
 public:
  static T* make(T value) {
    std::lock_guard lock(mutex_);
    if (free_.empty()) return new T(value);
    T* object = free_.back();
    free_.pop_back();
    *object = value;
    return object;
  }

  static void free(T* object) {
    std::lock_guard lock(mutex_);
    free_.push_back(object);
  }

 private:
  static inline std::mutex mutex_;
  static inline std::vector<T*>& free_ = *new std::vector<T*>;
};

CUcontext current_context();
CUstream resolve(CUstream stream);
void announce_loop();
void announce_graph_launch();
void announce(CUpti_CallbackId id, void* descriptor, CUstream stream = nullptr);
bool is_any_stream_captured();
CUgraphNode add_node(CUgraph graph, const Work& work, CUgraph inner = nullptr);

// What the doctor's kernels would have counted. A copy to the host reads it.
inline std::atomic<uint64_t> probes_run;
