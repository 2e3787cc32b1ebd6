// What a kernel's registers allow. Each case prints a table, which is compared with an H100's.

// All N values are live at once.
template <int N>
__device__ __forceinline__ void churn(float* p, int rounds) {
  float v[N];
#pragma unroll
  for (int i = 0; i < N; i++) v[i] = p[i] * threadIdx.x;
  for (int r = 0; r < rounds; r++)
#pragma unroll
    for (int i = 0; i < N; i++) v[i] = v[i] * v[(i + 7) % N] + 1;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < N; i++) sum += v[i];
  p[1024 + threadIdx.x] = sum;
}

#ifdef CALLEE
__device__ void elsewhere(float* p, int rounds) { churn<70>(p, rounds); }
#else
#include <cuda.h>

#include <string>
#include <tuple>

#include "cases.h"

__device__ void elsewhere(float* p, int rounds);
__device__ __noinline__ void nearby(float* p, int rounds) { churn<70>(p, rounds); }

extern "C" {
__global__ void light(float* p, int) { p[1024 + threadIdx.x] = 1; }
__global__ void heavy(float* p, int rounds) { churn<70>(p, rounds); }
__global__ void __launch_bounds__(1024) bounded(float* p, int rounds) { churn<70>(p, rounds); }
__global__ void __maxnreg__(72) capped(float* p, int rounds) { churn<70>(p, rounds); }
__global__ void calling(float* p, int rounds) {
#ifdef __CUDACC_RDC__
  elsewhere(p, rounds);
#else
  nearby(p, rounds);
#endif
}
}

static float* buffer;
static int rounds = 2;
static void* arguments[] = {&buffer, &rounds};

static void describe(const char* name, void (*kernel)(float*, int)) {
  // The launch is first, so that it has to find the count for itself.
  kernel<<<1, 1024>>>(buffer, rounds);
  int full = cudaGetLastError(), blocks;
  cudaFuncAttributes attributes;
  OK(cudaFuncGetAttributes(&attributes, kernel));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 128, 0));
  printf("%s\t%d registers\t%d threads\t%d blocks of 128\t1024 give %d\n", name, attributes.numRegs,
         attributes.maxThreadsPerBlock, blocks, full);
}

CASE(kernels) {
  buffer = zeros<float>(2048);
  describe("light", light);
  describe("heavy", heavy);
  describe("bounded", bounded);
  describe("capped", capped);
  describe("calling", calling);
}

CASE(only_launch) {
  buffer = zeros<float>(2048);
  light<<<1, 1024>>>(buffer, rounds);
  bounded<<<1, 1024>>>(buffer, rounds);
  heavy<<<1, 256>>>(buffer, rounds);
  OK(cudaGetLastError());
}

CASE(at_risk) {
  buffer = zeros<float>(2048);
  for (int threads : {1024, 992}) {
    heavy<<<1, threads>>>(buffer, rounds);
    printf("%d\n", cudaGetLastError());
  }
}

CASE(routes) {
  buffer = zeros<float>(2048);
  cudaFuncAttributes attributes;
  int multiprocessors, blocks, grid, block;
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  printf("cooperative, 16 blocks on each\t%d\n", cudaLaunchCooperativeKernel((void*)heavy, 16 * multiprocessors, 128, arguments));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, heavy, 128, 0));
  for (int more : {0, 1})
    printf("cooperative, %d over\t%d\n", more,
           cudaLaunchCooperativeKernel((void*)heavy, blocks * multiprocessors + more, 128, arguments));
  OK(cudaFuncGetAttributes(&attributes, heavy));
  for (int more : {0, 1})
    printf("block, %d over\t%d\n", more, cudaLaunchKernel((void*)heavy, 1, attributes.maxThreadsPerBlock + more, arguments));
  printf("too much shared memory as well\t%d\n", cudaLaunchKernel((void*)heavy, 1, 1024, arguments, 60000));
  OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, heavy));
  printf("best block\t%d\n", block);
  for (int threads : {32, 96, 160, 288, 672, 1024}) {
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, heavy, threads, 0));
    printf("blocks of %d\t%d\n", threads, blocks);
  }

  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaKernelNodeParams large = {(void*)heavy, 1, 1024, 0, arguments}, small = {(void*)heavy, 1, 128, 0, arguments};
  OK(cudaGraphCreate(&graph, 0));
  printf("add a node\t%d\n", cudaGraphAddKernelNode(&node, graph, nullptr, 0, &large));
  printf("instantiate it\t%d\n", cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &small));
  OK(cudaGraphInstantiate(&executable, graph));
  printf("change a node\t%d\n", cudaGraphKernelNodeSetParams(node, &large));
  printf("change an instance\t%d\n", cudaGraphExecKernelNodeSetParams(executable, node, &large));
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  printf("capture\t%d\n", cudaLaunchKernel((void*)heavy, 1, 1024, arguments, 0, stream));
  printf("end the capture\t%d\n", cudaStreamEndCapture(stream, &graph));
  printf("instantiate the capture\t%d\n", cudaGraphInstantiate(&executable, graph));
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &small));
  small.gridDim = 16 * multiprocessors;
  OK(cudaGraphKernelNodeSetParams(node, &small));
  cudaLaunchAttributeValue cooperative = {};
  cooperative.cooperative = 1;
  printf("make a node cooperative\t%d\n", cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &cooperative));
  printf("instantiate that\t%d\n", cudaGraphInstantiate(&executable, graph));

  CUfunction function;
  OK(cudaGetFuncBySymbol(&function, (void*)heavy));
  printf("cuFuncSetBlockShape\t%d\n", cuFuncSetBlockShape(function, 1024, 1, 1));
  OK(cuParamSetSize(function, 12));
  printf("cuLaunchGrid\t%d\n", cuLaunchGrid(function, 1, 1));
  printf("too much shared memory, by the driver\t%d\n",
         cuLaunchKernel(function, 1, 1, 1, 1024, 1, 1, 60000, nullptr, arguments, nullptr));
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config = {3, 1024, 0, nullptr, &cluster, 1};
  printf("a bad cluster as well\t%d\n", cudaLaunchKernelExC(&config, (void*)heavy, arguments));
  config.gridDim = 2;
  int error = cudaOccupancyMaxActiveClusters(&blocks, heavy, &config);
  printf("active clusters\t%d\t%d\n", error, error ? -1 : blocks);
  cudaGetLastError();
}

