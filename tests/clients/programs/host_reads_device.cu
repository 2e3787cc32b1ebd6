// The host dereferences a device pointer.
#include <cstdio>
int main() {
  int* device;
  cudaMalloc(&device, 4);
  cudaMemset(device, 0, 4);
  cudaDeviceSynchronize();
  printf("%d\n", *(volatile int*)device);
}
