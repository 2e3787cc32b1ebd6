// Parts of the runtime beyond plain launches. Each case checks its own results.
#include <numeric>
#include <string>
#include <fstream>
#include <sstream>
#include <unistd.h>
#include "cases.h"

using Ints = std::vector<int>;
__global__ void add(int* data, int v) { data[threadIdx.x] += v; }
__global__ void scale(int* data, int v) { data[threadIdx.x] *= v; }
__device__ int variable[2];

static cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  return stream;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t exec;
  OK(cudaGraphInstantiate(&exec, graph, 0));
  return exec;
}

static void run(cudaGraphExec_t exec) {
  OK(cudaGraphLaunch(exec, 0));
  OK(cudaStreamSynchronize(0));
}

CASE(pitched_copies) {
  const size_t w = 5, h = 4, d = 3;
  Ints host(w * h * d), back(host.size());
  std::iota(host.begin(), host.end(), 1);
  cudaPitchedPtr device;
  cudaExtent whole = make_cudaExtent(w * 4, h, d);
  OK(cudaMalloc3D(&device, whole));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(host.data(), w * 4, w, h);
  copy.dstPtr = device;
  copy.extent = whole;
  copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  OK(cudaMemset3D(device, 0, make_cudaExtent(8, 2, 2)));
  copy.srcPtr = device;
  copy.srcPos = make_cudaPos(4, 1, 1);
  copy.dstPtr = make_cudaPitchedPtr(back.data(), 12, 3, 2);
  copy.extent = make_cudaExtent(12, 2, 2);
  copy.kind = cudaMemcpyDefault;
  OK(cudaMemcpy3DAsync(&copy, 0));
  OK(cudaStreamSynchronize(0));
  back.resize(12);
  EXPECT(back == Ints({0, 28, 29, 32, 33, 34, 47, 48, 49, 52, 53, 54}));

  int *plane, *packed = zeros<int>(6);
  size_t pitch;
  OK(cudaMallocPitch(&plane, &pitch, 12, 2));
  OK(cudaMemcpy2D(plane, pitch, host.data(), w * 4, 12, 2, cudaMemcpyHostToDevice));
  OK(cudaMemset2DAsync(plane + 1, pitch, 0xff, 4, 2));
  OK(cudaMemcpy2DAsync(packed, 12, plane, pitch, 12, 2, cudaMemcpyDeviceToDevice));
  EXPECT(download(packed, 6) == Ints({1, -1, 3, 6, -1, 8}));
}

CASE(stream_ordered_allocation) {
  cudaStream_t stream = new_stream();
  cudaMemPool_t pool;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, 0};
  OK(cudaMemPoolCreate(&pool, &properties));
  int *a, *b, result = 0;
  OK(cudaMallocAsync(&a, 4, stream));
  OK(cudaMallocFromPoolAsync(&b, 4096, pool, stream));
  unsigned long long used = 0;
  OK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  EXPECT(used == 4096);
  OK(cudaMemsetAsync(a, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(a, 6);
  OK(cudaMemcpyAsync(b, a, 4, cudaMemcpyDeviceToDevice, stream));
  OK(cudaFreeAsync(a, stream));
  OK(cudaMemcpyAsync(&result, b, 4, cudaMemcpyDeviceToHost, stream));
  OK(cudaFreeAsync(b, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(result == 6);
  OK(cudaMemPoolDestroy(pool));
}

CASE(graph_memory_footprint) {
  const size_t size = 64 << 20;
  auto footprint = [] {
    size_t bytes;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &bytes));
    return bytes;
  };
  void* memory;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&memory, size, cudaStreamPerThread));
  OK(cudaFreeAsync(memory, cudaStreamPerThread));
  OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
  OK(cudaGraphInstantiate(&executable, graph));
  EXPECT(footprint() == 0);
  for (int launch = 0; launch < 2; launch++) {
    OK(cudaGraphLaunch(executable, cudaStreamPerThread));
    OK(cudaDeviceSynchronize());
    EXPECT(footprint() == size);
  }
  OK(cudaDeviceGraphMemTrim(0));
  EXPECT(footprint() == 0);
}

