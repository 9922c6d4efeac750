// What holds up a thread or a stream for 20 ms without being a wait.
#include <cuda.h>

#include <thread>

#include "graph.cuh"

void nap(void*) { usleep(20000); }

void around(const char* name, cudaStream_t stream, const std::function<void()>& delay) {
  Range range(name);
  launch(stream, kAlpha);
  delay();
  launch(stream, kBravo);
}

void delays() {
  cudaStream_t stream = new_stream();
  cudaEvent_t event;
  volatile unsigned* flag;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaMallocHost(const_cast<unsigned**>(&flag), sizeof *flag));
  const auto at = reinterpret_cast<CUdeviceptr>(flag);
  *flag = 0;
  call("first use", stream, {kAlpha, kBravo});

  around("host function", stream, [&] { CHECK(cudaLaunchHostFunc(stream, nap, nullptr)); });
  around("poll stream", stream, [&] {
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
    }
  });
  around("wait value", stream, [&] { CHECK(cuStreamWaitValue32(stream, at, 1, 0)); });
  std::thread setter([&] {
    nap(nullptr);
    *flag = 1;
  });
  around("poll event", stream, [&] {
    CHECK(cudaEventRecord(event, stream));
    while (cudaEventQuery(event) == cudaErrorNotReady) {
    }
  });
  setter.join();
  replay(capture([&](cudaStream_t captured) {
    around("captured", captured, [&] {
      CHECK(cudaLaunchHostFunc(captured, nap, nullptr));
      CHECK(cuStreamWaitValue32(captured, at, 1, 0));
    });
  }));
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {SCENARIO(delays)}); }
