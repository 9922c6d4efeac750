// The floor: the least that any tracer with GPU times can cost. It turns kernel records on, counts
// them and throws them away.
#include <stdatomic.h>

#include "injection.h"

static atomic_long seen;
static __typeof__(&cuptiActivityGetNextRecord) next_record;

static void give_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = 1 << 20;
  *buffer = malloc(*size);
  *max_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size,
                        size_t used) {
  long kernels = 0;
  for (CUpti_Activity* record = NULL; next_record(buffer, used, &record) == CUPTI_SUCCESS;) {
    kernels += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  }
  seen += kernels;
  free(buffer);
}

static void report(void) {
  CHECKED(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  dprintf(STDOUT_FILENO, "{\"seen\": %ld}\n", (long)seen);
}

int InitializeInjection(void) {
  next_record = CUPTI(cuptiActivityGetNextRecord);
  CHECKED(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
  CHECKED(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  atexit(report);
  return 1;
}
