// Kernels that change a graph's nodes from the device. Only the last changes no count or shape.
extern "C" {
__global__ void disables(cudaGraphDeviceNode_t node) { cudaGraphKernelNodeSetEnabled(node, false); }
__global__ void resizes(cudaGraphDeviceNode_t node) { cudaGraphKernelNodeSetGridDim(node, 2); }
__global__ void applies(cudaGraphKernelNodeUpdate* list) {
  cudaGraphKernelNodeUpdatesApply(list, 1);
}
__global__ void sets_argument(cudaGraphDeviceNode_t node) {
  cudaGraphKernelNodeSetParam(node, 0, 1);
}
}
