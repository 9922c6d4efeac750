// `suite` runs every test, and `suite NAME` one. `suite --list` names them.
#include <algorithm>
#include <random>
#include <thread>
#include <vector>

#include "suite.cuh"

namespace {

struct Test {
  std::string name;
  int line;
  void (*body)(Data);
};

std::vector<Test>& tests() {
  static std::vector<Test> all;
  return all;
}

Data set_up() {
  Data data{nullptr, 256 << 20};
  data.count = changed("smaller-input") ? 900'000 : 1'000'000;
  std::vector<int> keys(8 * data.count), offsets(4096);
  std::generate(keys.begin(), keys.end(), std::mt19937(changed("other-data") ? 2 : 1));
  for (int at = 0; at < 4096; ++at) offsets[at] = 16 * at;
  const std::size_t bytes = keys.size() * sizeof(int);
  nvtxRangePushA("setup");
  CHECK(cudaMalloc(&data.scratch, data.scratch_bytes));
  for (int** array : {&data.in, &data.out, &data.values, &data.offsets}) {
    CHECK(cudaMalloc(array, bytes));
    CHECK(cudaMemset(*array, 0, bytes));
  }
  CHECK(cudaMemcpy(data.in, keys.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(data.offsets, offsets.data(), 4096 * sizeof(int), cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());
  nvtxRangePop();
  const int flags = changed("other-stream") ? cudaStreamNonBlocking : cudaStreamDefault;
  CHECK(cudaStreamCreateWithFlags(&data.stream, flags));
  return data;
}

void run(const Test& test, Data data) {
  if (test.line == 0) return test.body(data);
  static nvtxDomainHandle_t domain = nvtxDomainCreateA("C2H");
  const std::string name = '"' + test.name + "\"(0) - types_" + std::to_string(test.line) + " - 0";
  nvtxEventAttributes_t range{NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = name.c_str();
  nvtxDomainRangePushEx(domain, &range);
  test.body(data);
  nvtxDomainRangePop(domain);
}

}  // namespace

bool changed(const char* name) {
  const char* chosen = std::getenv("CHANGE");
  return chosen != nullptr && std::strcmp(chosen, name) == 0;
}

bool add_test(const char* name, int line, void (*body)(Data)) {
  tests().push_back({name, line, body});
  return true;
}

int main(int count, char** arguments) {
  std::vector<Test>& all = tests();
  if (count > 1 && std::strcmp(arguments[1], "--list") == 0) {
    for (const Test& test : all) std::puts(test.name.c_str());
    return 0;
  }
  if (changed("reversed")) std::reverse(all.begin(), all.end());
  if (changed("shuffled")) std::shuffle(all.begin(), all.end(), std::mt19937(7));
  const Data data = set_up();
  const auto run_all = [&] {
    for (const Test& test : all) {
      if (count == 1 || test.name == arguments[1]) run(test, data);
    }
  };
  if (changed("worker-thread")) {
    std::thread(run_all).join();
  } else {
    run_all();
  }
  CHECK(cudaDeviceSynchronize());
}
