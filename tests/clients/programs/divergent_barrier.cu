// The two halves of a warp wait at different barriers. With the argument 0 they do not.
__global__ void swap(float* p, bool bug) {
  __shared__ float tile[32];
  int t = threadIdx.x;
  if (bug && t < 16) {
    tile[t] = sqrtf(p[t]);
    __syncthreads();  // here
    p[32 + t] = tile[t + 16] * 2;
  } else {
    tile[t] = p[t];
    __syncthreads();  // and here
    p[64 + t] = expf(tile[31 - t]);
  }
}
int main(int, char** argv) {
  float* p;
  cudaMalloc(&p, 96 * 4);
  cudaMemset(p, 0, 96 * 4);
  swap<<<1, 32>>>(p, argv[1][0] == '1');
  cudaDeviceSynchronize();
}
