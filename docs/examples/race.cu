// Reverses 64 numbers, and forgets a barrier.
__global__ void reverse(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

int main() {
  int* out;
  cudaMalloc(&out, 64 * sizeof *out);
  reverse<<<1, 64>>>(out);
  return cudaDeviceSynchronize();
}
