// What a program does after a kernel that may not load. None of it checks the launch, which never fails on its GPU.
#include "cases.h"

__global__ void put(int* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}

// As CUB does before it chooses its kernels: it clears the error and returns it, and callers drop that.
static int ptx_version() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, put);
  cudaGetLastError();
  return attributes.ptxVersion;
}

static int fetch(int* device) {
  int host = 0, error = cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost);
  printf("error %d, value %d\n", error, host);
  return error;
}

CASE(launches) {
  int* out = zeros<int>(1);
  put<<<1, 1>>>(out);
  fetch(out);
  printf("version %d, wait %d\n", ptx_version(), cudaDeviceSynchronize());
}

CASE(asks_first) {
  int* out = zeros<int>(1);
  if (ptx_version()) put<<<1, 1>>>(out);
  puts(cudaGetErrorName((cudaError_t)fetch(out)));
  fetch(out);
}

CASE(only_asks) { printf("version %d\n", ptx_version()); }