// One chain through every type of node, in which each step needs the one before.
CASE(graph_node_types) {
  cudaGraph_t graph, child;
  cudaGraphNode_t last, inner;
  cudaEvent_t event;
  int* host;
  OK(cudaMallocHost(&host, 8));
  OK(cudaEventCreate(&event));
  for (auto* g : {&graph, &child}) OK(cudaGraphCreate(g, 0));
  auto after = [&, previous = cudaGraphNode_t()]() mutable { return &(previous = last); };

  cudaMemAllocNodeParams allocation = {};
  allocation.poolProps.allocType = cudaMemAllocationTypePinned;
  allocation.poolProps.location = {cudaMemLocationTypeDevice, 0};
  allocation.bytesize = 8;
  OK(cudaGraphAddMemAllocNode(&last, graph, nullptr, 0, &allocation));
  int *data = (int*)allocation.dptr, v = 3;
  cudaMemsetParams fill = {data, 0, 5, 4, 2, 1};
  OK(cudaGraphAddMemsetNode(&last, graph, after(), 1, &fill));
  void* args[] = {&data, &v};
  cudaKernelNodeParams kernel = {(void*)scale, dim3(1), dim3(2), 0, args, nullptr};
  OK(cudaGraphAddKernelNode(&last, graph, after(), 1, &kernel));
  kernel.func = (void*)add;
  kernel.blockDim = 1;
  OK(cudaGraphAddKernelNode(&inner, child, nullptr, 0, &kernel));
  OK(cudaGraphAddChildGraphNode(&last, graph, after(), 1, child));
  OK(cudaGraphAddEmptyNode(&last, graph, after(), 1));
  OK(cudaGraphAddMemcpyNodeToSymbol(&last, graph, after(), 1, variable, data, 8, 0, cudaMemcpyDeviceToDevice));
  OK(cudaGraphAddMemFreeNode(&last, graph, after(), 1, data));
  OK(cudaGraphAddEventRecordNode(&last, graph, after(), 1, event));
  OK(cudaGraphAddEventWaitNode(&last, graph, after(), 1, event));
  OK(cudaGraphAddMemcpyNodeFromSymbol(&last, graph, after(), 1, host, variable, 8, 0, cudaMemcpyDeviceToHost));
  cudaMemcpy3DParms copy;
  OK(cudaGraphMemcpyNodeGetParams(last, &copy));
  EXPECT(copy.dstPtr.ptr == host && copy.extent.width == 8 && copy.kind == cudaMemcpyDeviceToHost);
  cudaHostNodeParams call = {[](void* p) { ((int*)p)[1] += 100; }, host};
  OK(cudaGraphAddHostNode(&last, graph, after(), 1, &call));

  cudaGraphExec_t exec = instantiate(graph);
  for (int i = 0; i < 2; i++) {
    host[0] = host[1] = 0;
    run(exec);
    EXPECT(host[0] == 18 && host[1] == 115);
  }
}

CASE(graph_generic_nodes) {
  cudaGraph_t graph;
  cudaGraphNode_t nodes[3];
  int* out = zeros<int>(2);
  OK(cudaGraphCreate(&graph, 0));
  auto append = [&](int i, cudaGraphNodeParams* params) {
#if CUDART_VERSION >= 13000
    OK(cudaGraphAddNode(&nodes[i], graph, i ? &nodes[i - 1] : nullptr, nullptr, i > 0, params));
#else
    OK(cudaGraphAddNode(&nodes[i], graph, i ? &nodes[i - 1] : nullptr, i > 0, params));
#endif
  };
  cudaGraphNodeParams allocation = {cudaGraphNodeTypeMemAlloc}, fill = {cudaGraphNodeTypeMemset}, copy = {cudaGraphNodeTypeMemcpy};
  allocation.alloc.poolProps.allocType = cudaMemAllocationTypePinned;
  allocation.alloc.poolProps.location = {cudaMemLocationTypeDevice, 0};
  allocation.alloc.bytesize = 8;
  append(0, &allocation);
  fill.memset = {allocation.alloc.dptr, 0, 77, 4, 2, 1};
  append(1, &fill);
  copy.memcpy.copyParams.srcPtr = make_cudaPitchedPtr(allocation.alloc.dptr, 8, 8, 1);
  copy.memcpy.copyParams.dstPtr = make_cudaPitchedPtr(out, 8, 8, 1);
  copy.memcpy.copyParams.extent = make_cudaExtent(8, 1, 1);
  copy.memcpy.copyParams.kind = cudaMemcpyDeviceToDevice;
  append(2, &copy);
  fill.memset.value = 78;
  OK(cudaGraphNodeSetParams(nodes[1], &fill));
  run(instantiate(graph));
  EXPECT(download(out, 2) == Ints({78, 78}));
  OK(cudaFree(allocation.alloc.dptr));
}

// Two branches that join: data[0] = (data[0] + v) * 10, and data[1] = (data[1] + 2) * 10.
static cudaGraph_t capture_diamond(int* data, int v) {
  cudaStream_t origin = new_stream(), side = new_stream();
  cudaEvent_t event;
  cudaGraph_t graph;
  OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(event, origin));
  OK(cudaStreamWaitEvent(side, event));
  add<<<1, 1, 0, origin>>>(data, v);
  add<<<1, 1, 0, side>>>(data + 1, 2);
  OK(cudaEventRecord(event, side));
  OK(cudaStreamWaitEvent(origin, event));
  cudaStreamCaptureStatus status;
  OK(cudaStreamGetCaptureInfo(side, &status));
  EXPECT(status == cudaStreamCaptureStatusActive);
  scale<<<1, 2, 0, origin>>>(data, 10);
  OK(cudaStreamEndCapture(origin, &graph));
  return graph;
}

