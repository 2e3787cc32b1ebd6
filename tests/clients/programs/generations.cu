// What differs between generations of GPU. Built with nvcc's default target, which every one of them runs.
#include "cases.h"

__global__ void blur(float*, int) {}

CASE(large_shared_memory) {
  cudaFuncSetAttribute(blur, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000);
  cudaGetLastError();
  blur<<<1, 1, 100000>>>(nullptr, 0);
  puts(cudaGetErrorName(cudaGetLastError()));
}

CASE(list_devices) {
  int count = 0;
  cudaGetDeviceCount(&count);
  for (int device = 0; device < count; device++) {
    cudaDeviceProp p;
    OK(cudaGetDeviceProperties(&p, device));
    printf("sm_%d%d with %zu bytes of shared memory\n", p.major, p.minor, p.sharedMemPerBlockOptin);
  }
}
