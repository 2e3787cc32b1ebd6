// A build for two architectures, with a body that only the Hopper one has.
#include <cstdio>
__global__ void answer(int* out) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  *out = 42;
#endif
}
int main() {
  int *device, host = -1;
  cudaMalloc(&device, 4);
  cudaMemset(device, 0, 4);
  answer<<<1, 1>>>(device);
  cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost);
  printf("%d\n", host);
}
