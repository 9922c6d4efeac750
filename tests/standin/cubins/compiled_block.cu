// A kernel with a compiled block, whose launches give their grid in clusters.
extern "C" __block_size__((256, 1, 1), (2, 1, 1)) __global__ void fixed(int* out) { *out = 1; }
