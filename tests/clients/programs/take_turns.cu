// Lanes take turns by ballot. Its masks once kept LLVM 19 from ever finishing, with AVX-512.
#include <cstdio>
__global__ void settle(const int *in, int *out) {
  int lane = threadIdx.x, answer = 0;
  bool waiting = true;
  while (unsigned line = __ballot_sync(~0u, waiting)) {
    int turn = __ffs(line) - 1;
    bool last = __shfl_sync(~0u, in[lane + turn], 31);
    bool hit = __shfl_sync(~0u, in[lane], turn);
    if (hit && lane == turn) { answer = lane + turn; waiting = false; }
    if (last && !hit && lane == turn) { answer = 0; waiting = false; }
  }
  out[lane] = answer;
}
int main() {
  int *in, *out; cudaMallocManaged(&in, 256); cudaMallocManaged(&out, 128);
  for (int i = 0; i < 64; i++) in[i] = 1;
  settle<<<1, 32>>>(in, out);
  cudaDeviceSynchronize();
  printf("%d\n", out[5]);
}
