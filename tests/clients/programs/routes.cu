// Launches one kernel in every way there is, and prints a line for each that gave the host's bytes.
#include <cuda.h>
#include <functional>
#include <string>
#include "cases.h"

// anywarp's runtime has these; the headers have dropped them.
extern "C" {
cudaError_t cudaConfigureCall(dim3, dim3, size_t, cudaStream_t);
cudaError_t cudaSetupArgument(const void*, size_t, size_t);
cudaError_t cudaLaunch(const void*);
#if CUDART_VERSION >= 13000
struct cudaLaunchParams { void* func; dim3 gridDim, blockDim; void** args; size_t sharedMem; cudaStream_t stream; };
cudaError_t cudaLaunchCooperativeKernelMultiDevice(cudaLaunchParams*, unsigned, unsigned);
#endif
}

struct Blob { double scale; short bias[3]; };
struct Arguments { char tag; Blob blob; unsigned* out; short last; };
const size_t ARGUMENT_BYTES = offsetof(Arguments, last) + sizeof(short);
const dim3 GRID(2, 2, 1), BLOCK(8, 3, 2);
const int THREADS = 48, COUNT = 4 * THREADS, SHARED = THREADS * sizeof(unsigned);

__host__ __device__ unsigned value(char tag, Blob blob, short last, unsigned index) {
  return (index + tag) * 2654435761u ^ unsigned(blob.scale * index) ^ blob.bias[index % 3] * last;
}

// It depends on every argument, on both shapes and on the dynamic shared memory.
extern "C" __global__ void mix(char tag, Blob blob, unsigned* out, short last) {
  extern __shared__ unsigned staged[];
  unsigned size = blockDim.x * blockDim.y * blockDim.z, first = (blockIdx.y * gridDim.x + blockIdx.x) * size;
  unsigned t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  staged[size - 1 - t] = value(tag, blob, last, first + size - 1 - t);
  __syncthreads();
  out[first + t] = staged[t];
}

static Arguments a = {7, {2.5, {11, -12, 13}}, nullptr, 300};
static size_t argument_bytes = ARGUMENT_BYTES;
static void* params[] = {&a.tag, &a.blob, &a.out, &a.last};
static void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &a, CU_LAUNCH_PARAM_BUFFER_SIZE, &argument_bytes, CU_LAUNCH_PARAM_END};
static cudaStream_t stream;

static void route(const std::string& name, std::function<void()> launch) {
  OK(cudaMemset(a.out, 0, COUNT * sizeof(unsigned)));
  launch();
  OK(cudaDeviceSynchronize());
  auto got = download(a.out, COUNT);
  int wrong = 0;
  for (int i = 0; i < COUNT; i++) wrong += got[i] != value(a.tag, a.blob, a.last, i);
  printf("%s\t%s\n", name.c_str(), wrong ? "differs" : "same");
}

static void graph_route(const std::string& name, std::function<void(cudaGraphNode_t*, cudaGraph_t)> add) {
  route(name, [&] {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    OK(cudaGraphCreate(&graph, 0));
    add(&node, graph);
    OK(cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphLaunch(exec, stream));
  });
}

#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#define cuGraphAddNode cuGraphAddNode_v2
#endif

static void runtime_routes(const std::string& of, void* f) {
  route("cudaLaunchKernel" + of, [&] { OK(cudaLaunchKernel(f, GRID, BLOCK, params, SHARED, stream)); });
  route("per-thread stream" + of, [&] { OK(cudaLaunchKernel(f, GRID, BLOCK, params, SHARED, cudaStreamPerThread)); });
  route("cudaLaunchCooperativeKernel" + of, [&] { OK(cudaLaunchCooperativeKernel(f, GRID, BLOCK, params, SHARED, stream)); });
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  for (unsigned attributes : {0, 1})
    route((attributes ? "cudaLaunchKernelExC in clusters" : "cudaLaunchKernelExC") + of, [&] {
      cudaLaunchConfig_t config = {GRID, BLOCK, SHARED, stream, &cluster, attributes};
      OK(cudaLaunchKernelExC(&config, f, params));
    });
  route("cudaLaunchCooperativeKernelMultiDevice" + of, [&] {
    cudaLaunchParams one = {f, GRID, BLOCK, params, SHARED, stream};
    OK(cudaLaunchCooperativeKernelMultiDevice(&one, 1, 0));
  });
  route("cudaLaunch" + of, [&] {
    OK(cudaConfigureCall(GRID, BLOCK, SHARED, stream));
    OK(cudaSetupArgument(&a.last, sizeof a.last, offsetof(Arguments, last)));
    OK(cudaSetupArgument(&a, offsetof(Arguments, last), 0));
    OK(cudaLaunch(f));
  });
  for (bool packed : {false, true}) {
    std::string how = (packed ? " with extra" : "") + of;
    graph_route("cudaKernelNodeParams" + how, [&](auto node, auto graph) {
      cudaKernelNodeParams p = {f, GRID, BLOCK, SHARED, packed ? nullptr : params, packed ? extra : nullptr};
      OK(cudaGraphAddKernelNode(node, graph, nullptr, 0, &p));
    });
    graph_route("cudaKernelNodeParamsV2" + how, [&](auto node, auto graph) {
      cudaGraphNodeParams p = {cudaGraphNodeTypeKernel};
      p.kernel = {f, GRID, BLOCK, SHARED, packed ? nullptr : params, packed ? extra : nullptr};
      OK(cudaGraphAddNode(node, graph, nullptr, nullptr, 0, &p));
    });
  }
  graph_route("capture" + of, [&](auto, auto graph) {
    OK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    OK(cudaLaunchKernel(f, GRID, BLOCK, params, SHARED, stream));
    OK(cudaStreamEndCapture(stream, &graph));
  });
}

