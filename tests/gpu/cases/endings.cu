// 500 launches of alpha, and then each way in which a process can end. Those that choose their
// exit status choose 7.
#include <cuda.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "case.cuh"

constexpr int kStatus = 7;

__global__ void faulty() { __trap(); }

__global__ void slow() {
  for (int i = 0; i < 100; ++i) __nanosleep(1000000);
}

cudaStream_t launch_alpha(int times = 500) {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < times; ++i) call("work", stream, {kAlpha});
  return stream;
}

void one_kernel() { call("only", new_stream(), {kBravo}); }

void many_kernels() { launch_alpha(100000); }

void by_exit() {
  launch_alpha();
  std::exit(kStatus);
}

void by_exit_after_waiting() {
  CHECK(cudaStreamSynchronize(launch_alpha()));
  std::exit(kStatus);
}

void by_exit_while_running() {
  cudaStream_t stream = new_stream();
  call("warm up", stream, {kAlpha});  // Loading a kernel can wait for those that are running.
  slow<<<1, 1, 0, stream>>>();
  for (int i = 1; i < 500; ++i) call("work", stream, {kAlpha});
  std::exit(kStatus);
}

void by_exit_while_launching() {
  launch_alpha();
  static std::atomic<int> launched{0};
  cudaStream_t stream = new_stream();
  unsigned* executions = counter("bravo");
  std::thread([=] {
    for (;; ++launched) bravo<<<1, kBlock, 0, stream>>>(executions);
  }).detach();
  while (launched < 100) std::this_thread::yield();
  std::exit(kStatus);
}

// The same through the driver, since the runtime's own teardown may crash a thread that uses it.
void by_exit_while_driver_launches() {
  launch_alpha();
  static std::atomic<int> launched{0};
  cudaStream_t stream = new_stream();
  CUcontext context;
  CUmodule module;
  CUfunction function;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuModuleLoadData(
      &module, ".version 7.8\n.target sm_52\n.address_size 64\n.visible .entry bravo() { ret; }\n");
  cuModuleGetFunction(&function, module, "bravo");
  std::thread([=] {
    cuCtxSetCurrent(context);
    for (;; ++launched)
      cuLaunchKernel(function, 1, 1, 1, kBlock, 1, 1, 0, stream, nullptr, nullptr);
  }).detach();
  while (launched < 100) std::this_thread::yield();
  std::exit(kStatus);
}

void by_underscore_exit() {
  launch_alpha();
  _exit(kStatus);
}

void by_exec() {
  launch_alpha();
  CHECK(execl("/bin/sh", "sh", "-c", "exit 7", nullptr));
}

// A second CUDA program with the same pid.
void by_exec_of_cuda() {
  launch_alpha();
  CHECK(execl("/proc/self/exe", "endings", "one_kernel", nullptr));
}

void by_abort() {
  launch_alpha();
  std::abort();
}

template <int Signal>
void by_signal() {
  launch_alpha();
  std::raise(Signal);
}

void by_device_fault() {
  faulty<<<1, 1, 0, launch_alpha()>>>();
  REQUIRE(cudaDeviceSynchronize() != cudaSuccess);
  std::exit(kStatus);
}

// Says "ready", and ends when a signal ends it or its input does.
void wait_for_signal() {
  launch_alpha();
  std::puts("ready");
  std::fflush(stdout);
  while (std::getchar() != EOF) continue;
}

void handle_signal() {
  for (int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { _exit(kStatus); });
  wait_for_signal();
}

int main(int argc, char** argv) {
  const rlimit no_core = {0, 0};
  CHECK(setrlimit(RLIMIT_CORE, &no_core));
  return run_scenario(
      argc, argv,
      {SCENARIO(one_kernel), SCENARIO(many_kernels), SCENARIO(by_exit),
       SCENARIO(by_exit_after_waiting), SCENARIO(by_exit_while_running),
       SCENARIO(by_exit_while_launching), SCENARIO(by_exit_while_driver_launches),
       SCENARIO(by_underscore_exit), SCENARIO(by_exec), SCENARIO(by_exec_of_cuda),
       SCENARIO(by_abort), Scenario{"by_sigsegv", by_signal<SIGSEGV>},
       Scenario{"by_sigterm", by_signal<SIGTERM>}, Scenario{"by_sigkill", by_signal<SIGKILL>},
       SCENARIO(by_device_fault), SCENARIO(wait_for_signal), SCENARIO(handle_signal)});
}
