// Kernels that go wrong, and launches that are refused. Each case prints the errors that it got.
#include <cassert>
#include "cases.h"

static void say(cudaError_t error) { puts(cudaGetErrorName(error)); }

// The second answer shows that the error sticks.
static void finish() {
  void* next;
  say(cudaDeviceSynchronize());
  say(cudaMalloc(&next, 4));
}

__global__ void poke(int* good, int* bad) { *(blockIdx.x == 2 && threadIdx.x == 37 ? bad : good) = 1; }

static void poke_at(void* bad) {
  poke<<<4, 64>>>(zeros<int>(1), (int*)bad);
  finish();
}

CASE(null_pointer) { poke_at(nullptr); }
CASE(wild_pointer) { poke_at((void*)0x123456789000); }
CASE(misaligned_pointer) { poke_at(zeros<char>(16) + 2); }
CASE(host_pointer) { poke_at(malloc(4)); }

CASE(checked_at_once) {
  poke<<<4, 64>>>(zeros<int>(1), nullptr);
  say(cudaGetLastError());
}

CASE(never_checked) { poke<<<4, 64>>>(zeros<int>(1), nullptr); }

__global__ void insist(int limit) { assert(threadIdx.x != limit); }

CASE(failed_assert) {
  insist<<<1, 8>>>(5);
  finish();
}

// Each warp waits for both at a barrier of its own.
__global__ void stuck() {
  if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");
  else asm volatile("bar.sync 2, 64;");
}

CASE(deadlock) {
  stuck<<<1, 64>>>();
  finish();
}

__global__ void multicast(int* p) { asm volatile("multimem.st.relaxed.sys.global.b32 [%0], 1;" ::"l"(p)); }

CASE(unsupported_instruction) {
  int* good = zeros<int>(1);
  poke<<<4, 64>>>(good, good);
  EXPECT(download(good)[0] == 1);
  multicast<<<1, 1>>>(good);
  EXPECT(cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess);
}

__global__ void blur(float*, int) {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void tiled(int* out) {
  __shared__ volatile int tile[4096];
  tile[threadIdx.x] = 1;
  *out = tile[0];
}

CASE(refusals) {
  int* out = zeros<int>(1);
  blur<<<dim3(1, 65536), 1>>>(nullptr, 0);
  blur<<<1, dim3(50, 30)>>>(nullptr, 0);
  bounded<<<1, 256>>>();
  tiled<<<1, 1, 49152>>>(out);
  void* args[] = {&out};
  cudaLaunchCooperativeKernel((void*)tiled, 1000000, 64, args);
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  cudaLaunchConfig_t config = {dim3(6), dim3(32), 0, 0, &cluster, 1};
  cudaLaunchKernelEx(&config, bounded);
}

CASE(repeated_refusal) {
  for (int i = 0; i < 500; i++) blur<<<0, 1>>>(nullptr, 0);
}

__global__ void pair(int* out, short v) { *out = v; }

static cudaError_t add_packed_node(size_t size) {
  struct { int* out; short v; } packed = {zeros<int>(1), 3};
  void* extra[] = {(void*)1, &packed, (void*)2, &size, nullptr};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaKernelNodeParams params = {(void*)pair, dim3(1), dim3(1), 0, nullptr, extra};
  OK(cudaGraphCreate(&graph, 0));
  return cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params);
}

CASE(padded_arguments) { say(add_packed_node(16)); }
CASE(short_arguments) { say(add_packed_node(8)); }

// NVIDIA's runtime crashes on the first, and may on the others.
CASE(stale_handles) {
  cudaStream_t stream;
  cudaEvent_t event;
  OK(cudaStreamCreate(&stream));
  OK(cudaEventCreate(&event));
  OK(cudaStreamDestroy(stream));
  OK(cudaEventDestroy(event));
  say(cudaLaunchKernelExC(nullptr, (void*)bounded, nullptr));
  say(cudaLaunchKernel((void*)bounded, 1, 1, nullptr, 0, stream));
  say(cudaEventSynchronize(event));
  say(cudaLaunchKernel((void*)0x10, 1, 1, nullptr, 0, 0));
}

CASE(unimplemented_call) {
  for (int i = 0; i < 2; i++) say(cudaGraphicsUnregisterResource(nullptr));
}
