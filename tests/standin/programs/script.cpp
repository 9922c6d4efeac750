// A CUDA program that does what its first argument says, so that a test shows the program beside
// what it expects:  script 'range sort [ repeat 3 [ launch alpha ] ] sync'
// CUDA starts at the first command that needs it. NVTX is the real one.
#include "script.h"

#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <barrier>
#include <clocale>
#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include "support.h"

extern "C" CUresult cuStreamBeginRecaptureToGraph(CUstream, CUgraph);
extern "C" CUresult cuFromTheFuture();
extern "C" CUresult cuProfilerStart();
extern "C" CUresult cuProfilerStop();

namespace {

// A new thread starts with a copy.
struct State {
  CUcontext context;
  CUmodule module;
  CUstream stream;
  CUgraph capture;
  unsigned grid = 1, block = 32;
};

thread_local State state;
std::map<std::string, CUcontext> contexts;
std::map<std::string, CUmodule> modules;
std::map<std::string, CUstream> streams;
std::map<std::string, CUgraph> graphs;
std::map<std::string, CUgraphExec> execs;
std::map<std::string, nvtxRangeId_t> started;
volatile sig_atomic_t handled_status;

void run(Script script);

void new_context(CUdevice device) {
  CHECK(cuInit(0));
  CHECK(cuCtxCreate(&state.context, nullptr, 0, device));
  load_lazily(&state.module);
  state.stream = nullptr;
}

State& cuda() {
  if (!state.context) new_context(0);
  return state;
}

// The stand-in gives every allocation this address.
CUdeviceptr memory() {
  cuda();
  return CUdeviceptr{1} << 60;
}

// An event is only its name. One that starts with `my_` is each thread's own.
CUevent event_named(std::string name) {
  if (name.rfind("my_", 0) == 0) name += std::to_string(gettid());
  return reinterpret_cast<CUevent>(std::hash<std::string>{}(name));
}

CUDA_KERNEL_NODE_PARAMS kernel(const char* name) {
  CUDA_KERNEL_NODE_PARAMS params{nullptr, state.grid, 1, 1, state.block, 1, 1};
  CHECK(cuModuleGetFunction(&params.func, cuda().module, name));
  return params;
}

// The result is ignored, as a refused launch is something to test.
void launch(const char* name) {
  CUfunction function = kernel(name).func;
  cuLaunchKernel(function, state.grid, 1, 1, state.block, 1, 1, 0, state.stream, nullptr, nullptr);
}

void launch_cluster(const char* name, unsigned preferred = 0, char shared_mode = 0) {
  CUfunction function = kernel(name).func;
  // These headers do not have the last one, which is the mode of shared memory.
  CUlaunchAttribute attributes[]{{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
                                 {CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION},
                                 {CUlaunchAttributeID(18)}};
  attributes[0].value.clusterDim = {2, 1, 1};
  attributes[1].value.clusterDim = {preferred, 1, 1};
  attributes[2].value.pad[0] = shared_mode;
  CUlaunchConfig config{8, 4, 2, 16, 8, 1, 512, state.stream, attributes, 3};
  CHECK(cuLaunchKernelEx(&config, function, nullptr, nullptr));
}

void launch_early(const char* name) {
  CUfunction function = kernel(name).func;
  CUlaunchAttribute early{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  early.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{1, 1, 1, state.block, 1, 1, 0, state.stream, &early, 1};
  CHECK(cuLaunchKernelEx(&config, function, nullptr, nullptr));
}

void load(const char* path) {
  std::string image(std::istreambuf_iterator<char>(std::ifstream(path).rdbuf()), {});
  load_lazily(&cuda().module, image.c_str());
}

void capture(CUgraph graph, const Script& body) {
  State outer = cuda();
  state.capture = graph;
  CHECK(cuStreamCreate(&state.stream, CU_STREAM_NON_BLOCKING));
  CHECK(cuStreamBeginCaptureToGraph(state.stream, graph, nullptr, nullptr, 0, {}));
  run(body);
  CHECK(cuStreamEndCapture(state.stream, &graph));
  CHECK(cuStreamDestroy(state.stream));
  state = outer;
}

void recapture(CUgraph graph, const Script& body) {
  CHECK(cuStreamBeginRecaptureToGraph(state.stream, graph));
  run(body);
  CHECK(cuStreamEndCapture(state.stream, &graph));
}

void green_stream(uintptr_t sms) {
  CUgreenCtx green;
  cuda();
  CHECK(cuGreenCtxCreate(&green, reinterpret_cast<CUdevResourceDesc>(sms), 0, 0));
  CHECK(cuGreenCtxStreamCreate(&state.stream, green, CU_STREAM_NON_BLOCKING, 0));
}

void copy_to_array(size_t elements) {
  CUDA_MEMCPY3D_BATCH_OP copy{.extent = {elements, 1, 1},
                              .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  copy.src.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  copy.src.op.ptr.ptr = memory();
  copy.dst.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
  CHECK(cuMemcpy3DBatchAsync(1, &copy, 0, state.stream));
}

bool ask_cupti(const char* question) {
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  return reinterpret_cast<bool (*)()>(dlsym(cupti, question))();
}

// As NVTX 3.2 does, which takes a domain to be disabled if the tool has no handler for the
// question.
void require_own_answer() {
  nvtxDomainIsEnabled(nullptr);
  const intptr_t handler =
      NVTX_EXT_PAYLOAD_VERSIONED_ID(nvtxExtPayloadSlots)[NVTX3EXT_CBID_nvtxDomainIsEnabled + 1];
  Dl_info owner;
  if (!dladdr(reinterpret_cast<void*>(handler), &owner) ||
      !strstr(owner.dli_fname, "liblaunchtrace"))
    _exit(97);
}

CUgraph graph_named(const std::string& name) {
  cuda();
  if (!graphs.contains(name)) CHECK(cuGraphCreate(&graphs[name], 0));
  return graphs[name];
}

CUgraphExec exec_of(const std::string& name) {
  if (!execs.contains(name)) CHECK(cuGraphInstantiate(&execs[name], graphs.at(name), 0));
  return execs[name];
}

CUgraphNode node_of(const std::string& name, size_t index) {
  std::vector<CUgraphNode> nodes(++index);
  CHECK(cuGraphGetNodes(graphs.at(name), nodes.data(), &index));
  return nodes.back();
}

void add_to_capture(CUgraphNodeParams& params) {
  CUgraphNode node;
  CHECK(cuGraphAddNode(&node, state.capture, nullptr, nullptr, 0, &params));
}

void domain_range(const char* domain_name, const char* name, const Script& body) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA(domain_name);
  nvtxEventAttributes_t event{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, name);
  nvtxDomainRangePushEx(domain, &event);
  run(body);
  nvtxDomainRangePop(domain);
}

// "-" is the default domain.
nvtxDomainHandle_t domain_named(const char* name) {
  return strcmp(name, "-") == 0 ? nullptr : nvtxDomainCreateA(name);
}

void push_wide(const char* name) {
  std::vector<wchar_t> wide(strlen(name) + 1);
  setlocale(LC_CTYPE, "C.UTF-8");
  mbstowcs(wide.data(), name, wide.size());
  nvtxRangePushW(wide.data());
}

std::thread start_thread(auto body) {
  return std::thread([body, inherited = state] {
    state = inherited;
    CHECK(cuCtxSetCurrent(state.context));
    body();
  });
}

void threads(unsigned count, const Script& body) {
  std::barrier all_started(count);
  std::vector<std::thread> all;
  while (all.size() < count) {
    all.push_back(start_thread([&] {
      all_started.arrive_and_wait();
      run(body);
    }));
  }
  for (std::thread& thread : all) thread.join();
}

void in_child(const Script& body) {
  int status;
  pid_t child = fork();
  if (child == 0) {
    run(body);
    exit(0);
  }
  if (waitpid(child, &status, 0) != child || status != 0) _exit(98);
}

void subscribe(const char* library) {
  void* function = dlsym(dlopen(library, RTLD_NOW), "cuptiSubscribe_v2");
  CUpti_SubscriberHandle handle;
  CUpti_SubscriberParams names{sizeof names, "rival"};
  auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  printf("subscribed %d\n", reinterpret_cast<decltype(&cuptiSubscribe_v2)>(function)(
                                &handle, ignore, nullptr, &names));
}

using Commands = std::map<std::string, void (*)(Script&)>;
#define COMMAND(name, ...) {name, []([[maybe_unused]] Script& in) { __VA_ARGS__; }}

// clang-format off
const Commands& commands = *new Commands{
  // Work.
  COMMAND("init", cuda()),
  COMMAND("grid", state.grid = in.number()),
  COMMAND("block", state.block = in.number()),
  COMMAND("launch", launch(in.text())),
  COMMAND("launch_cluster", launch_cluster(in.text())),
  COMMAND("launch_early", launch_early(in.text())),
  COMMAND("launch_preferring", launch_cluster(in.text(), 4, 3)),
  COMMAND("allocate", CUdeviceptr at; cuda(); if (cuMemAlloc(&at, size_t(in.number()) << 20)) exit(3)),
  COMMAND("free", CHECK(cuMemFree(memory()))),
  COMMAND("allocate_async", CUdeviceptr at; CHECK(cuMemAllocAsync(&at, 64, cuda().stream))),
  COMMAND("free_async", CUdeviceptr at = memory(); CHECK(cuMemFreeAsync(at, state.stream))),
  COMMAND("prefetch", CUdeviceptr at = memory(); CHECK(cuMemPrefetchAsync(at, 64, {}, 0, state.stream))),
  COMMAND("memset", CUdeviceptr to = memory(); CHECK(cuMemsetD8Async(to, 0, in.number(), state.stream))),
  COMMAND("copy_back", CUdeviceptr from = memory(); char to[8]; CHECK(cuMemcpyDtoHAsync(to, from, 8, state.stream))),
  COMMAND("upload", CUdeviceptr to = memory(); CHECK(cuMemcpyHtoDAsync(to, &to, in.number(), state.stream))),
  COMMAND("copy_to_array", copy_to_array(in.number())),
  COMMAND("decompress", CHECK(cuMemBatchDecompressAsync(nullptr, 0, 0, nullptr, cuda().stream))),
  COMMAND("unknown_call", cuda(); CHECK(cuFromTheFuture())),
  COMMAND("host_function", CHECK(cuLaunchHostFunc(cuda().stream, nullptr, nullptr))),
  COMMAND("wait_value", CHECK(cuStreamWaitValue32(cuda().stream, 0, 1, 0))),
  COMMAND("poll", while (cuStreamQuery(cuda().stream)) {}),
  COMMAND("unregister", CHECK(cuMemHostUnregister(nullptr))),
  COMMAND("record_context", CHECK(cuCtxRecordEvent(cuda().context, nullptr))),
  COMMAND("record", CHECK(cuEventRecord(event_named(in.word()), cuda().stream))),
  COMMAND("await", CHECK(cuStreamWaitEvent(cuda().stream, event_named(in.word()), 0))),
  COMMAND("sync_event", cuEventSynchronize(nullptr)),
  COMMAND("sync_on", CHECK(cuEventSynchronize(event_named(in.word())))),
  COMMAND("sync", cuda(); cuCtxSynchronize()),
  COMMAND("sync_context", CHECK(cuCtxSynchronize_v2(contexts.at(in.word())))),
  COMMAND("sync_stream", cuStreamSynchronize(cuda().stream)),

  // Handles. Each new one becomes the thread's own.
  COMMAND("context", new_context(in.number())),
  COMMAND("name_context", contexts[in.word()] = cuda().context),
  COMMAND("destroy_context", CHECK(cuCtxDestroy(state.context)); state = {}),
  COMMAND("stream", CHECK(cuStreamCreate(&cuda().stream, CU_STREAM_NON_BLOCKING))),
  COMMAND("blocking_stream", CHECK(cuStreamCreate(&cuda().stream, CU_STREAM_DEFAULT))),
  COMMAND("name_stream", streams[in.word()] = cuda().stream),
  COMMAND("on", cuda().stream = streams.at(in.word())),
  COMMAND("aside", State outer = cuda(); run(in.block()); state = outer),
  COMMAND("destroy_stream", CHECK(cuStreamDestroy(state.stream)); state.stream = nullptr),
  COMMAND("load", load(in.text())),
  COMMAND("reload", CHECK(cuModuleUnload(state.module)); CHECK(cuModuleLoadData(&state.module, ""))),
  COMMAND("name_module", modules[in.word()] = state.module),
  COMMAND("use_module", state.module = modules.at(in.word())),
  COMMAND("use_context", CHECK(cuCtxSetCurrent(contexts.at(in.word())))),
  COMMAND("green_stream", green_stream(in.number())),
  COMMAND("prefer_l1", CHECK(cuFuncSetCacheConfig(kernel(in.text()).func, CU_FUNC_CACHE_PREFER_L1))),

  // Graphs, by name. One is instantiated when it is first replayed or changed.
  COMMAND("capture", CUgraph graph = graph_named(in.word()); capture(graph, in.block())),
  COMMAND("add_node", CUgraph graph = graph_named(in.word()); auto params = kernel(in.text());
          CUgraphNode node; CHECK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &params))),
  COMMAND("recapture", CUgraph graph = graphs.at(in.word()); recapture(graph, in.block())),
  COMMAND("node_of_type", CUgraphNodeParams params{CUgraphNodeType(in.number())}; add_to_capture(params)),
  COMMAND("clone", CUgraph source = graphs.at(in.word()); CHECK(cuGraphClone(&graphs[in.word()], source))),
  COMMAND("child", CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_GRAPH};
          params.graph = {graphs.at(in.word())}; add_to_capture(params)),
  COMMAND("while", CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_CONDITIONAL};
          auto& loop = params.conditional = {0, CU_GRAPH_COND_TYPE_WHILE, 1};
          CHECK(cuGraphConditionalHandleCreate(&loop.handle, state.capture, state.context, in.number(), 0));
          add_to_capture(params); capture(loop.phGraph_out[0], in.block())),
  COMMAND("replay", CHECK(cuGraphLaunch(exec_of(in.word()), state.stream))),
  COMMAND("update", CUgraphExec exec = exec_of(in.word()); CUgraphExecUpdateResultInfo info;
          cuGraphExecUpdate(exec, graphs.at(in.word()), &info)),
  COMMAND("set_node", auto name = in.word(); CUgraphNode node = node_of(name, in.number());
          auto params = kernel(in.text()); CHECK(cuGraphExecKernelNodeSetParams(exec_of(name), node, &params))),
  COMMAND("enable_node", auto name = in.word(); CUgraphNode node = node_of(name, in.number());
          CHECK(cuGraphNodeSetEnabled(exec_of(name), node, in.number()))),
  COMMAND("destroy", auto name = in.word(); CHECK(cuGraphExecDestroy(exec_of(name)));
          execs.erase(name); graphs.erase(name)),

  // Ranges.
  COMMAND("range", nvtxRangePushA(in.text()); run(in.block()); nvtxRangePop()),
  COMMAND("cccl", const char* name = in.text(); domain_range("CCCL", name, in.block())),
  COMMAND("cudf", const char* name = in.text(); domain_range("libcudf", name, in.block())),
  COMMAND("push", nvtxRangePushA(in.text())),
  COMMAND("push_wide", push_wide(in.text())),
  COMMAND("push_unique", static long count; nvtxRangePushA(std::to_string(count++).c_str())),
  COMMAND("pop", nvtxRangePop()),
  COMMAND("start", const char* name = in.text(); started[name] = nvtxRangeStartA(name)),
  COMMAND("end", nvtxRangeEnd(started.at(in.word()))),
  COMMAND("push_payload", nvtxRangePushPayload(domain_named(in.text()), nullptr, 0)),
  COMMAND("pop_payload", nvtxRangePopPayload(domain_named(in.text()), nullptr, 0)),
  COMMAND("start_payload", const char* name = in.text();
          started[name] = nvtxRangeStartPayload(domain_named(name), nullptr, 0)),
  COMMAND("end_payload", const char* name = in.text();
          nvtxRangeEndPayload(domain_named(name), started.at(name), nullptr, 0)),
  COMMAND("profiled", cuda(); CHECK(cuProfilerStart()); run(in.block()); CHECK(cuProfilerStop())),
  COMMAND("require_enabled", if (!nvtxDomainIsEnabled(domain_named(in.text()))) _exit(97)),
  COMMAND("require_own_answer", require_own_answer()),

  // Threads and processes.
  COMMAND("repeat", unsigned count = in.number(); Script body = in.block(); while (count--) run(body)),
  COMMAND("threads", unsigned count = in.number(); threads(count, in.block())),
  COMMAND("forever", start_thread([body = in.block()] { for (;;) run(body); }).detach()),
  COMMAND("fork", in_child(in.block())),
  COMMAND("exec", execl("/proc/self/exe", "script", in.text(), nullptr); _exit(97)),
  COMMAND("system", if (system(getenv("COMMAND"))) _exit(97)),
  COMMAND("popen", if (pclose(popen(getenv("COMMAND"), "w"))) _exit(97)),
  COMMAND("clearenv", clearenv()),
  COMMAND("chdir", if (chdir(in.text())) _exit(97)),
  COMMAND("close_files", for (int file = 3; file < 1024; ++file) close(file)),
  COMMAND("subscribe", subscribe(in.text())),
  COMMAND("dlopen", if (!dlopen(in.text(), RTLD_NOW)) _exit(97)),
  COMMAND("await_end_of_timing", while (ask_cupti("standin_times_kernels")) std::this_thread::yield()),
  COMMAND("require_memsets_untimed", if (ask_cupti("standin_times_memsets")) _exit(97)),
  COMMAND("print", puts(in.text())),
  COMMAND("await_input", while (getchar() != EOF) {}),

  // Endings.
  COMMAND("exit", exit(in.number())),
  COMMAND("_exit", _exit(in.number())),
  COMMAND("abort", abort()),
  COMMAND("raise", raise(in.number())),
  COMMAND("handle", int signal = in.number(); handled_status = in.number();
          std::signal(signal, [](int) { _exit(handled_status); })),
};
// clang-format on

void run(Script script) {
  while (!script.ended()) commands.at(script.word())(script);
}

}  // namespace

int main(int, char** arguments) {
  rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  run(Script(arguments[1], arguments + 2));
}
