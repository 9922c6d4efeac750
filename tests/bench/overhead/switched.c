// Empty callbacks, with kernel records that were on for the first kernel and are off since: the
// least that a tracer pays between the launches that it times.
#include <string.h>

#include "injection.h"

static void switch_off_once(const CUpti_CallbackData* call) {
  static int is_off;
  if (is_off || !strstr(call->functionName, "Synchronize")) return;
  is_off = 1;
  CHECKED(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

#define ON_DRIVER_CALL switch_off_once
#include "both.c"
