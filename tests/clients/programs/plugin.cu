// A shared library with a kernel, for plugin_host.c. It also serves as the smallest CUDA program.
#include <cstdio>

__device__ int total = 40;
__global__ void add(int v) { total += v; }

extern "C" int add_on_device(int v) {
  add<<<1, 1>>>(v);
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaMemcpyFromSymbol(&v, total, sizeof v);
  if (error != cudaSuccess) puts(cudaGetErrorName(error));
  return error == cudaSuccess ? v : -1;
}

int main() { return add_on_device(2) != 42; }
