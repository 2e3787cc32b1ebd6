// Work whose cost must grow no faster than its size. Each argument after the size names a job.
//
// A job runs at that size and at four times it. The part that counts is inside `counted`, for callgrind to see.
#include <cuda.h>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <map>
#include <string>
#include <vector>

#define OK(...) \
  if (int code = (__VA_ARGS__)) printf("line %d gave error %d\n", __LINE__, code), exit(1)
#define EACH(n) for (int i = 0; i < (n); i++)

extern "C" __attribute__((noinline)) void counted(const std::function<void()>& work) {
  clock_t start = clock();
  work();
  printf(" %.4f", double(clock() - start) / CLOCKS_PER_SEC);
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  return stream;
}

static cudaGraph_t capture(const std::function<void(cudaStream_t)>& work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

static void launch(cudaGraph_t graph) {
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphLaunch(executable, 0));
  OK(cudaDeviceSynchronize());
}

static void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaEventRecord(event, earlier));
  OK(cudaStreamWaitEvent(later, event));
}

static void temporary(cudaStream_t stream, size_t size) {
  void* memory;
  OK(cudaMallocAsync(&memory, size, stream));
  OK(cudaFreeAsync(memory, stream));
}

static void pairs(int n) {
  counted([&] { launch(capture([&](cudaStream_t stream) { EACH(n) temporary(stream, 1 << 20); })); });
}

static void pairs_of_many_sizes(int n) {
  counted([&] { launch(capture([&](cudaStream_t stream) { EACH(n) temporary(stream, 1 + i * 37 % n); })); });
}

static void forked_pairs(int n) {
  auto layer = [&](cudaStream_t stream) {
    std::vector<cudaStream_t> sides(n / 2);
    for (auto& side : sides) follow(side = new_stream(), stream), temporary(side, 256);
    for (auto side : sides) follow(stream, side);
    temporary(stream, 256);
  };
  counted([&] { capture([&](cudaStream_t stream) { layer(stream), layer(stream); }); });
}

static void kept_allocations(int n) {
  void* memory;
  counted([&] { launch(capture([&](cudaStream_t stream) { EACH(n) OK(cudaMallocAsync(&memory, 8, stream)); })); });
}

// Every node leads to one last node. They are joined, read and taken apart one at a time.
static void graph_edits(int n) {
  counted([&] {
    cudaGraph_t graph;
    std::vector<cudaGraphNode_t> nodes(n + 1);
    size_t count;
    OK(cudaGraphCreate(&graph, 0));
    for (auto& node : nodes) OK(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
    EACH(n) OK(cudaGraphAddDependencies(graph, &nodes[i], &nodes[n], nullptr, 1));
    EACH(n) OK(cudaGraphNodeGetDependentNodes(nodes[i], nullptr, nullptr, &count));
    EACH(n / 2) OK(cudaGraphRemoveDependencies(graph, &nodes[i], &nodes[n], nullptr, 1));
    EACH(n) OK(cudaGraphDestroyNode(nodes[i]));
  });
}

static void user_objects(int n) {
  cudaGraph_t graph;
  std::vector<cudaUserObject_t> objects(n);
  OK(cudaGraphCreate(&graph, 0));
  counted([&] {
    for (auto& object : objects) OK(cudaUserObjectCreate(&object, nullptr, [](void*) {}, 1, 1));
    for (auto object : objects) OK(cudaGraphRetainUserObject(graph, object));
    for (auto object : objects) OK(cudaGraphReleaseUserObject(graph, object));
  });
}

static void streams(int n) {
  void* memory;
  OK(cudaMalloc(&memory, 4));
  counted([&] {
    EACH(n) OK(cudaMemsetAsync(memory, 0, 4, new_stream()));
    EACH(n) OK(cudaMemset(memory, 0, 4) ?: cudaDeviceSynchronize());
  });
  OK(cudaDeviceReset());
}

static std::string name(int i) { return "k" + std::to_string(i); }

static std::string kernels(int n) {
  std::string text = ".version 8.0\n.target sm_80\n.address_size 64\n";
  EACH(n) text += ".const .u32 c" + name(i) + ";\n.visible .entry " + name(i) + "() { ret; }\n";
  return text;
}

static void functions(int n) {
  CUmodule module;
  CUfunction function;
  OK(cuModuleLoadData(&module, kernels(n).c_str()));
  counted([&] { EACH(n) OK(cuModuleGetFunction(&function, module, name(i).c_str())); });
}

extern "C" void** __cudaRegisterFatBinary(void*);
extern "C" void __cudaUnregisterFatBinary(void**);
extern "C" void __cudaRegisterFunction(void**, const char*, char*, const char*, int, uint3*, uint3*, dim3*, dim3*, int*);

static void register_kernel(void** binary, const char* stub, int i) {
  __cudaRegisterFunction(binary, stub, nullptr, name(i).c_str(), -1, nullptr, nullptr, nullptr, nullptr, nullptr);
}

// As a program with many source files does, when it starts and ends.
static void binaries(int n) {
  std::string text = kernels(1), stubs(n, 0);
  std::vector<void**> all(n);
  counted([&] {
    EACH(n) register_kernel(all[i] = __cudaRegisterFatBinary(text.data()), &stubs[i], 0);
    for (void** binary : all) __cudaUnregisterFatBinary(binary);
  });
}

static void kernel_nodes(int n) {
  std::string text = kernels(n), stubs(n, 0);
  std::vector<cudaGraphNode_t> nodes(n);
  void** binary = __cudaRegisterFatBinary(text.data());
  cudaGraph_t graph;
  OK(cudaGraphCreate(&graph, 0));
  EACH(n) register_kernel(binary, &stubs[i], i);
  EACH(n) {
    cudaKernelNodeParams params = {&stubs[i], 1, 1};
    OK(cudaGraphAddKernelNode(&nodes[i], graph, nullptr, 0, &params));
  }
  counted([&] {
    cudaKernelNodeParams params;
    CUfunction function;
    int bytes;
    EACH(n) OK(cudaGraphKernelNodeGetParams(nodes[i], &params) ?: params.func != &stubs[i]);
    EACH(n) {
      OK(cudaGetFuncBySymbol(&function, &stubs[i]));
      OK(cuFuncGetAttribute(&bytes, CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, function));
    }
  });
  __cudaUnregisterFatBinary(binary);
}

int main(int argc, char** argv) {
#define JOB(name) {#name, name}
  const std::map<std::string, void (*)(int)> jobs = {
      JOB(pairs),        JOB(pairs_of_many_sizes), JOB(forked_pairs), JOB(kept_allocations), JOB(graph_edits),
      JOB(user_objects), JOB(streams),             JOB(functions),    JOB(binaries),         JOB(kernel_nodes),
  };
  for (int job = 2; job < argc; job++) {
    printf("%s", argv[job]);
    for (int times : {1, 4}) {
      OK(cudaFree(nullptr));
      jobs.at(argv[job])(times * atoi(argv[1]));
    }
    puts("");
  }
}
