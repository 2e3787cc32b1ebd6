// What becomes of queued work when a program ends. The arguments are an API, some work and a way to end.
//
// A child does the work, and its parent then prints what a page that they share holds.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <cstdio>
#include <string>

#define OK(...) \
  if (int code = (__VA_ARGS__)) printf("line %d gave error %d\n", __LINE__, code), _exit(1)

// Each block takes `ms`. A GPU runs them all at once, where the CPU has room for few.
extern "C" __global__ void work(volatile int* page, unsigned* finished, int ms) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < ms * 1000000ull);
  if (atomicAdd(finished, 1) == gridDim.x - 1) *page = 1, printf("kernel\n");
}

extern "C" __global__ void endless(volatile int* page, unsigned*, int) {
  printf("spinning\n");
  while (!page[1]) {}
  *page = 1;
}

static std::string api;
static CUcontext context;
static CUmodule module;

static void start() {
  if (api == "runtime") {
    OK(cudaFree(nullptr));
    return;
  }
  OK(cuInit(0));
  OK(api == "primary" ? cuDevicePrimaryCtxRetain(&context, 0) ?: cuCtxSetCurrent(context) : cuCtxCreate(&context, 0, 0, 0));
  OK(cuModuleLoad(&module, getenv("DRIVER_PTX")));
}

static void launch(void* stub, const char* name, int blocks, int* page, int ms) {
  const int most_shared = 200 << 10;
  CUfunction function;
  CUdeviceptr mapped, finished;
  OK(module ? (int)cuModuleGetFunction(&function, module, name) : (int)cudaGetFuncBySymbol(&function, stub));
  OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared));
  OK(cuMemHostRegister(page, 4096, CU_MEMHOSTREGISTER_DEVICEMAP) ?: cuMemHostGetDevicePointer(&mapped, page, 0));
  OK(cuMemAlloc(&finished, 4) ?: cuMemsetD32(finished, 0, 1) ?: cuCtxSynchronize());
  void* arguments[] = {&mapped, &finished, &ms};
  OK(module ? (int)cuLaunchKernel(function, blocks, 1, 1, 1, 1, 1, most_shared, 0, arguments, nullptr)
            : (int)cudaLaunchKernel(stub, blocks, 1, arguments, most_shared));
}

static void call_back() {
  OK(cuLaunchHostFunc(0, [](void*) { puts("host function"); }, nullptr));
  OK(cuStreamAddCallback(0, [](CUstream, CUresult status, void*) { printf("callback %d\n", status); }, nullptr, 0));
}

int main(int, char** argv) {
  const std::string job = argv[2], end = argv[3];
  int* page = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  setvbuf(stdout, nullptr, _IONBF, 0);
  if (int child = fork()) {
    int status;
    waitpid(child, &status, 0);
    printf("status %d, page %d\n", status, *page);
    return 0;
  }
  alarm(100);
  api = argv[1];
  start();
  const off_t printed = lseek(STDOUT_FILENO, 0, SEEK_CUR);
  if (job == "wide") launch((void*)work, "work", 128, page, 100), call_back();
  if (job == "long") launch((void*)work, "work", 1, page, 500), call_back();
  if (job == "short") launch((void*)work, "work", 1, page, 0);
  if (job == "endless") launch((void*)endless, "endless", 1, page, 0), call_back();

  if (end == "reset") OK(module ? api == "primary" ? cuDevicePrimaryCtxReset(0) : cuCtxDestroy(context) : (int)cudaDeviceReset());
  if (end == "unload") OK(cuModuleUnload(module));
  // A GPU has time for the work, and the CPU has not.
  if (end == "late_return" || end == "late_exit") usleep(600'000);
  if (end == "late_exit") exit(0);
  // No call waits for the kernel. Standard output is a file.
  while (end.find("once_printed") == 0 && lseek(STDOUT_FILENO, 0, SEEK_CUR) == printed) usleep(1000);
  if (end == "once_printed_abruptly") _exit(0);
}
