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

// Loads a module as the runtime does, which is no wait of the program's.
inline void load_lazily(CUmodule* module, const char* image = "") {
  CHECK(cuLibraryGetModule(module, reinterpret_cast<CUlibrary>(const_cast<char*>(image))));
}

// Starts CUDA, and gives a kernel in a new context.
inline CUfunction only_kernel(const char* name) {
  CUcontext context;
  CUmodule module;
  CUfunction function;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate(&context, nullptr, 0, 0));
  load_lazily(&module);
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}
