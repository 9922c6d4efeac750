// Kernels that launch a kernel from the device, and the kernel that they launch.
extern "C" __global__ void innocent(int* value) { *value = 1; }

__device__ __noinline__ void relay(int* value) { innocent<<<1, 1>>>(value); }
__device__ void (*pointer)(int*) = relay;

extern "C" {
__global__ void launches_kernel(int* value) { innocent<<<1, 1>>>(value); }
__global__ void launches_through_function(int* value) { relay(value); }
__global__ void launches_through_pointer(int* value) { pointer(value); }
}
