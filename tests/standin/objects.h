// What the stand-in driver and the stand-in CUPTI share: the objects behind CUDA's handles, and the
// way in which the driver tells a tool what happens.
#pragma once

// Declares every version of each entry point under its exported name.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

// The number in an environment variable, by which a test chooses how the stand-ins behave.
inline unsigned long setting(const char* name, unsigned long otherwise = 0) {
  const char* value = getenv(name);
  return value ? strtoul(value, nullptr, 0) : otherwise;
}

// For what would hang or harm a program on a real GPU.
[[noreturn]] inline void give_up(const char* why) {
  fprintf(stderr, "%s\n", why);
  abort();
}

// Callbacks that are later than these headers: a real one, and one that no CUDA has yet.
constexpr CUpti_CallbackId kRecaptureCallback = 846, kFutureCallback = 1000;

struct CUstream_st {
  uint32_t id;
  CUcontext context;
  CUgraph capture;
  // A recapture passes over the nodes that its graph has, and adds none.
  bool recapturing;
};

struct CUctx_st {
  uint32_t id;
  CUdevice device;
  CUstream_st legacy_stream;
  // The bodies of loops are seen to run on a stream of their own.
  CUstream_st body_stream;
  bool faulted;
  // A green context has a parent, and only some of the SMs.
  CUcontext parent;
  unsigned sms;
  // A kernel named `blocks` runs until the host next waits for the context.
  bool blocked;
};

struct CUfunc_st {
  const char* name;
  int registers;
  CUmodule module;
};

struct CUmod_st {
  uint32_t id;
  std::vector<CUfunction> functions;
};

// What a launch or a graph node does.
struct Work {
  CUgraphNodeType type;
  CUDA_KERNEL_NODE_PARAMS kernel;
  CUDA_MEMSET_NODE_PARAMS memset;
  CUDA_MEMCPY3D copy;
};

struct CUgraphNode_st {
  uint64_t id;
  Work work;
  // The graph of a child node, or the body of a loop.
  CUgraph inner;
  unsigned iterations;
  // In an executable graph: the node that it was made from, and the id that its records carry.
  uint64_t source_id;
  uint64_t record_id;
  bool disabled;
};

// Every graph is a chain: each node depends on the one before.
struct CUgraph_st {
  uint32_t id;
  std::vector<CUgraphNode> nodes;
};

struct CUgraphExec_st {
  CUgraph graph;
};

class Tool {
 public:
  virtual void on_call(CUpti_CallbackId id, CUpti_CallbackData& data) = 0;
  virtual void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) = 0;
  virtual void on_loop_instantiated() = 0;
  virtual void on_graph_launch() = 0;
  virtual void on_run(const Work& work, CUstream stream, uint32_t correlation, uint64_t node) = 0;
  virtual void on_fault() = 0;
};

void attach_tool(Tool* tool);
// Takes some of the GPU's memory for good, if so much is free.
bool take_memory(size_t bytes);
// Runs a piece of work, and tells the tool and whoever watches the kernels.
void run(const Work& work, CUstream stream, uint32_t correlation, uint64_t node);
void watch_kernels(void (*watcher)(const CUDA_KERNEL_NODE_PARAMS&));
