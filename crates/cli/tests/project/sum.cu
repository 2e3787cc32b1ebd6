// Adds up squares with a device function from another file, and prints the target that the kernel was compiled for.
#include <cstdio>

__device__ int square(int x);
__managed__ int total, target;

__global__ void add_squares() {
  atomicAdd(&total, square(threadIdx.x));
#ifdef __CUDA_ARCH__
  if (threadIdx.x == 0) target = __CUDA_ARCH__;
#endif
}

int main() {
  add_squares<<<1, 10>>>();
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 1;
  printf("sum %d for %d\n", total, target);
  return total != 285;
}
