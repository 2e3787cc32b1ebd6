// Recursion to a depth, with the default stack. The arguments are a case and the depth.
#include <cstdio>
#include <cstdlib>
#include <cstring>

__device__ __noinline__ unsigned descend(volatile int* out, int depth, int last) {
  *out = depth;
  return depth == last ? 1 : descend(out, depth + 1, last) * 3 ^ depth;
}

__global__ void plain(int* out, int last) { out[1] = descend(out, 1, last); }

__global__ void with_variables(int* out, int last) {
  volatile unsigned own[128];
  own[last & 127] = 1;
  out[1] = descend(out, 1, last) + own[3];
}

__global__ void large(int* out, int at) {
  volatile unsigned own[1000];
  own[at % 1000] = 1;
  out[1] = own[3];
}

int main(int, char** argv) {
  int* out;
  size_t limit;
  cudaMalloc(&out, 8);
  if (!strcmp(argv[1], "after_large")) large<<<1, 1>>>(out, 3);
  if (!strcmp(argv[1], "raised")) cudaDeviceSetLimit(cudaLimitStackSize, 4096);
  cudaDeviceGetLimit(&limit, cudaLimitStackSize);
  (strcmp(argv[1], "with_variables") ? plain : with_variables)<<<1, 1>>>(out, atoi(argv[2]));
  printf("%zu %d\n", limit, cudaDeviceSynchronize());
}
