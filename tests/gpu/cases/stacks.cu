// Host stacks that are hard to walk. Nothing here opens a range: calls are found from stacks.
#include <dlfcn.h>
#include <ucontext.h>

#include <filesystem>
#include <thread>

#include "case.cuh"
#include "plugin.h"

// The check after each launch also keeps the launch from being a tail call.
__attribute__((noinline)) void launch_alpha() {
  alpha<<<1, kBlock>>>(counter("alpha"));
  CHECK(cudaGetLastError());
}

__attribute__((noinline)) void two_passes() {
  for (int pass = 0; pass < 2; ++pass) {
    bravo<<<1, kBlock>>>(counter("bravo"));
    CHECK(cudaGetLastError());
  }
}

__attribute__((noinline)) void library_call() {
  launch_alpha();
  two_passes();
  CHECK(cudaGetLastError());
}

void in_a_loop() {
  for (volatile int i = 0; i < 5; i = i + 1) library_call();
}

__attribute__((noinline)) void recurse(int depth) {
  if (depth == 0) return launch_alpha();
  recurse(depth - 1);
  CHECK(cudaGetLastError());
}

void deep_recursion() {
  for (int depth : {10, 1000, 20000}) recurse(depth);
}

void on_another_thread() { std::thread(launch_alpha).join(); }

// A stack that the thread library knows nothing about, with nothing valid above its first frame.
void on_own_stack() {
  launch_alpha();
  std::vector<char> stack(1 << 20, '\x5a');
  ucontext_t caller, fibre;
  CHECK(getcontext(&fibre));
  fibre.uc_stack.ss_sp = stack.data();
  fibre.uc_stack.ss_size = stack.size();
  fibre.uc_link = &caller;
  makecontext(&fibre, launch_alpha, 0);
  CHECK(swapcontext(&caller, &fibre));
  launch_alpha();
}

void run_plugin(const std::string& name, const Kernel& kernel) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  void* library = dlopen((directory / (name + ".so")).c_str(), RTLD_NOW);
  REQUIRE(library != nullptr);
  const auto entry = reinterpret_cast<PluginEntry*>(dlsym(library, name.c_str()));
  REQUIRE(entry != nullptr);
  cudaFunction_t function;
  CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(kernel.entry)));
  REQUIRE(entry(function, counter(kernel.name)));
  CHECK(dlclose(library));
}

// The second library is likely to be loaded where the first one was.
void loaded_and_closed() {
  launch_alpha();
  run_plugin("plugin_one", kBravo);
  run_plugin("plugin_two", kCharlie);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(in_a_loop), SCENARIO(deep_recursion), SCENARIO(on_another_thread),
                       SCENARIO(on_own_stack), SCENARIO(loaded_and_closed)});
}
