// Prints what the runtime answers at the edges of its contract: one `case<TAB>answer` line each.
// answers/runtime_edges.*.tsv hold an H100's answers.
#include <cstdio>
#include <cstring>
#include <initializer_list>

__device__ int variable[4];
__managed__ int managed_variable;
__global__ void put(int* out, int v) { *out = v; }
__global__ void __launch_bounds__(128) bounded() {}
__global__ void __cluster_dims__(2, 1, 1) paired() {}

#define ASK(...) (printf("%s\t%s\n", #__VA_ARGS__, cudaGetErrorName(__VA_ARGS__)), cudaGetLastError())
#define SHOW(...) printf("%s\t%lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

static int *device, *pinned, host[64], n, v = 1;
static void *p, *args[] = {&device, &v};
static size_t size;
static const void *kernel = (void*)put, *not_a_kernel = (void*)puts;
static const auto H2H = cudaMemcpyHostToHost, H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost,
                  D2D = cudaMemcpyDeviceToDevice;

static void devices() {
  unsigned flags;
  cudaDeviceProp properties;
  ASK(cudaGetDeviceCount(nullptr));
  ASK(cudaGetDevice(nullptr));
  ASK(cudaSetDevice(-1));
  ASK(cudaGetDeviceProperties(&properties, 99));
  ASK(cudaGetDeviceProperties(nullptr, 0));
  ASK(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 99));
  ASK(cudaDeviceGetAttribute(&n, (cudaDeviceAttr)9999, 0));
  ASK(cudaGetDeviceFlags(&flags));
  SHOW(flags);
  ASK(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
  ASK(cudaGetDeviceFlags(&flags));
  SHOW(flags);
  ASK(cudaSetDeviceFlags(1 << 20));
  ASK(cudaInitDevice(99, 0, 0));
  ASK(cudaDeviceSetLimit((cudaLimit)99, 1));
  ASK(cudaDeviceSetCacheConfig((cudaFuncCache)99));
  ASK(cudaDeviceEnablePeerAccess(0, 0));
  ASK(cudaDeviceDisablePeerAccess(0));
  ASK(cudaDeviceEnablePeerAccess(99, 0));
  ASK(cudaDeviceCanAccessPeer(&n, 0, 0));
  SHOW(n);
  ASK(cudaRuntimeGetVersion(&n));
  SHOW(n);
  ASK((cudaError_t)12345);

  cudaGetDeviceProperties(&properties, 0);
  SHOW(properties.major * 10 + properties.minor);
  SHOW(properties.sharedMemPerBlockOptin);
  SHOW(properties.maxGridSize[2]);
  SHOW(properties.maxThreadsPerMultiProcessor);
  SHOW(properties.reservedSharedMemPerBlock);
  SHOW(properties.clusterLaunch);
}

static void describe(const char* name, const void* pointer) {
  cudaPointerAttributes a;
  cudaError_t error = cudaPointerGetAttributes(&a, pointer);
  auto which = [&](void* q) { return !q ? "null" : q == pointer ? "same" : "other"; };
  printf("attributes of %s\t%s type %d device %d on device %s on host %s\n", name, cudaGetErrorName(error), a.type,
         a.device, which(a.devicePointer), which(a.hostPointer));
}

