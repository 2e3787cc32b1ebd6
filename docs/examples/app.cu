// Adds up the numbers below 1,000.
#include <cstdio>

__global__ void add_up(const int* numbers, int count, unsigned long long* sum) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(sum, numbers[i]);
}

int main() {
  const int count = 1000;
  int* numbers;
  unsigned long long* sum;
  if (cudaMallocManaged(&numbers, count * sizeof *numbers) || cudaMallocManaged(&sum, sizeof *sum)) return 1;
  for (int i = 0; i < count; i++) numbers[i] = i;
  *sum = 0;
  add_up<<<(count + 255) / 256, 256>>>(numbers, count, sum);
  if (cudaDeviceSynchronize()) return 1;
  printf("the sum is %llu\n", *sum);
  return *sum != 499500;
}
