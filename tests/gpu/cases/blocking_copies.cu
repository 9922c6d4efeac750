// Every driver entry point that copies or sets memory, each called behind a running kernel.
#include "blocking.cuh"

struct Memory {
  std::string name;
  char* bytes;

  CUdeviceptr at() const { return reinterpret_cast<CUdeviceptr>(bytes); }
};

std::vector<Memory> each_memory() {
  char *pinned, *managed;
  CHECK(cudaMallocHost(&pinned, kLarge));
  CHECK(cudaMallocManaged(&managed, kLarge));
  return {{"device", device_bytes(kLarge)},
          {"pinned", pinned},
          {"pageable", new char[kLarge]()},
          {"managed", managed}};
}

CUDA_MEMCPY2D rows(const Memory& from, const Memory& to, size_t bytes) {
  CUDA_MEMCPY2D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from.at();
  copy.dstDevice = to.at();
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = kKiB;
  copy.Height = bytes / kKiB;
  return copy;
}

CUDA_MEMCPY3D planes(const Memory& from, const Memory& to, size_t bytes) {
  CUDA_MEMCPY3D copy = {};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = from.at();
  copy.dstDevice = to.at();
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = kKiB;
  copy.srcHeight = copy.dstHeight = copy.Height = 2;
  copy.Depth = bytes / kKiB / 2;
  return copy;
}

std::string ends(const Memory& from, const Memory& to, size_t bytes) {
  return from.name + " " + to.name + " " + std::to_string(bytes);
}