static std::string contents(const char* variable) {
  std::string bytes;
  FILE* file = fopen(getenv(variable), "rb");
  EXPECT(file);
  for (int byte; (byte = fgetc(file)) != EOF;) bytes += char(byte);
  fclose(file);
  return bytes;
}

struct Options {
  const char* name;
  std::vector<CUjit_option> keys;
  std::vector<size_t> values;
};

static void describe(const char* how, const Options& options, CUmodule module, const char* name = "heavy") {
  CUfunction function;
  int registers, threads;
  OK(cuModuleGetFunction(&function, module, name));
  int full = cuLaunchKernel(function, 1, 1, 1, 1024, 1, 1, 0, nullptr, arguments, nullptr);
  OK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
  OK(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
  printf("%s\t%s\t%s\t%d registers\t%d threads\t1024 give %d\n", how, options.name, name, registers, threads, full);
}

// PTX is this file's. So are BUILT, a fatbin with machine code, and LIMITED, one of PTX with -maxrregcount=48.
CASE(jit_options) {
  buffer = zeros<float>(2048);
  const Options ALL[] = {
      {"no options"},
      {"40 registers", {CU_JIT_MAX_REGISTERS}, {40}},
      {"0 registers", {CU_JIT_MAX_REGISTERS}, {0}},
      {"for 1024 threads", {CU_JIT_THREADS_PER_BLOCK}, {1024}},
      {"for 128 threads", {CU_JIT_THREADS_PER_BLOCK}, {128}},
      {"at most 256 threads", {CU_JIT_MAX_THREADS_PER_BLOCK}, {256}},
      {"4 blocks of 256", {CU_JIT_MAX_THREADS_PER_BLOCK, CU_JIT_MIN_CTA_PER_SM}, {256, 4}},
      {"40 registers, overriding", {CU_JIT_MAX_REGISTERS, CU_JIT_OVERRIDE_DIRECTIVE_VALUES}, {40, 1}},
      {"256 threads, overriding", {CU_JIT_MAX_THREADS_PER_BLOCK, CU_JIT_OVERRIDE_DIRECTIVE_VALUES}, {256, 1}},
      {"40 registers, at most 256 threads", {CU_JIT_MAX_REGISTERS, CU_JIT_MAX_THREADS_PER_BLOCK}, {40, 256}},
      {"level 0", {CU_JIT_OPTIMIZATION_LEVEL}, {0}},
      {"level 1", {CU_JIT_OPTIMIZATION_LEVEL}, {1}},
      {"level 4", {CU_JIT_OPTIMIZATION_LEVEL}, {4}},
      {"debug", {CU_JIT_GENERATE_DEBUG_INFO}, {1}},
  };
  CUmodule module;
  for (Options options : ALL) {
    auto values = (void**)options.values.data();
    if (int error = cuModuleLoadDataEx(&module, contents("PTX").data(), options.keys.size(), options.keys.data(), values))
      printf("PTX\t%s\tloading gives %d\n", options.name, error);
    else
      for (auto name : {"heavy", "bounded", "capped"}) describe("PTX", options, module, name);
  }
  for (Options options : {ALL[0], ALL[1]}) {
    auto [count, keys, values] = std::tuple(options.keys.size(), options.keys.data(), (void**)options.values.data());
    for (auto image : {"BUILT", "LIMITED"}) {
      OK(cuModuleLoadDataEx(&module, contents(image).data(), count, keys, values));
      describe(image, options, module);
    }
    CUlibrary library;
    OK(cuLibraryLoadData(&library, contents("PTX").data(), keys, values, count, nullptr, nullptr, 0));
    OK(cuLibraryGetModule(&module, library));
    describe("library", options, module);
    for (bool for_input : {false, true}) {
      CUlinkState link;
      void* image;
      OK(cuLinkCreate(for_input ? 0 : count, keys, values, &link));
      OK(cuLinkAddFile(link, CU_JIT_INPUT_PTX, getenv("PTX"), for_input ? count : 0, keys, values));
      OK(cuLinkComplete(link, &image, nullptr));
      OK(cuModuleLoadData(&module, image));
      for (auto name : {"heavy", "calling"}) describe(for_input ? "input" : "link", options, module, name);
    }
  }
}
#endif
