// A library for the stacks case to load and close. It is built twice, with two values of ENTRY.
#include "plugin.h"

extern "C" bool ENTRY(CUfunction function, unsigned* executions) {
  void* arguments[] = {&executions};
  return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr) ==
         CUDA_SUCCESS;
}
