// Kernels that wait for the one before them in each way, and one that does not.
extern "C" {

__device__ __noinline__ void wait_for_input() { cudaGridDependencySynchronize(); }

__global__ void never_waits(int* data) { data[threadIdx.x] += 1; }

__global__ void only_triggers(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  data[threadIdx.x] += 1;
}

__global__ void waits_first(int* data) {
  cudaGridDependencySynchronize();
  data[threadIdx.x] += 1;
}

__global__ void waits_in_callee(int* data) {
  wait_for_input();
  data[threadIdx.x] += 1;
}

__global__ void reads_then_waits(volatile int* data, const int* table) {
  data[1024] = table[threadIdx.x];
  cudaGridDependencySynchronize();
  data[threadIdx.x] += 1;
}
}
