// The stand-in CUPTI's range profiler. It counts every kernel that runs while a range is open: the
// last one's block gives the occupancy, as a share of 1,024 threads, and each block of any grid
// moves 1,000 bytes. Where the real one would hang or lose work, this one aborts.
#include "objects.h"
// After cuda.h, which they need with every version declared.
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include <atomic>
#include <map>
#include <string>

struct CUpti_Profiler_Host_Object {
  size_t passes = 1;
};

struct CUpti_RangeProfiler_Object {
  CUcontext context;
};

namespace {

std::atomic<bool> is_open;
std::atomic<unsigned> last_block, blocks;

void count(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  if (!is_open) return;
  last_block = kernel.blockDimX;
  blocks += kernel.gridDimX;
}

// The launch takes 1 µs of a range of 100, and the SMs are active for half of that.
std::map<std::string, double> metrics() {
  std::map<std::string, double> all = {
      {"sm__warps_active.avg.pct_of_peak_sustained_active", last_block * 100.0 / 1024},
      {"dram__bytes.sum", blocks * 1000.0},
      {"sm__cycles_active.avg", 1000},
      {"sm__cycles_active.max", 2000},
      {"sm__cycles_elapsed.avg", 200000},
      {"gr__cycles_active.max", 1000},
      {"gr__cycles_elapsed.max", 100000},
      {"gpu__time_duration.sum", 100000},
      {"smsp__inst_executed.sum", 1000 + blocks * 100.0},
      {"sm__ctas_launched.sum", blocks},
      {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 0}};
  if (setting("STANDIN_INTEGRATED")) all.erase("dram__bytes.sum");
  return all;
}

CUptiResult wait_for(CUpti_RangeProfiler_Object* profiler) {
  if (profiler->context->blocked) give_up("the real profiler waits for the GPU without a bound");
  return CUPTI_SUCCESS;
}

}  // namespace

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  watch_kernels(count);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* params) {
  params->pChipName = "stand-in";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(
    CUpti_Profiler_GetCounterAvailability_Params* params) {
  params->counterAvailabilityImageSize = 1;
  return static_cast<CUptiResult>(setting("STANDIN_PROFILER_RESULT"));
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params* params) {
  params->pHostObject = new CUpti_Profiler_Host_Object;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params* params) {
  delete params->pHostObject;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params* params) {
  for (size_t i = 0; i < params->numMetrics; ++i) {
    const std::string name = params->ppMetricNames[i];
    if (!metrics().contains(name)) return CUPTI_ERROR_INVALID_PARAMETER;
    if (name.starts_with("sm__throughput")) params->pHostObject->passes = 8;
  }
  return CUPTI_SUCCESS;
}

// A configuration is one byte: its number of passes.
CUptiResult cuptiProfilerHostGetConfigImageSize(
    CUpti_Profiler_Host_GetConfigImageSize_Params* params) {
  params->configImageSize = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params* params) {
  *params->pConfigImage = params->pHostObject->passes;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params* params) {
  params->numOfPasses = *params->pConfigImage;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(
    CUpti_Profiler_Host_EvaluateToGpuValues_Params* params) {
  for (size_t i = 0; i < params->numMetrics; ++i) {
    params->pMetricValues[i] = metrics().at(params->ppMetricNames[i]);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* params) {
  params->pRangeProfilerObject = new CUpti_RangeProfiler_Object{params->ctx};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* params) {
  delete params->pRangeProfilerObject;
  is_open = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(
    CUpti_RangeProfiler_GetCounterDataSize_Params* params) {
  params->counterDataSize = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params*) {
  blocks = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* params) {
  if (params->range != CUPTI_UserRange || params->replayMode != CUPTI_UserReplay) {
    give_up("the real profiler would wait for each kernel, and run no graph");
  }
  return *params->pConfig == 1 ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* params) {
  return wait_for(params->pRangeProfilerObject);
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params* params) {
  if (is_open.exchange(true)) return CUPTI_ERROR_INVALID_OPERATION;
  return wait_for(params->pRangeProfilerObject);
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params* params) {
  if (!is_open.exchange(false)) return CUPTI_ERROR_INVALID_OPERATION;
  return wait_for(params->pRangeProfilerObject);
}

// The real one runs a kernel of its own here, which gets a record and no callback.
CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* params) {
  static CUfunc_st own{"WaitNs"};
  run({CU_GRAPH_NODE_TYPE_KERNEL, {&own, 1, 1, 1, 1, 1, 1}},
      &params->pRangeProfilerObject->context->legacy_stream, 1, 0);
  return wait_for(params->pRangeProfilerObject);
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params*) {
  return CUPTI_SUCCESS;
}
