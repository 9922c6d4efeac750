// What the programs that run on the stand-in share.
#pragma once

#include <cuda.h>
#include <unistd.h>

#include <cstdio>

#define CHECK(call)                                       \
  do {                                                    \
    if (CUresult result = (call)) {                       \
      fprintf(stderr, "%s returned %d\n", #call, result); \
      _exit(99);                                          \
    }                                                     \
  } while (false)

// Starts CUDA, and gives a kernel in a new context.
inline CUfunction only_kernel(const char* name) {
  CUcontext context;
  CUmodule module;
  CUfunction function;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  CHECK(cuModuleLoadData(&module, ""));
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}