void copy_in_batches(Bench& bench, const Memory& from, const Memory& to, size_t bytes) {
  const std::pair<const char*, CUmemcpySrcAccessOrder> orders[] = {
      {" in-order", CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
      {" during-call", CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
      {" any-time", CU_MEMCPY_SRC_ACCESS_ORDER_ANY}};
  for (const auto& order : orders) {
    const std::string how = ends(from, to, bytes) + order.first;
    CUdeviceptr target = to.at(), source = from.at();
    CUmemcpyAttributes attributes = {};
    attributes.srcAccessOrder = order.second;
    size_t first = 0;
    MEASURE_AS(how, cuMemcpyBatchAsync, &target, &source, &bytes, 1, &attributes, &first, 1,
               bench.stream);
    CUDA_MEMCPY3D_BATCH_OP copy = {};
    copy.src.type = copy.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    copy.src.op.ptr.ptr = source;
    copy.dst.op.ptr.ptr = target;
    copy.extent = {kKiB, 2, bytes / kKiB / 2};
    copy.srcAccessOrder = order.second;
    MEASURE_AS(how, cuMemcpy3DBatchAsync, 1, &copy, 0, bench.stream);
  }
}

void each_pair(const std::function<void(Bench&, const Memory&, const Memory&, size_t)>& copy) {
  Bench bench;
  const std::vector<Memory> targets = each_memory();
  for (const Memory& from : each_memory()) {
    for (const Memory& to : targets) {
      for (const size_t bytes : {4 * kKiB, kLarge}) copy(bench, from, to, bytes);
    }
  }
}

void linear_copies() {
  each_pair([](Bench& bench, const Memory& from, const Memory& to, size_t bytes) {
    const std::string how = ends(from, to, bytes);
    MEASURE_AS(how, cuMemcpy, to.at(), from.at(), bytes);
    MEASURE_AS(how, cuMemcpyAsync, to.at(), from.at(), bytes, bench.stream);
  });
}

void shaped_copies() {
  each_pair([](Bench& bench, const Memory& from, const Memory& to, size_t bytes) {
    const std::string how = ends(from, to, bytes);
    const CUDA_MEMCPY2D flat = rows(from, to, bytes);
    const CUDA_MEMCPY3D deep = planes(from, to, bytes);
    MEASURE_AS(how, cuMemcpy2D, &flat);
    MEASURE_AS(how, cuMemcpy2DAsync, &flat, bench.stream);
    if (bytes == kLarge) return;
    MEASURE_AS(how, cuMemcpy2DUnaligned, &flat);
    MEASURE_AS(how, cuMemcpy3D, &deep);
    MEASURE_AS(how, cuMemcpy3DAsync, &deep, bench.stream);
  });
}

void batched_copies() { each_pair(copy_in_batches); }

// The driver stages an upload from pageable memory, and waits once that takes too much room.
void upload_sizes() {
  Bench bench;
  const std::vector<Memory> memory = each_memory();
  const Memory &to = memory[0], &from = memory[2];
  for (size_t power = kMiB; power <= 2 * kMiB; power *= 2) {
    for (const size_t bytes : {power, power + 2 * kKiB}) {
      const std::string how = ends(from, to, bytes);
      const CUDA_MEMCPY2D flat = rows(from, to, bytes);
      const CUDA_MEMCPY3D deep = planes(from, to, bytes);
      MEASURE_AS(how, cuMemcpyHtoD, to.at(), from.bytes, bytes);
      MEASURE_AS(how, cuMemcpyHtoDAsync, to.at(), from.bytes, bytes, bench.stream);
      MEASURE_AS(how, cuMemcpy2DAsync, &flat, bench.stream);
      MEASURE_AS(how, cuMemcpy3DAsync, &deep, bench.stream);
      copy_in_batches(bench, from, to, bytes);
    }
  }
}

void typed_copies() {
  Bench bench;
  constexpr size_t bytes = 4 * kKiB;
  const std::vector<Memory> memory = each_memory();
  const CUdeviceptr device = memory[0].at(), other = device + kMiB;
  const CUDA_ARRAY_DESCRIPTOR shape = {bytes, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUarray array, second;
  CUcontext context;
  CHECK(cuArrayCreate(&array, &shape));
  CHECK(cuArrayCreate(&second, &shape));
  CHECK(cuCtxGetCurrent(&context));
  for (const Memory& host : {memory[1], memory[2], memory[3]}) {
    MEASURE_AS(host.name, cuMemcpyHtoD, device, host.bytes, bytes);
    MEASURE_AS(host.name, cuMemcpyHtoDAsync, device, host.bytes, bytes, bench.stream);
    MEASURE_AS(host.name, cuMemcpyDtoH, host.bytes, device, bytes);
    MEASURE_AS(host.name, cuMemcpyDtoHAsync, host.bytes, device, bytes, bench.stream);
    MEASURE_AS(host.name, cuMemcpyHtoA, array, 0, host.bytes, bytes);
    MEASURE_AS(host.name, cuMemcpyHtoAAsync, array, 0, host.bytes, bytes, bench.stream);
    MEASURE_AS(host.name, cuMemcpyAtoH, host.bytes, array, 0, bytes);
    MEASURE_AS(host.name, cuMemcpyAtoHAsync, host.bytes, array, 0, bytes, bench.stream);
  }
  for (const Memory& host : {memory[1], memory[2], memory[3]}) {
    const CUdeviceptr managed = memory[3].at() + kMiB;
    MEASURE_AS(host.name + " to managed", cuMemcpyHtoDAsync, managed, host.bytes, bytes,
               bench.stream);
    MEASURE_AS(host.name + " from managed", cuMemcpyDtoHAsync, host.bytes, managed, bytes,
               bench.stream);
    CUDA_MEMCPY2D up = rows(host, memory[0], bytes), down = rows(memory[0], host, bytes);
    up.srcMemoryType = down.dstMemoryType = CU_MEMORYTYPE_HOST;
    up.dstMemoryType = down.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    up.srcHost = down.dstHost = host.bytes;
    MEASURE_AS("from host " + host.name, cuMemcpy2DAsync, &up, bench.stream);
    MEASURE_AS("to host " + host.name, cuMemcpy2DAsync, &down, bench.stream);
  }
  for (const Memory& end : {memory[0], memory[1], memory[3]}) {
    MEASURE_AS("to " + end.name, cuMemcpyDtoD, end.at(), other, bytes);
    MEASURE_AS("from " + end.name, cuMemcpyDtoD, other, end.at(), bytes);
    MEASURE_AS(end.name, cuMemcpyDtoDAsync, end.at(), other, bytes, bench.stream);
  }
  MEASURE_AS("managed", cuMemcpyDtoA, array, 0, memory[3].at(), bytes);
  MEASURE_AS("managed", cuMemcpyAtoD, memory[3].at(), array, 0, bytes);
  MEASURE_AS("managed", cuMemcpyPeer, memory[3].at(), context, other, context, bytes);
  MEASURE(cuMemcpyDtoA, array, 0, device, bytes);
  MEASURE(cuMemcpyAtoD, device, array, 0, bytes);
  MEASURE(cuMemcpyAtoA, second, 0, array, 0, bytes);
  MEASURE(cuMemcpyPeer, device, context, other, context, bytes);
  MEASURE(cuMemcpyPeerAsync, device, context, other, context, bytes, bench.stream);
  CUDA_MEMCPY3D_PEER peer = {};
  peer.srcMemoryType = peer.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  peer.srcContext = peer.dstContext = context;
  peer.srcDevice = device;
  peer.dstDevice = other;
  peer.srcPitch = peer.dstPitch = peer.WidthInBytes = kKiB;
  peer.srcHeight = peer.dstHeight = peer.Height = peer.Depth = 2;
  MEASURE(cuMemcpy3DPeer, &peer);
  MEASURE(cuMemcpy3DPeerAsync, &peer, bench.stream);
}

void memsets() {
  Bench bench;
  std::vector<Memory> memory = each_memory();
  CHECK(cudaHostRegister(memory[2].bytes, kLarge, cudaHostRegisterDefault));
  memory[2].name = "registered";
  memory.push_back({"synchronous", device_bytes(kLarge)});
  const int on = 1;
  CHECK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory[4].at()));
  for (const Memory& to : memory) {
    const CUdeviceptr at = to.at() / kKiB * kKiB + kKiB;
    MEASURE_AS(to.name, cuMemsetD8, at, 1, kKiB);
    MEASURE_AS(to.name, cuMemsetD16, at, 1, kKiB);
    MEASURE_AS(to.name, cuMemsetD32, at, 1, kKiB);
    MEASURE_AS(to.name, cuMemsetD2D8, at, kKiB, 1, 64, 4);
    MEASURE_AS(to.name, cuMemsetD2D16, at, kKiB, 1, 64, 4);
    MEASURE_AS(to.name, cuMemsetD2D32, at, kKiB, 1, 64, 4);
    MEASURE_AS(to.name, cuMemsetD8Async, at, 1, kKiB, bench.stream);
    MEASURE_AS(to.name, cuMemsetD16Async, at, 1, kKiB, bench.stream);
    MEASURE_AS(to.name, cuMemsetD32Async, at, 1, kKiB, bench.stream);
    MEASURE_AS(to.name, cuMemsetD2D8Async, at, kKiB, 1, 64, 4, bench.stream);
    MEASURE_AS(to.name, cuMemsetD2D16Async, at, kKiB, 1, 64, 4, bench.stream);
    MEASURE_AS(to.name, cuMemsetD2D32Async, at, kKiB, 1, 64, 4, bench.stream);
  }
  MEASURE_AS("to synchronous", cuMemcpyDtoD, memory[4].at(), memory[0].at(), kKiB);
  MEASURE_AS("from synchronous", cuMemcpyDtoD, memory[0].at(), memory[4].at(), kKiB);
  MEASURE_AS("synchronous", cuMemcpyDtoDAsync, memory[4].at(), memory[0].at(), kKiB, bench.stream);
  CHECK(cuCtxSetFlags(CU_CTX_SYNC_MEMOPS));
  MEASURE_AS("in a synchronous context", cuMemsetD8, memory[0].at(), 1, kKiB);
  MEASURE_AS("in a synchronous context", cuMemcpyDtoD, memory[0].at(), memory[0].at() + kMiB, kKiB);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(linear_copies), SCENARIO(shaped_copies), SCENARIO(batched_copies),
                       SCENARIO(upload_sizes), SCENARIO(typed_copies), SCENARIO(memsets)});
}
