// Uses of cuRAND for the checker. The argument names one, and those that start with `clean` have no bug.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <curand.h>

#include <string>

int main(int, char** argv) {
  const std::string name = argv[1];
  curandGenerator_t generator;
  curandCreateGenerator(&generator, name == "clean_pairs" ? CURAND_RNG_PSEUDO_XORWOW : CURAND_RNG_PSEUDO_PHILOX4_32_10);
  curandSetGeneratorOffset(generator, 3);
  curandGenerateSeeds(generator);
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  const int n = 10006;
  float *values, *others, *copy;
  cudaMalloc(&values, n * sizeof(float));
  cudaMalloc(&others, n * sizeof(float));
  cudaMalloc(&copy, n * sizeof(float));
  cublasHandle_t reader;
  cublasCreate(&reader);
  cublasSetStream(reader, name == "early_copy" ? second : first);

  curandSetStream(generator, first);
  curandGenerateNormal(generator, values, n + (name == "one_too_many") - (name == "one_too_few"), 0, 1);
  cublasScopy(reader, n, values, 1, copy, 1);
  if (name != "shared_generator" && name != "early_copy") cudaStreamSynchronize(first);
  if (name != "early_copy") {
    curandSetStream(generator, second);
    curandGenerateUniform(generator, others, n);
  }
  cudaDeviceSynchronize();
  cudaFree(values), cudaFree(others), cudaFree(copy), cublasDestroy(reader);
  return name == "never_destroyed" ? 0 : curandDestroyGenerator(generator);
}
