// Host code alone. The layout of the properties differs between CUDA 12 and 13.
#include <cuda_runtime.h>

#include <cstdio>

int main() {
  cudaDeviceProp device;
  int version;
  if (cudaGetDeviceProperties(&device, 0) || cudaRuntimeGetVersion(&version)) return 1;
  printf("sm_%d%d with runtime %d\n", device.major, device.minor, version / 1000);
  return version / 1000 != CUDART_VERSION / 1000;
}
