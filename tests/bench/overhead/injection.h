// What the two reference injections share. Like launchtrace they use the CUPTI that the program has
// loaded, and otherwise the one named by BENCH_CUPTI.
#pragma once

#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void fail(const char* what, int code) {
  fprintf(stderr, "benchmark injection: %s failed (%d)\n", what, code);
  _exit(EXIT_FAILURE);
}

static void* cupti_function(const char* name) {
  static void* library;
  if (!library) library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  if (!library) library = dlopen(getenv("BENCH_CUPTI"), RTLD_NOW);
  void* function = library ? dlsym(library, name) : NULL;
  if (!function) fail(dlerror(), 0);
  return function;
}

#define CUPTI(name) ((__typeof__(&name))cupti_function(#name))

#define CHECKED(name, ...)                               \
  do {                                                   \
    const CUptiResult result = CUPTI(name)(__VA_ARGS__); \
    if (result != CUPTI_SUCCESS) fail(#name, result);    \
  } while (0)
