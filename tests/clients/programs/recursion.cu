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

// ptxas keeps more in these frames than their PTX shows to be needed.
__device__ __noinline__ unsigned fork_once(volatile int* out, int depth, int last) {
  *out = depth;
  return depth >= last ? 1 : fork_once(out, depth + 1, last) * 3 ^ fork_once(out, last, last) + depth;
}

__device__ __noinline__ double pong(volatile int* out, int depth, int last);
__device__ __noinline__ double ping(volatile int* out, int depth, int last) {
  double seen = *out;
  return depth == last ? 1 : seen / pong(out, depth + 1, last) + depth;
}
__device__ __noinline__ double pong(volatile int* out, int depth, int last) {
  volatile char own[20];
  own[depth % 20] = *out;
  return depth == last ? 2 : sqrt(ping(out, depth + 1, last)) + own[last % 20];
}

__global__ void forked(int* out, int last) { out[1] = fork_once(out, 1, last); }
__global__ void mutual(int* out, int last) { out[1] = ping(out, 1, last); }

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
  auto is = [=](const char* name) { return !strcmp(argv[1], name); };
  (is("with_variables") ? with_variables : is("forked") ? forked : is("mutual") ? mutual : plain)<<<1, 1>>>(out, atoi(argv[2]));
  printf("%zu %d\n", limit, cudaDeviceSynchronize());
}
