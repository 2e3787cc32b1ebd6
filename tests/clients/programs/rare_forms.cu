// A reciprocal with `.ftz` that rounds down, and one that rounds up.
#include <cstdio>
__global__ void forms(double* out, double x) {
  asm("rcp.rm.ftz.f64 %0, %1;" : "=d"(out[0]) : "d"(x));
  asm("rcp.rp.ftz.f64 %0, %1;" : "=d"(out[1]) : "d"(x));
}
int main() {
  double *device, host[2] = {};
  cudaMalloc(&device, sizeof host);
  forms<<<1, 1>>>(device, 3.0);
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  printf("%a %a\n", host[0], host[1]);
}
