// saxpy.ptx comes from: nvcc -arch=compute_75 -ptx saxpy.cu
__global__ void saxpy(float a, const float* x, float* y, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
