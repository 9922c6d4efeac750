// Launches that vary threads, registers, shared memory and carveout. Each has a range of its own,
// and prints the blocks per SM that the runtime works out for it.
#include "case.cuh"

// Keeps about `Values` registers live. It is only ever launched with nothing to do.
template <int Values, int StaticBytes>
__global__ void hungry(volatile float* data) {
  if (!data) return;
  float values[Values];
#pragma unroll
  for (int i = 0; i < Values; ++i) values[i] = data[i];
  if constexpr (StaticBytes > 0) {
    __shared__ volatile char tile[StaticBytes];
    tile[threadIdx.x] = 1;
    __syncthreads();
    values[0] += tile[blockIdx.x];
  }
#pragma unroll
  for (int i = 0; i < Values; ++i) data[i] = values[Values - 1 - i];
}

using Entry = void (*)(volatile float*);

void launch_and_print(Entry kernel, int threads, int dynamic, int carveout) {
  static int launches = 0;
  cudaFuncAttributes attributes;
  CHECK(cudaFuncGetAttributes(&attributes, kernel));
  if (threads > attributes.maxThreadsPerBlock) return;
  CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, dynamic));
  CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, carveout));
  int blocks;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, dynamic));

  const std::string name = "launch " + std::to_string(launches++);
  Range range(name);
  kernel<<<1, threads, dynamic>>>(nullptr);
  CHECK(cudaGetLastError());
  std::printf(
      "{\"call\": \"%s\", \"threads\": %d, \"registers\": %d, \"shared_static\": %zu, "
      "\"shared_dynamic\": %d, \"carveout\": %d, \"blocks_per_sm\": %d}\n",
      name.c_str(), threads, attributes.numRegs, attributes.sharedSizeBytes, dynamic, carveout,
      blocks);
}

void sweep() {
  for (Entry kernel :
       {hungry<1, 0>, hungry<28, 0>, hungry<50, 3000>, hungry<90, 0>, hungry<150, 10240>}) {
    for (int threads : {32, 100, 256, 320, 640, 1024}) {
      for (int dynamic : {0, 1000, 15360, 50000, 80000}) {
        for (int carveout : {-1, 0, 30, 100}) launch_and_print(kernel, threads, dynamic, carveout);
      }
    }
  }
  CHECK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) { return run_scenario(argc, argv, {SCENARIO(sweep)}); }