static void memory() {
  p = host;
  ASK(cudaMalloc(&p, 0));
  SHOW(p == nullptr);
  ASK(cudaMalloc(nullptr, 4));
  p = host;
  ASK(cudaMalloc(&p, 1ull << 50));
  SHOW(p == nullptr);
  ASK(cudaMallocManaged(&p, 0));
  ASK(cudaMallocManaged(&p, 4, 99));
  ASK(cudaMallocHost(&p, 0));
  ASK(cudaHostAlloc(&p, 4, 1 << 20));
  ASK(cudaMallocPitch(&p, &size, 0, 4));
  ASK(cudaMallocPitch(&p, &size, 100, 4));
  SHOW(size);
  ASK(cudaMallocAsync(&p, 0, 0));
  ASK(cudaFreeAsync(nullptr, 0));
  ASK(cudaFree(nullptr));
  ASK(cudaFree(pinned));
  ASK(cudaFreeHost(nullptr));
  ASK(cudaFreeHost(host));
  ASK(cudaHostUnregister(host));
  ASK(cudaHostGetDevicePointer(&p, host, 0));
  ASK(cudaMemset(nullptr, 0, 0));
  ASK(cudaMemset(nullptr, 0, 4));
  ASK(cudaMemset(host, 0, 4));
  ASK(cudaMemset(pinned, 0, 4));
  ASK(cudaMemset(device, 0, 257));
  ASK(cudaMemset2D(device, 4, 0, 8, 2));
  cudaMallocManaged(&p, 4);
  describe("device memory", device + 1);
  describe("pinned memory", pinned);
  describe("managed memory", p);
  describe("host memory", host);
  describe("null", nullptr);
}

static void copies() {
  ASK(cudaMemcpy(nullptr, nullptr, 0, H2D));
  ASK(cudaMemcpy(nullptr, host, 4, H2D));
  ASK(cudaMemcpy(device, nullptr, 4, H2D));
  ASK(cudaMemcpy(device, host, 4, (cudaMemcpyKind)9));
  ASK(cudaMemcpy(device, host, 0, (cudaMemcpyKind)9));
  ASK(cudaMemcpy(device + 1, host, 256, H2D));
  ASK(cudaMemcpy(host, host + 1, 4, H2H));
  ASK(cudaMemcpy(host, device, 4, H2D));
  ASK(cudaMemcpy(device, host, 4, D2H));
  ASK(cudaMemcpy(device, host, 4, D2D));
  ASK(cudaMemcpy(device, device + 1, 4, H2D));
  ASK(cudaMemcpy(device, device + 1, 4, D2H));
  ASK(cudaMemcpy(pinned, device, 4, D2D));
  ASK(cudaMemcpy(pinned, host, 4, H2D));
  ASK(cudaMemcpy2D(device, 4, host, 8, 8, 2, H2D));
  ASK(cudaMemcpy2D(device, 4, host, 8, 8, 1, H2D));
  ASK(cudaMemcpy2D(device, 7, device + 32, 9, 5, 3, D2D));
  ASK(cudaMemcpy2D(device, 8, host, 8, 0, 2, H2D));
  ASK(cudaMemcpy2D(device, 200, host, 8, 8, 3, H2D));
  ASK(cudaMemcpy3D(nullptr));
  ASK(cudaMemcpyPeer(device, 0, device + 1, 99, 4));
  ASK(cudaMemcpyPeer(device, 0, device + 1, 0, 4));
  ASK(cudaMemcpyToSymbol(variable, host, 4, 0, D2H));
  ASK(cudaMemcpyFromSymbol(host, variable, 4, 0, H2D));
  ASK(cudaMemcpyToSymbol(variable, host, 0, 99));
  ASK(cudaMemcpyToSymbol(host, host, 0));
  ASK(cudaMemcpyToSymbol(managed_variable, host, 4));
  ASK(cudaGetSymbolSize(&size, managed_variable));
  SHOW(size);
  ASK(cudaGetSymbolAddress(&p, (const void*)nullptr));
  ASK(cudaGetSymbolAddress(&p, kernel));
}

