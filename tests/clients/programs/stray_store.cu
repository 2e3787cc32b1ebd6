// A kernel stores to a large allocation that has been freed.
#include <cstdio>
__global__ void store(int* p) { p[1 << 22] = 1; }
int main() {
  int *kept, *freed, *later;
  cudaMalloc(&kept, 64 << 20);
  cudaMalloc(&freed, 64 << 20);
  cudaMalloc(&later, 64 << 20);
  cudaFree(freed);
  store<<<1, 1>>>(freed);
  printf("%d\n", cudaDeviceSynchronize());
}
