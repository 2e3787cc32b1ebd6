// With __block_size__, a launch counts clusters. Each line gives the status, the threads that ran and what they saw.
#include <cuda.h>

#include <cstdio>

__block_size__((32, 1, 1), (2, 2, 1)) __global__ void count(int* out) {
  atomicAdd(out, 1);
  out[1] = gridDim.x, out[2] = gridDim.y, out[3] = blockDim.x;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(out[4]));
}

static int* seen;

static void show(const char* route, int status) {
  int host[5];
  cudaDeviceSynchronize();
  cudaMemcpy(host, seen, sizeof host, cudaMemcpyDeviceToHost);
  printf("%s\t%d: %d in %dx%d of %d by %d\n", route, status, host[0], host[1], host[2], host[3], host[4]);
  cudaMemset(seen, 0, sizeof host);
  cudaDeviceSynchronize();
  cudaGetLastError();
}

int main() {
  cudaMalloc(&seen, 20);
  cudaMemset(seen, 0, 20);
  void* arguments[] = {&seen};
  count<<<3, 1>>>(seen);
  show("chevrons", cudaGetLastError());
  show("own block", cudaLaunchKernel((void*)count, 3, 32, arguments, 0, nullptr));
  show("other block", cudaLaunchKernel((void*)count, 3, 64, arguments, 0, nullptr));
  show("too tall", cudaLaunchKernel((void*)count, dim3(1, 16384), 1, arguments, 0, nullptr));
  show("cooperative", cudaLaunchCooperativeKernel((void*)count, 1, 1, arguments, 0, nullptr));
  for (unsigned width : {2, 4}) {
    cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {width, 2, 1};
    cudaLaunchConfig_t config{dim3(3, 2), dim3(1), 0, nullptr, &cluster, 1};
    show(width == 2 ? "own cluster" : "other cluster", cudaLaunchKernelEx(&config, count, seen));
  }

  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  count<<<3, 1, 0, stream>>>(seen);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  show("captured", cudaGraphLaunch(executable, stream));
  cudaGraphNode_t node;
  size_t nodes = 1;
  cudaKernelNodeParams params;
  cudaGraphGetNodes(graph, &node, &nodes);
  cudaGraphKernelNodeGetParams(node, &params);
  printf("node\t%ux%u of %u\n", params.gridDim.x, params.gridDim.y, params.blockDim.x);
  params.gridDim.x = 5;
  cudaGraphExecKernelNodeSetParams(executable, node, &params);
  show("updated", cudaGraphLaunch(executable, stream));
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params);
  cudaGraphInstantiate(&executable, graph);
  show("added", cudaGraphLaunch(executable, stream));

  CUfunction function;
  cudaGetFuncBySymbol(&function, (void*)count);
  cuFuncSetBlockShape(function, 32, 1, 1);
  cuParamSetv(function, 0, &seen, sizeof seen);
  cuParamSetSize(function, sizeof seen);
  show("cuLaunchGrid", cuLaunchGrid(function, 3, 1));
}
