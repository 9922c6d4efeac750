// Several processes, threads and contexts. Each process that launches prints its own truth.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>

#include <atomic>
#include <functional>
#include <thread>

#include "case.cuh"

void work(const std::string& name, const Kernel& kernel, int times) {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < times; ++i) call(name, stream, {kernel});
}

// The child leaves by `leave`: `exit` runs the handlers that it inherited, and `_exit` none.
pid_t fork_to(const std::function<void()>& child, void (*leave)(int)) {
  const pid_t pid = fork();
  REQUIRE(pid >= 0);
  if (pid > 0) return pid;
  child();
  leave(0);
  return 0;
}

void reap(pid_t pid) {
  int status;
  REQUIRE(waitpid(pid, &status, 0) == pid);
  CHECK(status);
}

void worker() { work("worker", kBravo, 12); }

void report_as_worker() {
  worker();
  Tally::get().print();
}

void become(const char* scenario) {
  CHECK(execl("/proc/self/exe", "processes", scenario, nullptr));
}

// The range starts the tracer in the parent, before CUDA does.
void fork_before_cuda() {
  Range range("parent's range");
  const pid_t child = fork_to(report_as_worker, _exit);
  work("parent", kAlpha, 5);
  reap(child);
}

// CUDA is unusable in these children, but they inherit the journal and the exit handlers.
void fork_after_cuda() {
  work("parent", kAlpha, 100);
  const auto child = [] { Range range("child's range"); };
  reap(fork_to(child, std::exit));
  reap(fork_to(child, _exit));
  work("parent", kAlpha, 100);
}

void fork_while_launching() {
  work("parent", kAlpha, 1);
  std::atomic<bool> done{false};
  std::thread launcher([&] {
    cudaStream_t stream = new_stream();
    for (int i = 0; i < 20000 && !done; ++i) call("launcher", stream, {kBravo});
  });
  for (int i = 0; i < 5; ++i) reap(fork_to([] { Range range("child's range"); }, _exit));
  done = true;
  launcher.join();
}

void parent_of_worker() {
  reap(fork_to([] { become("worker"); }, _exit));
}

void grandchild() {
  work("parent", kAlpha, 5);
  reap(fork_to([] { become("parent_of_worker"); }, _exit));
}

void many_workers() {
  std::vector<pid_t> children;
  for (int i = 0; i < 6; ++i) children.push_back(fork_to(report_as_worker, std::exit));
  for (pid_t child : children) reap(child);
}

void changed_directory() {
  CHECK(chdir("/"));
  work("moved once", kAlpha, 5);
  CHECK(chdir("/proc"));
  work("moved twice", kBravo, 5000);
}

// Thread N launches 10 * (N + 1) kernels, so the first end long before the last.
void sixty_four_threads() {
  Tally::get().prepare();
  std::vector<std::thread> threads;
  for (int i = 0; i < 64; ++i) {
    threads.emplace_back(work, "thread " + std::to_string(i), kAlpha, 10 * (i + 1));
  }
  for (std::thread& thread : threads) thread.join();
}

void several_contexts() {
  work("primary context", kAlpha, 3);
  CUdevice device;
  CHECK(cuDeviceGet(&device, 0));
  for (const char* name : {"second context", "third context"}) {
    CUcontext context;
    CHECK(cuCtxCreate(&context, nullptr, 0, device));
    work(name, kAlpha, 4);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxDestroy(context));
  }
  work("primary context", kBravo, 5);
}

// Only the second wait covers the unmarked work, and at neither is the given context current.
void given_context() {
  work("primary context", kAlpha, 1);
  CUcontext primary, other;
  CUdevice device;
  CHECK(cuCtxGetCurrent(&primary));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuCtxCreate(&other, nullptr, 0, device));
  cudaStream_t stream = new_stream();
  launch(stream, kAlpha);
  CHECK(cuCtxSynchronize_v2(primary));
  launch(stream, kBravo);
  CHECK(cuCtxSetCurrent(primary));
  CHECK(cuCtxSynchronize_v2(other));
  CHECK(cuCtxSetCurrent(other));
  launch(stream, kCharlie);
  CHECK(cuCtxSynchronize());
  CHECK(cuCtxDestroy(other));
}

void device_reset() {
  work("before reset", kAlpha, 100);
  Tally::get().settle();
  CHECK(cudaDeviceReset());
  work("after reset", kBravo, 50);
  work("after reset", kAlpha, 50);
}

using Callback = void (*)(void*, int, unsigned, const void*);

void* cupti_function(const char* name) {
  void* function = dlsym(dlopen(std::getenv("CASE_CUPTI"), RTLD_NOW), name);
  REQUIRE(function != nullptr);
  return function;
}

// Subscribes to the CUPTI named by CASE_CUPTI, as a profiler inside the program would.
void subscribe() {
  const auto entry =
      reinterpret_cast<int (*)(void**, Callback, void*)>(cupti_function("cuptiSubscribe"));
  void* subscriber;
  const int result = entry(&subscriber, [](void*, int, unsigned, const void*) {}, nullptr);
  std::printf("{\"subscribed\": %d}\n", result);
}

void client_before_cuda() {
  subscribe();
  work("work", kAlpha, 10);
}

void client_after_cuda() {
  work("work", kAlpha, 5);
  subscribe();
  work("work", kAlpha, 5);
}

// From CUPTI 13, a client that is refused can ask who was first.
void client_asks_who() {
  work("work", kAlpha, 5);
  char first[128] = "";
  struct {
    size_t size;
    const char* name;
    char* other;
    size_t other_size;
  } names{sizeof names, "the case", first, sizeof first};
  using Subscribe = int (*)(void**, Callback, void*, void*);
  void* subscriber;
  const int result = reinterpret_cast<Subscribe>(cupti_function("cuptiSubscribe_v2"))(
      &subscriber, [](void*, int, unsigned, const void*) {}, nullptr, &names);
  std::printf("{\"subscribed\": %d, \"first\": \"%s\"}\n", result, first);
  work("work", kAlpha, 5);
}

void client_shuts_cupti_down() {
  work("work", kAlpha, 5);
  reinterpret_cast<int (*)()>(cupti_function("cuptiFinalize"))();
  work("work", kAlpha, 5);
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(worker), SCENARIO(parent_of_worker), SCENARIO(fork_before_cuda),
       SCENARIO(fork_after_cuda), SCENARIO(fork_while_launching), SCENARIO(grandchild),
       SCENARIO(many_workers), SCENARIO(changed_directory), SCENARIO(sixty_four_threads),
       SCENARIO(several_contexts), SCENARIO(given_context), SCENARIO(device_reset),
       SCENARIO(client_before_cuda), SCENARIO(client_after_cuda), SCENARIO(client_asks_who),
       SCENARIO(client_shuts_cupti_down)});
}
