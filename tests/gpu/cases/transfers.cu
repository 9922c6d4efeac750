// Every way to copy, to set memory and to wait, each in a range that says what it is. Every copy
// and memset is of 4,096 bytes. Also built for the per-thread default stream.
#include <cuda.h>

#include "graph.cuh"

constexpr size_t kBytes = 4096;
constexpr size_t kSide2d = 64;
constexpr size_t kSide3d = 16;

// Runs one CUDA call in a range of its own, and waits for it outside the range.
#define ALONE(name, ...)            \
  do {                              \
    {                               \
      Range range(name);            \
      CHECK(__VA_ARGS__);           \
    }                               \
    CHECK(cudaDeviceSynchronize()); \
  } while (false)

struct Buffer {
  std::string memory;
  char* bytes;

  bool on_device() const { return memory == "device"; }
  CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(bytes); }
};

std::vector<Buffer> one_of_each_memory() {
  char* pinned;
  CHECK(cudaMallocHost(&pinned, kBytes));
  return {{"device", device_bytes(kBytes)}, {"pinned", pinned}, {"pageable", new char[kBytes]()}};
}

cudaMemcpyKind kind_of(const Buffer& from, const Buffer& to) {
  if (from.on_device()) return to.on_device() ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
  return to.on_device() ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

cudaPitchedPtr cube(const Buffer& buffer) { return {buffer.bytes, kSide3d, kSide3d, kSide3d}; }

// The ranges are named "SHAPE sync|async FROM TO".
void copy_in_each_shape(const Buffer& from, const Buffer& to, cudaStream_t stream) {
  const std::string ends = " " + from.memory + " " + to.memory;
  const cudaMemcpyKind kind = kind_of(from, to);
  ALONE("default sync" + ends, cudaMemcpy(to.bytes, from.bytes, kBytes, cudaMemcpyDefault));
  ALONE("default async" + ends,
        cudaMemcpyAsync(to.bytes, from.bytes, kBytes, cudaMemcpyDefault, stream));
  ALONE("driver sync" + ends, cuMemcpy(to.address(), from.address(), kBytes));
  ALONE("driver async" + ends, cuMemcpyAsync(to.address(), from.address(), kBytes, stream));
  ALONE("1d sync" + ends, cudaMemcpy(to.bytes, from.bytes, kBytes, kind));
  ALONE("1d async" + ends, cudaMemcpyAsync(to.bytes, from.bytes, kBytes, kind, stream));
  ALONE("2d sync" + ends,
        cudaMemcpy2D(to.bytes, kSide2d, from.bytes, kSide2d, kSide2d, kSide2d, kind));
  ALONE("2d async" + ends,
        cudaMemcpy2DAsync(to.bytes, kSide2d, from.bytes, kSide2d, kSide2d, kSide2d, kind, stream));
  ALONE("2d-default async" + ends, cudaMemcpy2DAsync(to.bytes, kSide2d, from.bytes, kSide2d,
                                                     kSide2d, kSide2d, cudaMemcpyDefault, stream));
  cudaMemcpy3DParms params = {};
  params.srcPtr = cube(from);
  params.dstPtr = cube(to);
  params.extent = {kSide3d, kSide3d, kSide3d};
  params.kind = kind;
  ALONE("3d sync" + ends, cudaMemcpy3D(&params));
  ALONE("3d async" + ends, cudaMemcpy3DAsync(&params, stream));
}

void copies() {
  cudaStream_t stream = new_stream();
  const std::vector<Buffer> targets = one_of_each_memory();
  for (const Buffer& from : one_of_each_memory()) {
    for (const Buffer& to : targets) copy_in_each_shape(from, to, stream);
  }
}

// Two halves in one batch.
void copy_as_batches(const Buffer& from, const Buffer& to, cudaStream_t stream) {
  const std::string ends = " " + from.memory + " " + to.memory;
  constexpr size_t half = kBytes / 2;
  void* const targets[] = {to.bytes, to.bytes + half};
  const void* const sources[] = {from.bytes, from.bytes + half};
  const size_t sizes[] = {half, half};
  cudaMemcpyAttributes attributes = {};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  size_t first = 0;
  ALONE("batch async" + ends,
        cudaMemcpyBatchAsync(targets, sources, sizes, 2, &attributes, &first, 1, stream));

  cudaMemcpy3DBatchOp operations[2] = {};
  for (int i = 0; i < 2; ++i) {
    operations[i].src.type = operations[i].dst.type = cudaMemcpyOperandTypePointer;
    operations[i].src.op.ptr.ptr = from.bytes + i * half;
    operations[i].dst.op.ptr.ptr = to.bytes + i * half;
    operations[i].extent = {kSide3d, kSide3d, kSide3d / 2};
    operations[i].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  }
  ALONE("3d-batch async" + ends, cudaMemcpy3DBatchAsync(2, operations, 0, stream));
}

void batches() {
  cudaStream_t stream = new_stream();
  const std::vector<Buffer> targets = one_of_each_memory();
  for (const Buffer& from : one_of_each_memory()) {
    for (const Buffer& to : targets) {
      if (from.on_device() || to.on_device()) copy_as_batches(from, to, stream);
    }
  }
}

// With one GPU, both ends are on the same device.
void peers() {
  cudaStream_t stream = new_stream();
  const Buffer from{"device", device_bytes(kBytes)}, to{"device", device_bytes(kBytes)};
  ALONE("1d sync", cudaMemcpyPeer(to.bytes, 0, from.bytes, 0, kBytes));
  ALONE("1d async", cudaMemcpyPeerAsync(to.bytes, 0, from.bytes, 0, kBytes, stream));
  cudaMemcpy3DPeerParms params = {};
  params.srcPtr = cube(from);
  params.dstPtr = cube(to);
  params.extent = {kSide3d, kSide3d, kSide3d};
  ALONE("3d sync", cudaMemcpy3DPeer(&params));
  ALONE("3d async", cudaMemcpy3DPeerAsync(&params, stream));
}

void arrays() {
  cudaStream_t stream = new_stream();
  const std::vector<Buffer> buffers = one_of_each_memory();
  const Buffer &device = buffers[0], &pinned = buffers[1];
  const CUDA_ARRAY_DESCRIPTOR shape = {kBytes, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUarray array, other;
  CHECK(cuArrayCreate(&array, &shape));
  CHECK(cuArrayCreate(&other, &shape));
  ALONE("to-array sync pinned device", cuMemcpyHtoA(array, 0, pinned.bytes, kBytes));
  ALONE("to-array async pinned device", cuMemcpyHtoAAsync(array, 0, pinned.bytes, kBytes, stream));
  ALONE("from-array sync device pinned", cuMemcpyAtoH(pinned.bytes, array, 0, kBytes));
  ALONE("from-array async device pinned",
        cuMemcpyAtoHAsync(pinned.bytes, array, 0, kBytes, stream));
  ALONE("to-array sync device device", cuMemcpyDtoA(array, 0, device.address(), kBytes));
  ALONE("from-array sync device device", cuMemcpyAtoD(device.address(), array, 0, kBytes));
  ALONE("between-arrays sync device device", cuMemcpyAtoA(other, 0, array, 0, kBytes));
}

void memsets() {
  cudaStream_t stream = new_stream();
  const Buffer buffer{"device", device_bytes(4 * kBytes)};
  const CUdeviceptr at = buffer.address();
  constexpr size_t pitch = 512, rows = 16, row = kBytes / rows;
  ALONE("runtime sync", cudaMemset(buffer.bytes, 1, kBytes));
  ALONE("runtime async", cudaMemsetAsync(buffer.bytes, 1, kBytes, stream));
  ALONE("runtime 2d", cudaMemset2DAsync(buffer.bytes, pitch, 1, row, rows, stream));
  ALONE("runtime 3d", cudaMemset3DAsync(cube(buffer), 1, {kSide3d, kSide3d, kSide3d}, stream));
  ALONE("8 sync", cuMemsetD8(at, 1, kBytes));
  ALONE("16 sync", cuMemsetD16(at, 1, kBytes / 2));
  ALONE("32 sync", cuMemsetD32(at, 1, kBytes / 4));
  ALONE("8 async", cuMemsetD8Async(at, 1, kBytes, stream));
  ALONE("16 async", cuMemsetD16Async(at, 1, kBytes / 2, stream));
  ALONE("32 async", cuMemsetD32Async(at, 1, kBytes / 4, stream));
  ALONE("2d 8 sync", cuMemsetD2D8(at, pitch, 1, row, rows));
  ALONE("2d 16 sync", cuMemsetD2D16(at, pitch, 1, row / 2, rows));
  ALONE("2d 32 sync", cuMemsetD2D32(at, pitch, 1, row / 4, rows));
  ALONE("2d 8 async", cuMemsetD2D8Async(at, pitch, 1, row, rows, stream));
  ALONE("2d 16 async", cuMemsetD2D16Async(at, pitch, 1, row / 2, rows, stream));
  ALONE("2d 32 async", cuMemsetD2D32Async(at, pitch, 1, row / 4, rows, stream));
}

// Each range holds a kernel, and then something that does or does not wait for it.
void waits() {
  cudaStream_t stream = new_stream(), other = new_stream();
  const std::vector<Buffer> buffers = one_of_each_memory();
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  const auto after_kernel = [&](const char* name, const std::function<void()>& then) {
    Range range(name);
    launch(stream, kAlpha);
    CHECK(cudaEventRecord(event, stream));
    then();
  };
  const auto read_back = [&](const Buffer& to) {
    CHECK(cudaMemcpyAsync(to.bytes, buffers[0].bytes, kBytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
  };
  after_kernel("stream", [&] { CHECK(cudaStreamSynchronize(stream)); });
  after_kernel("event", [&] { CHECK(cudaEventSynchronize(event)); });
  after_kernel("device", [] { CHECK(cudaDeviceSynchronize()); });
  after_kernel("context", [] { CHECK(cuCtxSynchronize()); });
  after_kernel("pinned read-back", [&] { read_back(buffers[1]); });
  after_kernel("pageable read-back", [&] { read_back(buffers[2]); });
  after_kernel("free", [&] { CHECK(cudaFree(buffers[0].bytes)); });
  after_kernel("free pinned", [&] { CHECK(cudaFreeHost(buffers[1].bytes)); });
  after_kernel("free nothing", [] { CHECK(cudaFree(nullptr)); });
  after_kernel("wait on the GPU", [&] { CHECK(cudaStreamWaitEvent(other, event)); });
  after_kernel("query", [&] { cuStreamQuery(stream); });
  after_kernel("free in stream order", [&] {
    void* scratch;
    CHECK(cudaMallocAsync(&scratch, kBytes, stream));
    CHECK(cudaFreeAsync(scratch, stream));
  });
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(copies), SCENARIO(batches), SCENARIO(peers), SCENARIO(arrays),
                       SCENARIO(memsets), SCENARIO(waits)});
}
