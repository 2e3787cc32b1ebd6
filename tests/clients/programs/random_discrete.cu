// A kernel draws from distributions that cuRAND's host API has made, with the code in NVIDIA's headers.
#include <curand_kernel.h>

#include <cstdio>

__global__ void draw(curandDiscreteDistribution_t distribution, unsigned* values) {
  curandStatePhilox4_32_10_t state;
  curand_init(7, threadIdx.x, 0, &state);
  for (int round = 0; round < 8; round++) values[round * blockDim.x + threadIdx.x] = curand_discrete(&state, distribution);
}

int main() {
  unsigned* values;
  cudaMallocManaged(&values, 1024 * sizeof(unsigned));
  for (double lambda : {0.25, 12.0, 900.0, 2500.0}) {
    curandDiscreteDistribution_t distribution;
    if (curandCreatePoissonDistribution(lambda, &distribution)) return 1;
    draw<<<1, 128>>>(distribution, values);
    if (cudaDeviceSynchronize() || curandDestroyDistribution(distribution)) return 2;
    unsigned sum = 0, hash = 0;
    for (int i = 0; i < 1024; i++) sum += values[i], hash = hash * 31 + values[i];
    printf("%g\t%u %08x\n", lambda, sum, hash);
  }
}
