// Programs that do a dangerous thing at the worst instant. Each finds that instant by standing in
// for functions of the C library which the tracer calls.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <utility>

#include "support.h"

namespace {

// Called with a function's name when the tracer has called it.
std::atomic<void (*)(std::string_view)> hook;
// Called before `posix_fallocate`, once.
std::atomic<void (*)()> before_growth;
std::atomic<bool> clock_is_broken;
std::atomic<int> times_hooked;
// How deep this thread is in `dl_iterate_phdr`.
thread_local int visits;
CUfunction kernel;

bool is_tracer(void* caller) {
  Dl_info info;
  return dladdr(caller, &info) && strstr(info.dli_fname, "liblaunchtrace");
}

void notice(const char* function, void* caller) {
  if (auto now = hook.load(); now && gettid() == getpid() && is_tracer(caller)) now(function);
}

void launch(int times = 1, CUfunction function = kernel) {
  while (times--) CHECK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, nullptr, nullptr));
}

void mark() {
  nvtxRangePushA("range");
  nvtxRangePop();
}

// A child that hangs is killed, and fails the program.
void in_child(void (*body)()) {
  int status;
  const pid_t child = fork();
  if (child == 0) {
    hook = nullptr;
    alarm(20);
    body();
    _exit(0);
  }
  if (waitpid(child, &status, 0) != child || status != 0) _exit(98);
}

void fork_while_starting() {
  nvtxMarkA("This starts NVTX, and not yet the tracer.");
  hook = [](std::string_view function) {
    if (function != "__register_atfork" && function != "pthread_key_create" && function != "mkdir")
      return;
    ++times_hooked;
    std::thread(in_child, [] {
      mark();
      launch(1, only_kernel("child"));
    }).join();
  };
  mark();
  hook = nullptr;
  printf("%d", times_hooked.load());
}

void fork_beside_stacks() {
  kernel = only_kernel("alpha");
  std::thread([] {
    CUfunction own = only_kernel("bravo");
    for (;;) launch(1, own);
  }).detach();
  for (int i = 0; i < 100; ++i) in_child([] { dlopen("libutil.so.1", RTLD_NOW); });
  _exit(0);
}

void dlclose_beside_stacks() {
  static void* library;
  static int countdown;
  kernel = only_kernel("alpha");
  // Each turn unloads the library after a later one of the tracer's visits to the loader.
  for (int turn = 1; turn <= 4; ++turn) {
    library = dlopen("libresolv.so.2", RTLD_NOW);
    countdown = turn;
    hook = [](std::string_view function) {
      if (function != "dl_iterate_phdr" || --countdown != 0) return;
      // Inside another visit the loader is locked, and no thread could unload anything.
      if (visits == 0) times_hooked += dlclose(std::exchange(library, nullptr)) == 0;
    };
    launch();
    hook = nullptr;
    if (library) dlclose(library);
  }
  if (times_hooked == 0) _exit(97);
}

void exit_on_signal() {
  std::signal(SIGUSR1, [](int) { exit(7); });
  kernel = only_kernel("alpha");
  launch(5);
}

void exit_inside_tracer() {
  exit_on_signal();
  // The tracer resolves the path of a new library while it holds a lock.
  dlopen("libresolv.so.2", RTLD_NOW);
  hook = [](std::string_view function) {
    if (function == "realpath") raise(SIGUSR1);
  };
  launch(1, only_kernel("bravo"));
}

void exit_inside_cupti() {
  exit_on_signal();
  launch(1, only_kernel("interrupts"));
}

void provoke_complaint() {
  setenv("LAUNCHTRACE_TIMING", "nonsense", 1);
  launch(1, only_kernel("alpha"));
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  if (sigismember(&blocked, SIGPIPE)) _exit(97);
}

void stderr_without_reader() {
  int ends[2];
  if (pipe(ends) || dup2(ends[1], STDERR_FILENO) < 0 || close(ends[0])) _exit(97);
  provoke_complaint();
}

void stderr_at_size_limit() {
  const rlimit limit = {64 << 20, 64 << 20};
  dup2(open("errors", O_CREAT | O_WRONLY, 0600), STDERR_FILENO);
  if (setrlimit(RLIMIT_FSIZE, &limit) || lseek(STDERR_FILENO, limit.rlim_cur, SEEK_SET) < 0)
    _exit(97);
  provoke_complaint();
}

void reopen_while_growing() {
  kernel = only_kernel("alpha");
  before_growth = [] {
    close_range(3, ~0u, 0);
    for (int i = 0; i < 8; ++i) open("own", O_CREAT | O_RDWR, 0600);
  };
  launch(50000);
  struct stat own;
  if (stat("own", &own) || own.st_size != 0) _exit(96);
}

// Rust's library panics when the clock fails.
void panic_while_starting() {
  clock_is_broken = true;
  launch(5, only_kernel("alpha"));
}

// The tracer panics over a graph with more nodes than memory could hold.
void panic_while_running() {
  CUgraph graph;
  CUgraphExec exec;
  kernel = only_kernel("alpha");
  launch(5);
  setenv("STANDIN_NODE_COUNT", "0x7fffffffffffffff", true);
  CHECK(cuGraphCreate(&graph, 0));
  CHECK(cuGraphInstantiate(&exec, graph, 0));
  launch(5);
}

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&name)>(dlsym(RTLD_NEXT, #name))
#define NOTICE() notice(__func__, __builtin_return_address(0))

extern "C" int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(),
                                 void* owner) {
  NOTICE();
  return REAL(__register_atfork)(prepare, parent, child, owner);
}

int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) noexcept {
  NOTICE();
  return REAL(pthread_key_create)(key, destructor);
}

int mkdir(const char* path, mode_t mode) noexcept {
  NOTICE();
  return REAL(mkdir)(path, mode);
}

char* realpath(const char* path, char* resolved) noexcept {
  NOTICE();
  return REAL(realpath)(path, resolved);
}

int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* data) {
  static const auto real = REAL(dl_iterate_phdr);
  ++visits;
  const int result = real(visit, data);
  --visits;
  NOTICE();
  return result;
}

int posix_fallocate(int file, off_t offset, off_t length) {
  if (auto once = before_growth.exchange(nullptr)) once();
  return REAL(posix_fallocate)(file, offset, length);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real = REAL(clock_gettime);
  const int result = real(clock, time);
  return clock_is_broken && is_tracer(__builtin_return_address(0)) ? -1 : result;
}

int main(int, char** arguments) {
#define HAZARD(name) \
  {                  \
    #name, name      \
  }
  const std::map<std::string, void (*)()> hazards = {
      HAZARD(fork_while_starting),  HAZARD(fork_beside_stacks),   HAZARD(dlclose_beside_stacks),
      HAZARD(exit_inside_tracer),   HAZARD(exit_inside_cupti),    HAZARD(stderr_without_reader),
      HAZARD(stderr_at_size_limit), HAZARD(reopen_while_growing), HAZARD(panic_while_starting),
      HAZARD(panic_while_running)};
  alarm(60);
  hazards.at(arguments[1])();
}
