// The kernel that the Java program launches. Its parameters have padding between them.
extern "C" __global__ void ramp(int* out, short step, long long start) {
  int block = blockIdx.y * gridDim.x + blockIdx.x;
  int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out[i] = start + i * step;
}
