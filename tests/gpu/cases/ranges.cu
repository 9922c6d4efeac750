// NVTX used in every way, well and badly, and not at all.
#include <thread>

#include "case.cuh"

// Launches a kernel that should be found in the call `expected`.
void launch_for(const std::string& expected, const Kernel& kernel) {
  kernel.entry<<<1, kBlock>>>(Tally::get().counter(expected, kernel.name, 1));
  CHECK(cudaGetLastError());
}

nvtxEventAttributes_t registered(nvtxDomainHandle_t domain, const char* name) {
  nvtxEventAttributes_t attributes = {};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, name);
  return attributes;
}

void every_kind() {
  nvtxRangePushW(L"wide");
  launch_for("wide", kAlpha);
  nvtxRangePop();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
  const nvtxEventAttributes_t attributes = registered(domain, "registered");
  nvtxDomainRangePushEx(domain, &attributes);
  launch_for("registered", kBravo);
  nvtxDomainRangePop(domain);

  const nvtxRangeId_t id = nvtxRangeStartA("started");
  launch_for("started", kCharlie);
  nvtxRangeEnd(id);
}

void nested() {
  cudaStream_t stream = new_stream();
  Range outer("outer");
  Range middle("middle");
  call("inner", stream, {kAlpha, kBravo});
}

void unbalanced() {
  nvtxRangePop();
  call("balanced", nullptr, {kAlpha});
  nvtxRangePop();
  nvtxRangePushA("never closed");
  launch_for("never closed", kBravo);
}

void ended_on_another_thread() {
  Range outer("outer");
  const nvtxRangeId_t id = nvtxRangeStartA("handed over");
  launch_for("handed over", kAlpha);
  std::thread([id] { nvtxRangeEnd(id); }).join();
  launch_for("outer", kBravo);
}

void millions_of_names() {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < 2000000; ++i) {
    Range range("name " + std::to_string(i));
    if (i % 10000 == 9999) launch(stream, kAlpha);
  }
}

// Three groups of launches, with nothing but host waits to tell them apart.
void unmarked() {
  cudaStream_t stream = new_stream();
  for (int i = 0; i < 3; ++i) {
    launch(stream, kAlpha);
    launch(stream, kBravo);
    CHECK(cudaStreamSynchronize(stream));
  }
}

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(every_kind), SCENARIO(nested), SCENARIO(unbalanced),
       SCENARIO(ended_on_another_thread), SCENARIO(millions_of_names), SCENARIO(unmarked)});
}
