// The other half of linked_main.cu.
__device__ int offset;
__managed__ int calls;

__device__ int cube(int v) {
  atomicAdd(&calls, 1);
  return v * v * v;
}

__global__ void negate(int* out) { *out = -*out; }
