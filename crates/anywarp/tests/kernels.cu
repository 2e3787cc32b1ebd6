// The kernels that the tests of the Rust API and of the command line launch.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
namespace cg = cooperative_groups;

__device__ unsigned position() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void saxpy(float a, const float* x, float* y, unsigned n) {
  if (position() < n) y[position()] += a * x[position()];
}

extern "C" __global__ void plain(float a, const float* x, float* y, unsigned n) {
  if (position() < n) y[position()] = a * x[position()];
}

namespace maths {
template <class T> __global__ void scale(T* values, T by) { values[position()] *= by; }
template __global__ void scale<float>(float*, float);
template __global__ void scale<int>(int*, int);
}

// Its result shows the order in which launches ran. `rounds` makes it slow.
__global__ void mix(const unsigned* from, unsigned* to, unsigned salt, unsigned rounds) {
  unsigned value = to[position()] * 31 + from[position()] + salt;
  for (unsigned round = 0; round < rounds; round++) value = (value ^ value >> 7) * 1664525 + 1;
  to[position()] = value;
}

struct __align__(16) Settings {
  double gain;
  int offset;
  short low, high;
};

__global__ void apply(bool negate, Settings s, __half bias, double* out) {
  *out = (negate ? -1 : 1) * (s.gain * s.offset + s.low * s.high) + __half2float(bias);
}

struct __align__(64) Wide {
  int values[16];
};

__global__ void last_of(char skip, const __grid_constant__ Wide wide, int* out) { *out = wide.values[15 - skip]; }

__global__ void is_null(const int* pointer, int* out) { *out = pointer == nullptr; }

__global__ void __launch_bounds__(128) bounded(int* out) { out[position()] = blockDim.x; }

// Reverses `words` numbers through dynamic shared memory, beside 16 KiB that is static.
__global__ void reverse(unsigned* values, unsigned words) {
  extern __shared__ unsigned staged[];
  __shared__ volatile unsigned fixed[4096];
  fixed[threadIdx.x] = words - 1;
  for (unsigned i = threadIdx.x; i < words; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (unsigned i = threadIdx.x; i < words; i += blockDim.x) values[i] = staged[fixed[threadIdx.x] - i];
}

__global__ void count_blocks(unsigned* arrived, unsigned* seen) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  cg::this_grid().sync();
  if (threadIdx.x == 0) seen[blockIdx.x] = *(volatile unsigned*)arrived;
}

__global__ void cluster_ranks(unsigned* out) {
  out[blockIdx.x] = cg::this_cluster().num_blocks() * 100 + cg::this_cluster().block_rank();
}

__global__ void early_bump(int* value) {
  cudaTriggerProgrammaticLaunchCompletion();
  cudaGridDependencySynchronize();
  *value += 1;
}

namespace state {
__device__ unsigned tickets;
}
__constant__ float weights[3] = {1, 2, 3};

__global__ void take_ticket(unsigned* out) { *out = state::tickets++; }
__global__ void weigh(float* out) { out[threadIdx.x] = 10 * weights[threadIdx.x]; }

__global__ void poke(int* values, long long at) { values[at] = 1; }
