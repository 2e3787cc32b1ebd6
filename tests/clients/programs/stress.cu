// Sixteen threads launch, capture, free and destroy, until they have made a million calls.
#include <cuda.h>
#include <malloc.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <random>
#include <thread>
#include "cases.h"

constexpr int THREADS = 16, ROUNDS = 10, CALLS = 1'000'000, WORDS = 32;

// Short enough to run inside the launch call.
__global__ void step(unsigned* p, unsigned v) { p[threadIdx.x] = p[threadIdx.x] * 3 + v; }

// Its loop sends it to the stream's thread, and its second block to the pool.
__global__ void steps(unsigned* p, unsigned v, int count) {
  unsigned* own = p + blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < count; i++) *own = *own * 3 + v;
}

static const char* STEP_PTX = R"(.version 8.0 .target sm_75 .address_size 64
.global .u32 three = 3;
.entry step(.param .u64 p, .param .u32 v) {
  .reg .b32 r<3>; .reg .b64 a;
  ld.param.u64 a, [p]; ld.param.u32 r0, [v]; mov.u32 r1, %tid.x; mad.wide.u32 a, r1, 4, a;
  ld.global.u32 r1, [a]; ld.global.u32 r2, [three]; mad.lo.u32 r1, r1, r2, r0; st.global.u32 [a], r1;
})";

static std::atomic<long> all_calls;

// One thread's state. Its steps do not commute, so any that is lost, repeated or out of order changes the result.
struct Worker {
  std::mt19937 random;
  long calls = 0;
  unsigned *words, expected = 0;
  cudaStream_t stream;

#define CALL(...)    \
  do {               \
    calls++;         \
    OK(__VA_ARGS__); \
  } while (0)

  explicit Worker(int seed) : random(seed) {
    CALL(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CALL(cudaMalloc(&words, 4 * WORDS));
    CALL(cudaMemsetAsync(words, 0, 4 * WORDS, stream));
  }

  unsigned advance(unsigned v) { return expected = expected * 3 + v, v; }

  unsigned launch(unsigned* p, cudaStream_t in) {
    unsigned v = random();
    if (random() % 4) step<<<1, WORDS, 0, in>>>(p, v);
    else steps<<<2, WORDS / 2, 0, in>>>(p, v, 1);
    CALL(cudaGetLastError());
    return v;
  }

  void copy(unsigned* to, unsigned* from) { CALL(cudaMemcpyAsync(to, from, 4 * WORDS, cudaMemcpyDefault, stream)); }

  void step_in(unsigned* other) {
    copy(other, words);
    advance(launch(other, stream));
    copy(words, other);
  }

  void order(cudaStream_t first, cudaStream_t then) {
    cudaEvent_t event;
    CALL(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CALL(cudaEventRecord(event, first));
    CALL(cudaStreamWaitEvent(then, event));
    CALL(cudaEventDestroy(event));
  }

  // The stream is destroyed with its work still queued.
  unsigned detour() {
    cudaStream_t side;
    CALL(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    order(stream, side);
    unsigned v = launch(words, side);
    order(side, stream);
    CALL(cudaStreamDestroy(side));
    return v;
  }

  void capture() {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    unsigned* scratch;
    CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    CALL(cudaMallocAsync(&scratch, 4 * WORDS, stream));
    copy(scratch, words);
    unsigned first = launch(scratch, stream);
    copy(words, scratch);
    CALL(cudaFreeAsync(scratch, stream));
    unsigned second = detour();
    CALL(cudaStreamEndCapture(stream, &graph));
    CALL(cudaGraphInstantiate(&executable, graph, 0));
    CALL(cudaGraphDestroy(graph));
    for (int i = random() % 3; i >= 0; i--, advance(first), advance(second)) CALL(cudaGraphLaunch(executable, stream));
    CALL(cudaGraphExecDestroy(executable));
  }

  void allocate() {
    unsigned* other;
    size_t size = 4 * WORDS + random() % 100'000;
    int kind = random() % 8;
    CALL(kind == 0   ? cudaMalloc(&other, size)
         : kind == 1 ? cudaMallocManaged(&other, size)
         : kind == 2 ? cudaMallocHost(&other, size)
                     : cudaMallocAsync(&other, size, stream));
    step_in(other);
    CALL(kind < 2 ? cudaFree(other) : kind == 2 ? cudaFreeHost(other) : cudaFreeAsync(other, stream));
  }

  // The module goes while its kernel is queued. A context of its own goes too, once that has run.
  void load(bool in_new_context) {
    CUcontext context;
    CUmodule module;
    CUfunction function;
    unsigned v = advance(random());
    void* args[] = {&words, &v};
    if (in_new_context) {
      CALL(cudaStreamSynchronize(stream));
      CALL(cuCtxCreate(&context, nullptr, 0, 0));
    }
    CALL(cuModuleLoadData(&module, STEP_PTX));
    CALL(cuModuleGetFunction(&function, module, "step"));
    CALL(cuLaunchKernel(function, 1, 1, 1, WORDS, 1, 1, 0, in_new_context ? nullptr : stream, args, nullptr));
    CALL(in_new_context ? cuCtxDestroy(context) : cuModuleUnload(module));
  }

  void verify() {
    unsigned seen[WORDS];
    copy(seen, words);
    CALL(cudaStreamSynchronize(stream));
    EXPECT(std::count(seen, seen + WORDS, expected) == WORDS);
  }

  void run(long until) {
    while (calls < until) {
      int choice = random() % 400;
      if (choice < 2) load(choice);
      else if (choice < 20) verify();
      else if (choice < 50) capture();
      else if (choice < 80) advance(detour());
      else if (choice < 140) allocate();
      else advance(launch(words, stream));
    }
    verify();
    CALL(cudaFree(words));
    CALL(cudaStreamDestroy(stream));
    all_calls += calls;
  }
};

struct Usage {
  long heap_kib, resident_kib, device_kib, threads;

  static Usage now() {
    size_t available, total;
    OK(cudaDeviceSynchronize());
    OK(cudaMemGetInfo(&available, &total));
    Usage usage = {long(mallinfo2().uordblks + mallinfo2().hblkhd) >> 10, 0, long(total - available) >> 10};
    char line[256];
    FILE* status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) {
      sscanf(line, "VmRSS: %ld", &usage.resident_kib);
      sscanf(line, "Threads: %ld", &usage.threads);
    }
    fclose(status);
    return usage;
  }
};

CASE(stress) {
  Usage early = {};
  for (int round = 0; round < ROUNDS; round++) {
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++) {
      threads.emplace_back([=] { Worker(round * THREADS + i).run(CALLS / ROUNDS / THREADS); });
    }
    for (auto& thread : threads) thread.join();
    EXPECT(Usage::now().threads < 400);
    if (round != 1 && round != ROUNDS - 1) continue;
    // The streams' threads end, and give up what they had cached.
    sleep(1);
    Usage usage = Usage::now();
    printf("%ld calls: %ld KiB of heap, %ld resident, %ld on the device, %ld threads\n", all_calls.load(),
           usage.heap_kib, usage.resident_kib, usage.device_kib, usage.threads);
    if (round == 1) early = usage;
    // Two bytes kept for each call would break the first limit.
    EXPECT(usage.heap_kib < early.heap_kib + 1024);
    EXPECT(usage.resident_kib < early.resident_kib + (32 << 10));
    EXPECT(usage.device_kib == early.device_kib);
  }
  EXPECT(all_calls >= CALLS);
}
