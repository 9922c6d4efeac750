// Built twice, so that `work` has one name and two bodies with the same needs.
extern "C" {
__global__ void work(int* value) { *value = VALUE; }
__global__ void unchanged(int* value) { *value = 7; }
__global__ void uses_barriers() { asm volatile("bar.sync 15, 32;"); }
}