static void functions() {
  cudaFuncAttributes a;
  cudaKernel_t handle;
  cudaFunction_t function;
  const char* name;
  ASK(cudaFuncGetAttributes(&a, not_a_kernel));
  ASK(cudaFuncGetAttributes(&a, (const void*)nullptr));
  ASK(cudaFuncGetAttributes(nullptr, kernel));
  ASK(cudaFuncGetAttributes(&a, bounded));
  SHOW(a.maxThreadsPerBlock);
  SHOW(a.maxDynamicSharedSizeBytes);
  SHOW(a.preferredShmemCarveout);
  ASK(cudaFuncGetAttributes(&a, paired));
  SHOW(a.requiredClusterWidth);
  SHOW(a.clusterDimMustBeSet);
  ASK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  ASK(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
  ASK(cudaFuncSetAttribute(kernel, (cudaFuncAttribute)0, 1));
  ASK(cudaFuncSetAttribute(not_a_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 0));
  ASK(cudaFuncSetCacheConfig(kernel, cudaFuncCachePreferL1));
  ASK(cudaFuncGetName(&name, kernel));
  SHOW(strcmp(name, "_Z3putPii"));
  ASK(cudaGetKernel(&handle, not_a_kernel));
  ASK(cudaGetFuncBySymbol(&function, not_a_kernel));
  cudaGetKernel(&handle, kernel);
  ASK(cudaFuncGetAttributes(&a, (const void*)handle));
  ASK(cudaGetKernel(&handle, (const void*)handle));
  ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, kernel, 0, 0));
  ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, kernel, 2000, 0));
  SHOW(n);
  ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, not_a_kernel, 32, 0));
}

static void launches() {
  ASK(cudaLaunchKernel(kernel, 1, 0, args, 0, 0));
  ASK(cudaLaunchKernel(kernel, 1, dim3(1, 1, 65), args, 0, 0));
  ASK(cudaLaunchKernel(kernel, 1, dim3(32, 33), args, 0, 0));
  ASK(cudaLaunchKernel(kernel, 1u << 31, 1, args, 0, 0));
  ASK(cudaLaunchKernel(kernel, 0, 1, nullptr, 0, 0));
  ASK(cudaLaunchKernel((void*)bounded, 1, 1025, nullptr, 0, 0));
  ASK(cudaLaunchKernel((void*)paired, 3, 1, nullptr, 0, 0));
  ASK(cudaLaunchKernel((void*)paired, 4, 1, nullptr, 0, 0));
  ASK(cudaLaunchCooperativeKernel(kernel, 1, 1025, args, 0, 0));
  cudaLaunchAttribute attribute = {(cudaLaunchAttributeID)9999};
  cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, 0, &attribute, 1};
  ASK(cudaLaunchKernelExC(&config, kernel, args));
  config = {dim3(0), dim3(1)};
  ASK(cudaLaunchKernelExC(&config, kernel, args));
  ASK(cudaLaunchHostFunc(0, nullptr, nullptr));

  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphCreate(&graph, 0);
  cudaKernelNodeParams params = {(void*)kernel, dim3(1), dim3(1025), 0, args, nullptr};
  ASK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  params = {nullptr, dim3(1), dim3(1), 0, args, nullptr};
  ASK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  params.func = (void*)not_a_kernel;
  ASK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
  ASK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, nullptr));
  ASK(cudaGraphLaunch(nullptr, 0));
  ASK(cudaGraphDestroy(nullptr));
}

static void streams() {
  cudaStream_t stream;
  cudaEvent_t event;
  float ms;
  ASK(cudaStreamCreate(nullptr));
  ASK(cudaStreamCreateWithFlags(&stream, 99));
  ASK(cudaStreamDestroy(0));
  ASK(cudaEventCreateWithFlags(&event, 1 << 20));
  ASK(cudaEventRecord(nullptr));
  ASK(cudaEventDestroy(nullptr));
  cudaEventCreate(&event);
  ASK(cudaEventElapsedTime(&ms, event, event));
  ASK(cudaStreamEndCapture(0, (cudaGraph_t*)&p));
}

static void errors() {
  cudaSetDevice(99);
  cudaFree(nullptr);
  printf("last error after a later success\t%s\n", cudaGetErrorName(cudaGetLastError()));
  put<<<1, 1>>>(nullptr, 0);
  ASK(cudaDeviceSynchronize());
  ASK(cudaGetLastError());
  ASK(cudaGetDevice(&n));
  ASK(cudaLaunchKernel(kernel, 1, 1, args, 0, 0));
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  cudaMalloc(&device, 256);
  cudaMallocHost(&pinned, 256);
  for (auto group : {devices, memory, copies, functions, launches, streams, errors}) group();
}
