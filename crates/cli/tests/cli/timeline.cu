// Work for the tests of the timeline and of progress. The first argument chooses it.
#include <csignal>
#include <cstdio>
#include <cstring>
#include <unistd.h>

template <int N> __global__ void scale(float* p) { p[blockIdx.x * blockDim.x + threadIdx.x] *= N; }

// The last block says that it has started, and waits to be let go.
__global__ void wait(volatile int* flag) {
  if (blockIdx.x + 1 < gridDim.x) return;
  *flag = 1;
  while (*flag == 1) __nanosleep(1000);
}

__global__ void meet(int* arrived) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < 2) {}
}

void work() {
  static float host[4096];
  float* p;
  cudaStream_t first, second;
  cudaMalloc(&p, sizeof host);
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  cudaMemcpy(p, host, sizeof host, cudaMemcpyHostToDevice);
  for (int i = 0; i < 3; i++) scale<2><<<dim3(8, 1, 1), 128, 16, first>>>(p);
  cudaStreamSynchronize(first);
  cudaMemsetAsync(p, 0, 100, second);
  cudaMemcpy(host, p, 64, cudaMemcpyDeviceToHost);

  // Two branches of a graph, which can only end together.
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
  void* arguments[] = {&p};
  cudaKernelNodeParams branch = {(void*)meet, 1, 1, 0, arguments};
  cudaGraphCreate(&graph, 0);
  for (int i = 0; i < 2; i++) cudaGraphAddKernelNode(&node, graph, nullptr, 0, &branch);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, second);
}

int main(int, char** words) {
  if (!strcmp(words[1], "work")) return work(), cudaDeviceSynchronize();
  volatile int* flag;
  cudaMallocHost(&flag, sizeof *flag);
  *flag = 0;
  wait<<<3, 1>>>(flag);
  while (*flag == 0) usleep(1000);
  if (!strcmp(words[1], "crash")) raise(SIGKILL);
  printf("waiting\n");
  fflush(stdout);
  getchar();
  *flag = 2;
  cudaError_t error = cudaDeviceSynchronize();
  printf("done\n");
  return error;
}
