// The floor and the empty callbacks together: what any tracer that times kernels and sees the
// driver's calls must pay.
#define InitializeInjection start_floor
#define report report_floor
#include "floor.c"
#undef InitializeInjection
#undef report

#define InitializeInjection start_callbacks
#include "callbacks.c"
#undef InitializeInjection

int InitializeInjection(void) { return start_callbacks() && start_floor(); }
