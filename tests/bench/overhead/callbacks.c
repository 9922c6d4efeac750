// Empty callbacks: the least that any tracer without GPU times can cost. It is told of launches,
// memsets, copies, waits, allocations, graphs and NVTX ranges, and does nothing about them.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdatomic.h>
#include <string.h>

#include "injection.h"

static atomic_int called;

static void on_event(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                     const void* data) {
  // Written once, so that threads do not fight over its cache line.
  if (!called && domain == CUPTI_CB_DOMAIN_DRIVER_API) called = 1;
#ifdef ON_DRIVER_CALL
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) ON_DRIVER_CALL(id, data);
#endif
}

static int is_wanted(const char* name) {
  const char* parts[] = {"cuLaunch", "cuMemset",   "cuMemcpy", "Synchronize",
                         "cuGraph",  "cuMemAlloc", "cuMemFree"};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; ++i) {
    if (strstr(name, parts[i])) return 1;
  }
  return 0;
}

static void report(void) { dprintf(STDOUT_FILENO, "{\"called\": %d}\n", (int)called); }

int InitializeInjection(void) {
  CUpti_SubscriberHandle subscriber;
  CHECKED(cuptiSubscribe, &subscriber, on_event, NULL);
  CHECKED(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_RESOURCE);
  for (CUpti_CallbackId id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; ++id) {
    const char* name = NULL;
    if (CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS)
      continue;
    if (name && is_wanted(name)) {
      CHECKED(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }
  atexit(report);
  return 1;
}

static int on_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) { return 0; }

static int on_pop(nvtxDomainHandle_t domain) { return 0; }

// CUB's ranges are the only ones in the workloads, and they use these two calls.
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const NvtxExportTableCallbacks* callbacks = get_table(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) return 0;
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)on_push;
  *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)on_pop;
  return 1;
}
