// Prints what the runtime API answers to good and bad launches: one `case<TAB>answer` line each.
// answers/runtime_rules.*.tsv hold an H100's answers.
// Build: nvcc -cudart shared -arch=compute_90 runtime_rules.cu
#include <cooperative_groups.h>
#include <cassert>
#include <cstdio>
namespace cg = cooperative_groups;
#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#endif

struct alignas(16) Blob { char tag; double scale; short bias[3]; };
__device__ int counter = 3;
__constant__ int table[4];

__global__ void put(int* out, int v) { *out = v; }
__global__ void __launch_bounds__(128) bounded(int* out) { *out = 1; }
__global__ void unpack(char c, Blob b, int* out) { *out = c + b.tag + int(b.scale) + b.bias[2]; }
__global__ void symbols(int* out) { *out = counter + table[2]; }
__global__ void failing(int v) { assert(v == 0); }
__global__ void grid_sum(int* partial, int* out) {
  if (threadIdx.x == 0) partial[blockIdx.x] = blockIdx.x + 1;
  cg::this_grid().sync();
  if (cg::this_grid().thread_rank() == 0) {
    *out = 0;
    for (unsigned i = 0; i < gridDim.x; i++) *out += partial[i];
  }
}
__global__ void neighbour(int* out) {
  __shared__ int mine;
  cg::cluster_group cluster = cg::this_cluster();
  if (threadIdx.x == 0) mine = 100 + blockIdx.x;
  cluster.sync();
  if (blockIdx.x == 2 && threadIdx.x == 0) *out = *cluster.map_shared_rank(&mine, 1);
  cluster.sync();
}

static int* out;
static void say(const char* name, cudaError_t e) { printf("%s\t%s\n", name, cudaGetErrorName(e)); }
static void launched(const char* name) { say(name, cudaGetLastError()); }
static void stored(const char* name) {
  int v = -1;
  cudaMemcpy(&v, out, sizeof v, cudaMemcpyDeviceToHost);
  printf("%s, stored\t%d\n", name, v);
  cudaGetLastError();
}

int main() {
  int *partial, v = 11;
  cudaMalloc(&out, 4);
  cudaMalloc(&partial, 4096);
  void* args[] = {&out, &v};

  put<<<0, 1>>>(out, 1);
  say("grid 0, peek", cudaPeekAtLastError());
  launched("grid 0");
  launched("grid 0, asked again");
  put<<<1, 1025>>>(out, 1);           launched("block 1025");
  put<<<dim3(1, 65536), 1>>>(out, 1); launched("grid y 65536");
  put<<<1, 1, 49153>>>(out, 1);       launched("dynamic shared 49153");
  bounded<<<1, 129>>>(out);           launched("over __launch_bounds__");
  unpack<<<1, 1>>>(1, Blob{2, 30.0, {0, 0, 400}}, out);
  stored("struct by value");
  int host_table[4] = {0, 0, 50, 0};
  say("cudaMemcpyToSymbol", cudaMemcpyToSymbol(table, host_table, sizeof host_table));
  symbols<<<1, 1>>>(out);
  stored("symbols");
  say("cudaMemcpyToSymbol past the end", cudaMemcpyToSymbol(table, host_table, sizeof host_table, 4));
  say("cudaMemcpyToSymbol, not a symbol", cudaMemcpyToSymbol(host_table, host_table, 4));
  say("cudaLaunchKernel", cudaLaunchKernel((void*)put, 1, 1, args, 0, 0));
  stored("cudaLaunchKernel");
  say("cudaLaunchKernel, null function", cudaLaunchKernel((const void*)nullptr, 1, 1, args, 0, 0));
  say("cudaLaunchKernel, host function", cudaLaunchKernel((void*)stored, 1, 1, args, 0, 0));
  say("cudaLaunchKernel, null arguments", cudaLaunchKernel((void*)put, 1, 1, nullptr, 0, 0));

  void* sum_args[] = {&partial, &out};
  say("cooperative", cudaLaunchCooperativeKernel((void*)grid_sum, 8, 64, sum_args, 0, 0));
  stored("cooperative");
  say("cooperative, too large", cudaLaunchCooperativeKernel((void*)grid_sum, 100000, 64, sum_args, 0, 0));

  cudaLaunchAttribute attr = {};
  attr.id = cudaLaunchAttributeClusterDimension;
  attr.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config = {dim3(4), dim3(32), 0, 0, &attr, 1};
  say("cluster", cudaLaunchKernelEx(&config, neighbour, out));
  stored("cluster");
  config.gridDim = 5;
  say("cluster does not divide the grid", cudaLaunchKernelEx(&config, neighbour, out));

  cudaGraph_t graph;
  cudaGraphNode_t first, second;
  cudaGraphExec_t exec;
  cudaGraphCreate(&graph, 0);
  cudaKernelNodeParams v1 = {(void*)put, dim3(1), dim3(1), 0, args, nullptr};
  say("cudaKernelNodeParams", cudaGraphAddKernelNode(&first, graph, nullptr, 0, &v1));
  cudaGraphNodeParams v2 = {};
  v2.type = cudaGraphNodeTypeKernel;
  v2.kernel.func = (void*)put;
  v2.kernel.gridDim = v2.kernel.blockDim = dim3(1);
  v2.kernel.kernelParams = args;
  v = 12;
  say("cudaKernelNodeParamsV2", cudaGraphAddNode(&second, graph, &first, nullptr, 1, &v2));
  say("instantiate", cudaGraphInstantiate(&exec, graph, 0));
  cudaGraphLaunch(exec, 0);
  stored("graph");
  struct { int* out; int v; } packed = {out, 13};
  size_t size = 12;
  void* extra[] = {(void*)1, &packed, (void*)2, &size, nullptr};
  v2.kernel.kernelParams = nullptr;
  v2.kernel.extra = extra;
  say("cudaKernelNodeParamsV2 with extra", cudaGraphExecNodeSetParams(exec, second, &v2));
  cudaGraphLaunch(exec, 0);
  stored("updated graph");

  say("cudaSetDevice 99", cudaSetDevice(99));
  say("cudaFree of a host address", cudaFree(&v));
  failing<<<1, 1>>>(1);
  say("device assert", cudaDeviceSynchronize());
  say("device assert, next allocation", cudaMalloc(&partial, 4));
}
