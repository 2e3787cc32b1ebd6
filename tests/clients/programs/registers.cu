// A kernel with many live values fits 128 threads in a block, and not 1,024.
#include <cstdio>
__global__ void mix(float* p, int rounds) {
  float v[120];
#pragma unroll
  for (int i = 0; i < 120; i++) v[i] = p[i] * threadIdx.x;
  for (int r = 0; r < rounds; r++)
#pragma unroll
    for (int i = 0; i < 120; i++) v[i] = v[i] * v[(i + 7) % 120] + 1;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 120; i++) sum += v[i];
  p[1024 + threadIdx.x] = sum;
}
int main() {
  float* p;
  cudaMalloc(&p, 8192);
  cudaMemset(p, 0, 8192);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, mix);
  printf("%s\n", attributes.maxThreadsPerBlock < 1024 ? "limited" : "unlimited");
  for (int threads : {128, 1024}) {
    mix<<<1, threads>>>(p, 2);
    printf("%d\n", cudaGetLastError());
  }
}
