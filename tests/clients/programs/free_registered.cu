// Registered memory is released while a kernel still writes to it. A GPU has the pages pinned, so the program goes on.
#include <sys/mman.h>
#include <unistd.h>
#include <cstdio>
__global__ void write_until(volatile int* p, volatile int* stop) {
  do p[0] = 1; while (!*stop);
}
int main() {
  int *stop, *mapped;
  cudaMallocHost(&stop, 4);
  *stop = 0;
  auto* host = (volatile int*)mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  cudaHostRegister((void*)host, 1 << 20, cudaHostRegisterMapped);
  cudaHostGetDevicePointer(&mapped, (void*)host, 0);
  write_until<<<1, 1>>>(mapped, stop);
  while (!host[0]) cudaStreamQuery(0);
  munmap((void*)host, 1 << 20);
  usleep(200000);
  *(volatile int*)stop = 1;
  printf("%d\n", cudaDeviceSynchronize());
}
