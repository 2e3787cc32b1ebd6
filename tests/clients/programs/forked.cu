// What each API answers in a child that was forked after start-up, and that the parent carries on.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>

#define ASK(...) printf("%s\t%d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

__global__ void put(int* p, int v) { *p = v; }

template <class F> static void in_child(const char* name, F body) {
  printf("-- %s\n", name);
  fflush(stdout);
  if (fork() == 0) {
    alarm(20);
    body();
    exit(0);
  }
  int status;
  wait(&status);
  printf("status\t%d\n", status);
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  int n = 0, *device, *pinned, *other;
  const char* name;
  CUcontext context;
  CUdeviceptr address;
  in_child("before start-up", [&] { ASK(cudaMalloc(&other, 4)); });
  cuDriverGetVersion(&n);
  in_child("after asking for the version", [&] { ASK(cudaMalloc(&other, 4)); });
  cuInit(0);
  in_child("after cuInit", [&] {
    ASK(cuInit(0));
    ASK(cuDeviceGetCount(&n));
    ASK(cudaGetDeviceCount(&n));
    ASK(cudaMalloc(&other, 4));
  });
  cudaMalloc(&device, 4);
  cudaMallocHost(&pinned, 4);
  *pinned = 5;
  put<<<1, 1>>>(device, 7);
  in_child("the driver", [&] {
    ASK(cuInit(0));
    ASK(cuDriverGetVersion(&n));
    ASK(cuGetErrorName(CUDA_ERROR_NOT_INITIALIZED, &name));
    ASK(cuDeviceGetCount(&n));
    ASK(cuCtxGetCurrent(&context));
    ASK(cuDevicePrimaryCtxRetain(&context, 0));
    ASK(cuMemAlloc(&address, 4));
    ASK(cuMemcpyDtoH(&n, (CUdeviceptr)device, 4));
    ASK(cuMemFree((CUdeviceptr)device));
    ASK(cuCtxSynchronize());
  });
  in_child("the runtime", [&] {
    ASK(cudaGetLastError());
    ASK(cudaRuntimeGetVersion(&n));
    ASK(cudaDriverGetVersion(&n));
    ASK(cudaGetDeviceCount(&n));
    ASK(cudaGetDevice(&n));
    ASK(cudaSetDevice(0));
    ASK(cudaMalloc(&other, 4));
    ASK(cudaMemcpy(&n, device, 4, cudaMemcpyDeviceToHost));
    ASK(cudaGetLastError());
    put<<<1, 1>>>(device, 8);
    ASK(cudaGetLastError());
    ASK(cudaFree(device));
    ASK(cudaDeviceSynchronize());
    ASK(cudaDeviceReset());
    ASK(cudaMalloc(&other, 4));
  });
  in_child("pinned memory", [&] { ASK(*pinned); });
  ASK(cudaMemcpy(&n, device, 4, cudaMemcpyDeviceToHost));
  ASK(n);
}