CASE(graph_capture_and_update) {
  int* data = zeros<int>(2);
  auto result = [&](cudaGraphExec_t exec) {
    OK(cudaMemset(data, 0, 8));
    run(exec);
    return download(data, 2);
  };
  cudaGraph_t graph = capture_diamond(data, 1), clone;
  EXPECT(download(data, 2) == Ints({0, 0}));
  cudaGraphExec_t exec = instantiate(graph);
  EXPECT(result(exec) == Ints({10, 20}));

  cudaGraphNode_t nodes[3], scaling = nullptr, cloned;
  size_t count = 3;
  cudaKernelNodeParams params;
  OK(cudaGraphGetNodes(graph, nodes, &count));
  for (auto node : nodes) {
    OK(cudaGraphKernelNodeGetParams(node, &params));
    if (params.func == (void*)scale) scaling = node;
  }
  EXPECT(count == 3 && scaling);
  OK(cudaGraphNodeSetEnabled(exec, scaling, 0));
  EXPECT(result(exec) == Ints({1, 2}));
  OK(cudaGraphNodeSetEnabled(exec, scaling, 1));
  cudaGraphExecUpdateResultInfo info;
  OK(cudaGraphExecUpdate(exec, capture_diamond(data, 4), &info));
  EXPECT(result(exec) == Ints({40, 20}));

  // The node's own `kernelParams` go back to it.
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphNodeFindInClone(&cloned, scaling, clone));
  OK(cudaGraphKernelNodeGetParams(cloned, &params));
  params.blockDim = 1;
  OK(cudaGraphKernelNodeSetParams(cloned, &params));
  EXPECT(result(instantiate(clone)) == Ints({10, 2}));

  char path[] = "/tmp/graph-XXXXXX";
  close(mkstemp(path));
  OK(cudaGraphDebugDotPrint(graph, path, cudaGraphDebugDotFlagsVerbose));
  std::stringstream dot;
  dot << std::ifstream(path).rdbuf();
  unlink(path);
  for (auto word : {"digraph", "scale", "->"}) EXPECT(dot.str().find(word) != std::string::npos);
}

__global__ void produce(int* data) {
  cudaTriggerProgrammaticLaunchCompletion();
  *data = 21;
}

__global__ void consume(int* data) {
  cudaGridDependencySynchronize();
  *data *= 2;
}

CASE(programmatic_dependent_launch) {
  int* data = zeros<int>(1);
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {dim3(1), dim3(1), 0, new_stream(), &early, 1};
  produce<<<1, 1, 0, config.stream>>>(data);
  OK(cudaLaunchKernelEx(&config, consume, data));
  EXPECT(download(data)[0] == 42);
}

static int* launches_while_evaluated(int* data) {
  add<<<1, 1>>>(data, 3);
  return data;
}

CASE(nested_launch) {
  int* data = upload(Ints({1, 1}));
  scale<<<1, 2>>>(launches_while_evaluated(data), 5);
  EXPECT(download(data, 2) == Ints({20, 5}));
}

// Needs two devices.
CASE(peers) {
  int count, reachable, *data[2];
  OK(cudaGetDeviceCount(&count));
  EXPECT(count == 2);
  for (int device : {0, 1}) {
    OK(cudaSetDevice(device));
    data[device] = upload(Ints({device + 1, 0}));
    OK(cudaMemcpyToSymbol(variable, &device, sizeof device));
  }
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, data[0]));
  EXPECT(attributes.device == 0);
  OK(cudaMemcpyPeer(data[1] + 1, 1, data[0], 0, sizeof(int)));
  EXPECT(download(data[1], 2) == Ints({2, 1}));
  OK(cudaDeviceCanAccessPeer(&reachable, 1, 0));
  EXPECT(reachable);
  OK(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
  cudaGetLastError();
  add<<<1, 2>>>(data[0], 10);
  OK(cudaDeviceSynchronize());
  OK(cudaDeviceDisablePeerAccess(0));
  cudaMemcpy3DPeerParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(data[0], 4, 4, 2);
  copy.dstPtr = make_cudaPitchedPtr(data[1], 4, 4, 2);
  copy.dstDevice = 1;
  copy.extent = make_cudaExtent(4, 2, 1);
  OK(cudaMemcpy3DPeer(&copy));
  EXPECT(download(data[1], 2) == Ints({11, 10}));
  for (int device : {0, 1}) {
    int own = -1;
    OK(cudaSetDevice(device));
    OK(cudaMemcpyFromSymbol(&own, variable, sizeof own));
    EXPECT(own == device);
  }
}