#define SHAPE GRID.x, GRID.y, GRID.z, BLOCK.x, BLOCK.y, BLOCK.z, SHARED

static void driver_routes(const std::string& of, CUfunction f) {
  CUlaunchConfig config = {SHAPE, stream};
  route("cuLaunchKernel" + of, [&] { OK(cuLaunchKernel(f, SHAPE, stream, params, nullptr)); });
  route("cuLaunchKernel with extra" + of, [&] { OK(cuLaunchKernel(f, SHAPE, stream, nullptr, extra)); });
  route("cuLaunchKernelEx" + of, [&] { OK(cuLaunchKernelEx(&config, f, params, nullptr)); });
  route("cuLaunchKernelEx with extra" + of, [&] { OK(cuLaunchKernelEx(&config, f, nullptr, extra)); });
  route("cuLaunchCooperativeKernel" + of, [&] { OK(cuLaunchCooperativeKernel(f, SHAPE, stream, params)); });
  route("cuLaunchCooperativeKernelMultiDevice" + of, [&] {
    CUDA_LAUNCH_PARAMS one = {f, SHAPE, stream, params};
    OK(cuLaunchCooperativeKernelMultiDevice(&one, 1, 0));
  });
  OK(cuFuncSetBlockShape(f, BLOCK.x, BLOCK.y, BLOCK.z));
  OK(cuFuncSetSharedSize(f, SHARED));
  OK(cuParamSetv(f, 0, &a, ARGUMENT_BYTES));
  OK(cuParamSetSize(f, ARGUMENT_BYTES));
  route("cuLaunchGrid" + of, [&] { OK(cuLaunchGrid(f, GRID.x, GRID.y)); });
  route("cuLaunchGridAsync" + of, [&] { OK(cuLaunchGridAsync(f, GRID.x, GRID.y, stream)); });
  graph_route("CUDA_KERNEL_NODE_PARAMS_v1, by cuGetProcAddress" + of, [&](auto node, auto graph) {
    CUresult (*add)(CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const CUDA_KERNEL_NODE_PARAMS_v1*);
    OK(cuGetProcAddress("cuGraphAddKernelNode", (void**)&add, 10000, 0, nullptr));
    CUDA_KERNEL_NODE_PARAMS_v1 p = {f, SHAPE, params};
    OK(add(node, graph, nullptr, 0, &p));
  });
  graph_route("CUDA_KERNEL_NODE_PARAMS_v2" + of, [&](auto node, auto graph) {
    CUDA_KERNEL_NODE_PARAMS_v2 p = {f, SHAPE, params};
    OK(cuGraphAddKernelNode(node, graph, nullptr, 0, &p));
  });
  graph_route("CUDA_KERNEL_NODE_PARAMS_v3" + of, [&](auto node, auto graph) {
    CUgraphNodeParams p = {CU_GRAPH_NODE_TYPE_KERNEL};
    p.kernel = {f, SHAPE, nullptr, extra};
    OK(cuGraphAddNode(node, graph, nullptr, nullptr, 0, &p));
  });
}

// ROUTES_PTX names this file's own PTX.
CASE(all) {
  const char* ptx = getenv("ROUTES_PTX");
  a.out = zeros<unsigned>(COUNT);
  OK(cudaStreamCreate(&stream));
  route("<<<>>>", [] { mix<<<GRID, BLOCK, SHARED>>>(a.tag, a.blob, a.out, a.last); });
  runtime_routes(" of a stub", (void*)mix);

  cudaKernel_t kernel;
  cudaLibrary_t library;
  OK(cudaGetKernel(&kernel, mix));
  runtime_routes(" of cudaGetKernel", kernel);
  OK(cudaLibraryLoadFromFile(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "mix"));
  runtime_routes(" of cudaLibraryGetKernel", kernel);

  CUfunction function;
  CUmodule module;
  OK(cudaGetFuncBySymbol(&function, (void*)mix));
  driver_routes(" of cudaGetFuncBySymbol", function);
  OK(cuKernelGetFunction(&function, kernel));
  driver_routes(" of cuKernelGetFunction", function);

  CUlinkState link;
  void* linked;
  size_t size;
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, ptx, 0, nullptr, nullptr));
  OK(cuLinkComplete(link, &linked, &size));
  OK(cuModuleLoadData(&module, linked));
  OK(cuModuleGetFunction(&function, module, "mix"));
  driver_routes(" of a linked module", function);
}

CASE(two_devices) {
  Arguments each[2] = {a, a};
  void* pointers[2][4];
  cudaLaunchParams launches[2];
  for (int device : {0, 1}) {
    Arguments& own = each[device];
    OK(cudaSetDevice(device));
    own.tag += device;
    own.out = zeros<unsigned>(COUNT);
    void** p = pointers[device];
    p[0] = &own.tag, p[1] = &own.blob, p[2] = &own.out, p[3] = &own.last;
    launches[device] = {(void*)mix, GRID, BLOCK, p, SHARED};
    OK(cudaStreamCreate(&launches[device].stream));
  }
  OK(cudaLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  for (int device : {0, 1}) {
    OK(cudaStreamSynchronize(launches[device].stream));
    auto got = download(each[device].out, COUNT);
    for (int i = 0; i < COUNT; i++) EXPECT(got[i] == value(a.tag + device, a.blob, a.last, i));
  }
}
