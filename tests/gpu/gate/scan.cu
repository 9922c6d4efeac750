#include <cub/device/device_for.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "suite.cuh"

namespace {

struct Increment {
  __device__ void operator()(int& value) const { ++value; }
};

struct Square {
  __device__ void operator()(int& value) const { value *= value; }
};

void scan(Data data) { RUN(DeviceScan::InclusiveSum, data.in, data.out, data.count); }

void sum(Data data) { RUN(DeviceReduce::Sum, data.in, data.out, data.count); }

// Calls that are in no range, so that a host wait between them belongs to none.
void pipeline(Data data) {
  cudaEvent_t event;
  void* spare;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaMalloc(&spare, 256));
  scan(data);
  PLANT("wait-between", CHECK(cudaDeviceSynchronize()))
  PLANT("wait-moved", CHECK(cudaStreamSynchronize(data.stream)))
  PLANT("free-between", CHECK(cudaFree(spare)))
  PLANT("event-between", CHECK(cudaEventRecord(event, data.stream));
        CHECK(cudaEventSynchronize(event))) {}
  for (int turn = 0; turn < (changed("more-turns") ? 7 : 3); ++turn) {
    sum(data);
    PLANT("wait-each-turn", CHECK(cudaStreamSynchronize(data.stream))) {}
  }
  PLANT("wait-moved", )
  CHECK(cudaStreamSynchronize(data.stream));
}

bool added = add_test("pipeline", 0, pipeline);

}  // namespace

TEST("scans") {
  PLANT("exclusive", RUN(DeviceScan::ExclusiveSum, data.in, data.out, data.count))
  PLANT("operator",
        RUN(DeviceScan::InclusiveScan, data.in, data.out, cuda::maximum<>{}, data.count))
  PLANT("call-dropped", )
  PLANT("call-added", scan(data); sum(data))
  PLANT("wait-in-test", scan(data); CHECK(cudaStreamSynchronize(data.stream)))
  scan(data);
}

TEST("reduces") {
  int result;
  PLANT("wide-accumulator", RUN(DeviceReduce::Sum, data.in, as<long>(data.out), data.count))
  PLANT("read-back", sum(data); CHECK(cudaMemcpy(&result, data.out, 4, cudaMemcpyDeviceToHost)))
  sum(data);
  (void)result;
}

TEST("applies_a_functor") {
  PLANT("functor", CHECK(cub::DeviceFor::ForEachN(data.out, data.count, Square{}, data.stream)))
  CHECK(cub::DeviceFor::ForEachN(data.out, data.count, Increment{}, data.stream));
}

TEST("applies_a_lambda") {
  const auto negate = [] __device__(int& value) { value = -value; };
  CHECK(cub::DeviceFor::ForEachN(data.out, data.count, negate, data.stream));
}
