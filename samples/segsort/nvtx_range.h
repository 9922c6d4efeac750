#pragma once

#ifndef NVTX_DISABLE
#include <nvtx3/nvToolsExt.h>
#endif

// An NVTX range that lasts as long as its scope.
class NvtxRange {
 public:
#ifndef NVTX_DISABLE
  explicit NvtxRange(const char* name) { nvtxRangePushA(name); }
  ~NvtxRange() { nvtxRangePop(); }
#else
  explicit NvtxRange(const char*) {}
#endif
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};
