// What is left of a * a + c, in floats and in halves. It is zero where the product is rounded first.
#include <cuda_fp16.h>

#include <cstdio>

__global__ void residue(float* out, float a, float c, __half half_a, __half half_c) {
  out[0] = a * a + c;
  out[1] = half_a * half_a + half_c;
}

int main() {
  float *device, host[2] = {-1, -1};
  cudaMalloc(&device, sizeof host);
  residue<<<1, 1>>>(device, 1 + 0x1p-12f, -(1 + 0x1p-11f), __half(1 + 0x1p-6f), __half(-(1 + 0x1p-5f)));
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  printf("%a %a\n", host[0], host[1]);
}
