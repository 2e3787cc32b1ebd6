// A library or a program, which asks its runtime what differs between versions, and has a launch in a constructor.
#include <cstdio>

__device__ int total;
__global__ void add(int v) { total += v; }

static struct Early {
  Early() { add<<<1, 1>>>(40); }
} early;

extern "C" int add_on_device(int v) {
  int version = 0;
  cudaDeviceProp device{};
  add<<<1, 1>>>(v);
  cudaError_t error = cudaMemcpyFromSymbol(&v, total, sizeof v);
  if (error != cudaSuccess) return puts(cudaGetErrorName(error)), -1;
  cudaRuntimeGetVersion(&version), cudaGetDeviceProperties(&device, 0);
  printf("CUDA %d, %d threads: ", version / 1000, device.maxThreadsPerMultiProcessor);
  return v;
}

int main() { printf("%d\n", add_on_device(2)); }
