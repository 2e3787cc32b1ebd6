// With linked_part.cu: device code in two files, for -rdc=true. Also built with the per-thread default stream.
#include <thread>
#include "cases.h"

extern __device__ int offset;
extern __managed__ int calls;
__device__ int cube(int);
__global__ void negate(int* out);

__global__ void apply(int* out) { out[threadIdx.x] = cube(threadIdx.x) + offset; }

CASE(across_files) {
  int *out = zeros<int>(4), ten = 10;
  OK(cudaMemcpyToSymbol(offset, &ten, sizeof ten));
  apply<<<1, 4>>>(out);
  negate<<<1, 1>>>(out);
  EXPECT(download(out, 4) == std::vector<int>({-10, 11, 18, 37}));
  EXPECT(calls == 4);
}

// The legacy default stream cannot be captured, and would be the same stream in both threads.
CASE(default_stream_is_per_thread) {
  int* out = zeros<int>(4);
  cudaGraph_t graph;
  size_t nodes;
  unsigned long long mine, theirs;
  OK(cudaStreamGetId(0, &mine));
  std::thread([&] { OK(cudaStreamGetId(0, &theirs)); }).join();
  EXPECT(mine != theirs);
  OK(cudaStreamBeginCapture(0, cudaStreamCaptureModeThreadLocal));
  OK(cudaMemsetAsync(out, 0, 4));
  apply<<<1, 4>>>(out);
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes == 2);
}
