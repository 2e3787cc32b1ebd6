// The times at which a GPU's driver refuses calls: while the program exits, in a host function, and after a fault.
#include <cuda.h>
#include <unistd.h>
#include <cassert>
#include <string>
#include "cases.h"

#define ASK(...) printf("%s\t%d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
#define LAUNCH(kernel, ...) (cudaGetLastError(), kernel<<<1, 1>>>(__VA_ARGS__), cudaGetLastError())

__global__ void put(int* p) { *p = 8; }
__global__ void talk(int* p) {
  if (!p) printf("never\n");
}
__global__ void take(int** p) {
  if (p) *p = (int*)malloc(4);
}
__global__ void fail(bool traps) {
  if (traps) __trap();
  *(volatile int*)8 = 1;
}

static int number, *device, *pinned;
static cudaEvent_t event;
static CUcontext context;
static CUdeviceptr address;

static void start() {
  OK(cudaMalloc(&device, 4));
  OK(cudaMallocHost(&pinned, 4));
  OK(cudaEventCreate(&event));
  *pinned = 5;
}

static void ask_both_apis(const char* when) {
  const char* name;
  int* other;
  printf("-- %s\n", when);
  ASK(cudaRuntimeGetVersion(&number));
  ASK(cudaDriverGetVersion(&number));
  ASK(cudaGetDeviceCount(&number));
  ASK(cudaGetDevice(&number));
  ASK(cudaSetDevice(0));
  ASK(cudaMalloc(&other, 4));
  ASK(LAUNCH(put, device));
  ASK(cudaMemcpy(&number, device, 4, cudaMemcpyDeviceToHost));
  ASK(cudaEventQuery(event));
  ASK(cudaDeviceSynchronize());
  ASK(cudaFree(nullptr));
  ASK(cuInit(0));
  ASK(cuDriverGetVersion(&number));
  ASK(cuGetErrorName(CUDA_ERROR_INVALID_VALUE, &name));
  ASK(cuDeviceGetCount(&number));
  ASK(cuCtxGetCurrent(&context));
  ASK(cuMemAlloc(&address, 4));
  ASK(*pinned);
}

static struct Destructor {
  const char* name;
  ~Destructor() {
    if (name) ask_both_apis(name);
  }
} global;

CASE(exiting) {
  global.name = "a global's destructor";
  atexit([] { ask_both_apis("a handler from before the first call"); });
  start();
  static Destructor later = {"a static's destructor, from after the first call"};
}

CASE(host_function) {
  start();
  OK(cudaLaunchHostFunc(0, [](void*) { ask_both_apis("a host function"); }, nullptr));
  OK(cudaStreamAddCallback(0, [](cudaStream_t, cudaError_t, void*) { ASK(cudaFree(device)); }, nullptr, 0));
  OK(cudaDeviceSynchronize());
  static volatile bool destroyed;
  cudaUserObject_t object;
  OK(cudaUserObjectCreate(&object, nullptr, [](void*) { ASK(cudaFree(device)), destroyed = true; }, 1, 1));
  OK(cudaUserObjectRelease(object));
  while (!destroyed) usleep(100);
  ASK(cudaFree(device));
}

CASE(reset_after_a_fault) {
  start();
  fail<<<1, 1>>>(false);
  ASK(cudaDeviceSynchronize());
  ASK(cudaDeviceReset());
  ASK(cudaGetDeviceCount(&number));
  ASK(cudaMalloc(&device, 4));
  ASK(cudaSetDevice(0));
  ASK(LAUNCH(put, device));
  ASK(cudaDeviceReset());
  ASK(cudaDeviceSynchronize());
  ASK(cuCtxCreate(&context, nullptr, 0, 0));
}

CASE(other_contexts_after_a_fault) {
  CUcontext older, failing;
  unsigned flags;
  OK(cuInit(0));
  OK(cuCtxCreate(&older, nullptr, 0, 0));
  OK(cudaMalloc(&device, 4));
  OK(cuCtxCreate(&failing, nullptr, 0, 0));
  OK(LAUNCH(fail, true));
  ASK(cuCtxSynchronize());
  ASK(cuCtxDestroy(failing));
  ASK(cuCtxCreate(&context, nullptr, 0, 0));
  ASK(cuDevicePrimaryCtxRetain(&context, 0));
  ASK(cuDevicePrimaryCtxGetState(0, &flags, &number) ?: number);
  ASK(cuDevicePrimaryCtxRelease(0));
  ASK(cuCtxSetCurrent(older));
  ASK(cuMemAlloc(&address, 4));
  ASK(LAUNCH(put, device));
  ASK(cuCtxSynchronize());
  ASK(cuCtxDestroy(older));
}

static void set_limit(cudaLimit limit, size_t value) {
  size_t got = 0;
  int code = cudaDeviceSetLimit(limit, value);
  cudaDeviceGetLimit(&got, limit);
  printf("limit %d set to %zu\t%d %zu\n", limit, value, code, got);
}

CASE(limits) {
  start();
  for (cudaLimit limit : {cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize}) {
    for (size_t value : {0, 1000001, (9 << 20) + 1}) set_limit(limit, value);
  }
  set_limit(cudaLimitDevRuntimePendingLaunchCount, 1);
  OK(cudaDeviceGetAttribute(&number, cudaDevAttrMaxPersistingL2CacheSize, 0));
  ASK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, number));
  ASK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, number + 1));
  auto resize = [size = 16 << 20](const char* when) mutable {
    OK(cudaDeviceSynchronize());
    printf("-- after a kernel that %s\n", when);
    set_limit(cudaLimitPrintfFifoSize, size), set_limit(cudaLimitMallocHeapSize, size), size += 1 << 20;
  };
  put<<<1, 1>>>(device), resize("calls nothing");
  talk<<<1, 1>>>(device), resize("could call printf");
  take<<<1, 1>>>(nullptr), resize("could call malloc");
}

CASE(memory_in_a_child_graph) {
  cudaGraph_t parent, child;
  cudaGraphNode_t node;
  OK(cudaGraphCreate(&parent, 0) ?: cudaGraphCreate(&child, 0));
  OK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child) ?: cudaGraphChildGraphNodeGetGraph(node, &child));
  cudaMemAllocNodeParams memory = {{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice, 0}}};
  memory.bytesize = 8;
  ASK(cudaGraphAddMemAllocNode(&node, child, nullptr, 0, &memory));
}
