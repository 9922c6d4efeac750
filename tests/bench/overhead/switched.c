// Empty callbacks, with kernel records on for 32 of every 1,600 direct launches: the least that
// sampled timing can cost.
#include <stdatomic.h>

#include "injection.h"

static void switch_records(CUpti_CallbackId id, const CUpti_CallbackData* call) {
  static atomic_long launches;
  if (call->callbackSite != CUPTI_API_ENTER) return;
  if (id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel &&
      id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
    return;
  const long position = launches++ % 1600;
  if (position == 0) CHECKED(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (position == 32) CHECKED(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

#define ON_DRIVER_CALL switch_records
#include "both.c"
