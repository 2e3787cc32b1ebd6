// Programs that run short of something, or end badly. With DRIVER_PTX, the path of this file's PTX, a case uses the
// driver API alone, and otherwise the runtime API.
#include <cooperative_groups.h>
#include <cuda.h>
#include <dirent.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <functional>
#include <string>
#include <thread>
#include "cases.h"

extern "C" long yields_so_far();

extern "C" __global__ void add(int* p, int n) {
  for (int i = 0; i < n; i++) atomicAdd(p, 1);
}

extern "C" __global__ void greet(int*, int n) { printf("kernel %d\n", n); }

// It yields to other work, and `forever` does not. Both say when they have begun.
extern "C" __global__ void spin(volatile int* p, int n) {
  p[0] = 1;
  while (p[1] != n) {}
}

extern "C" __global__ void forever(int* p, int n) {
  for (unsigned i = n; i != 0; i += 2) asm volatile("st.global.u32 [%0], 1;" ::"l"(p));
}

extern "C" __global__ void meet(int* p, int) {
  atomicAdd(p, 1);
  cooperative_groups::this_grid().sync();
}

extern "C" __global__ void allocate(int* p, int n) { *p = malloc(n) != nullptr; }

extern "C" __global__ void slow_to_compile(int* p, int n) {
#pragma unroll
  for (int i = 1; i < 40; i++) p[n & i] += p[(threadIdx.x * i) & n];
}

// The two APIs, behind the few calls that the cases need.

static const char* ptx() { return getenv("DRIVER_PTX"); }
static CUmodule module;

static int start() {
  if (!ptx()) return cudaFree(nullptr);
  static CUcontext context;
  if (context) return cuCtxSetCurrent(context);
  if (int code = cuInit(0)) return code;
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  OK(cuCtxSetCurrent(context));
  return cuModuleLoad(&module, ptx());
}

static int launch(const void* stub, const char* name, int blocks, int threads, int* p, int n, CUstream stream = 0) {
  void* args[] = {&p, &n};
  bool together = stub == meet;
  if (!ptx() && together) return cudaLaunchCooperativeKernel(stub, blocks, threads, args, 0, stream);
  if (!ptx()) return cudaLaunchKernel(stub, blocks, threads, args, 0, stream);
  CUfunction f;
  if (int code = cuModuleGetFunction(&f, module, name)) return code;
  if (together) return cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, 0, stream, args);
  return cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, 0, stream, args, nullptr);
}

#define LAUNCH(kernel, ...) launch((void*)kernel, #kernel, __VA_ARGS__)
#define EITHER(driver, runtime) (ptx() ? (int)(driver) : (int)(runtime))

static int wait_for_device() { return EITHER(cuCtxSynchronize(), cudaDeviceSynchronize()); }
static int take(int** p, size_t size) { return EITHER(cuMemAlloc((CUdeviceptr*)p, size), cudaMalloc(p, size)); }
static int give(int* p) { return EITHER(cuMemFree((CUdeviceptr)p), cudaFree(p)); }

static int* pinned() {
  int* p;
  OK(EITHER(cuMemAllocHost((void**)&p, 8), cudaMallocHost(&p, 8)));
  p[0] = p[1] = 0;
  return p;
}

static CUstream new_stream() {
  CUstream stream;
  OK(EITHER(cuStreamCreate(&stream, 1), cudaStreamCreateWithFlags(&stream, 1)));
  return stream;
}

static void count(int* p, int threads) {
  *p = 0;
  OK(LAUNCH(add, 200, threads, p, 3));
  OK(wait_for_device());
  EXPECT(*p == 600 * threads);
}

static void begin_endless(int* p) {
  OK(getenv("FOREVER") ? LAUNCH(forever, 4, 32, p, 1) : LAUNCH(spin, 4, 32, p, 1));
  while (!*(volatile int*)p) usleep(100);
}

// The number of this process's threads whose names start with `prefix`.
static int threads_named(const char* prefix) {
  int found = 0;
  DIR* tasks = opendir("/proc/self/task");
  while (dirent* task = readdir(tasks)) {
    char name[32] = "";
    FILE* file = fopen(("/proc/self/task/" + std::string(task->d_name) + "/comm").c_str(), "r");
    if (!file) continue;
    found += task->d_name[0] != '.' && fgets(name, sizeof name, file) && !strncmp(name, prefix, strlen(prefix));
    fclose(file);
  }
  closedir(tasks);
  return found;
}

// Constructed before `main`, and so destroyed after everything that CUDA and LLVM register.
static struct Last {
  std::function<void()> run;
  ~Last() {
    if (run) run();
  }
} last;

// Limits.

CASE(plain) {
  OK(start());
  count(pinned(), 32);
}

// The device leaves the program `HOST_MIB` for itself.
CASE(many_streams) {
  OK(start());
  int* p = pinned();
  count(p, 32);
  *p = 0;
  for (int i = 0; i < 1000; i++) OK(LAUNCH(add, 4, 32, p, 40, new_stream()));
  OK(wait_for_device());
  EXPECT(*p == 1000 * 4 * 32 * 40);
  count(p, 64);
  EXPECT(malloc(size_t(atoi(getenv("HOST_MIB"))) << 20));
}

CASE(more_waiting_streams_than_threads) {
  OK(start());
  int *p = pinned(), code = 0;
  for (int i = 0; i < 1000 && !code; i++) code = LAUNCH(spin, 1, 1, p, 1, new_stream());
  EXPECT(code == CUDA_ERROR_OUT_OF_MEMORY);
  p[1] = 1;
  OK(wait_for_device());
  count(p, 32);
}

CASE(describe) {
  OK(start());
  int *p = pinned(), multiprocessors;
  count(p, 32);
  // A thread that meets a held lock yields too, but not in every one of these waits.
  bool polls = true;
  for (int i = 0; i < 20; i++) {
    long before = yields_so_far();
    OK(cuLaunchHostFunc(0, [](void*) { usleep(2000); }, nullptr));
    OK(wait_for_device());
    usleep(2000);
    polls &= yields_so_far() > before;
  }
  size_t total;
  OK(cuDeviceTotalMem(&total, 0));
  OK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  // A new thread takes its name when it first runs.
  int helpers = threads_named("") - 1 - threads_named("anywarp-stream") - threads_named("anywarp-watch");
  printf("%d helpers, %d multiprocessors, %zu MiB, %s\n", helpers, multiprocessors, total >> 20,
         polls ? "polls" : "sleeps");
}

CASE(out_of_device_memory) {
  OK(start());
  int *p = pinned(), *next;
  CUstream stream = new_stream();
  count(p, 32);
  std::vector<int*> taken;
  for (size_t size = size_t(1) << 62; size; size /= 2) {
    int code;
    while (!(code = take(&next, size))) taken.push_back(next);
    EXPECT(code == CUDA_ERROR_OUT_OF_MEMORY);
  }
  size_t available, total, pitch;
  OK(EITHER(cuMemGetInfo(&available, &total), cudaMemGetInfo(&available, &total)));
  EXPECT(available == 0);

  CUdeviceptr address;
  CUarray array;
  CUDA_ARRAY_DESCRIPTOR shape = {64, 64, CU_AD_FORMAT_FLOAT, 1};
  cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
  CUmemGenericAllocationHandle physical;
  CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUgraph graph;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  int in_graph = EITHER(cuMemAllocAsync(&address, 1, stream), cudaMallocAsync(&next, 1, stream));
  cuStreamEndCapture(stream, &graph);
  for (int code : {
           in_graph,
           take(&next, ~size_t(0)),
           EITHER(cuMemAllocManaged(&address, 1, 1), cudaMallocManaged(&next, 1)),
           // The page that holds `p` still has room.
           EITHER(cuMemAllocHost((void**)&next, 2 << 20), cudaMallocHost(&next, 2 << 20)),
           EITHER(cuMemAllocPitch(&address, &pitch, 1, 1, 4), cudaMallocPitch(&next, &pitch, 1, 1)),
           EITHER(cuMemAllocAsync(&address, 1, stream), cudaMallocAsync(&next, 1, stream)),
           EITHER(cuArrayCreate(&array, &shape), cudaMallocArray((cudaArray_t*)&array, &format, 64, 64)),
           (int)cuMemCreate(&physical, 2 << 20, &where, 0),
       }) {
    EXPECT(code == CUDA_ERROR_OUT_OF_MEMORY);
  }
  // Kernels still run, and none of this sticks.
  count(p, 64);
  *p = 0;
  OK(LAUNCH(meet, 2, 32, p, 0));
  OK(LAUNCH(allocate, 1, 1, p + 1, 16));
  OK(wait_for_device());
  EXPECT(p[0] == 64 && p[1] == 0);
  for (int* each : taken) OK(give(each));
  OK(take(&next, total / 2));
  OK(LAUNCH(allocate, 1, 1, p + 1, 16));
  OK(wait_for_device());
  EXPECT(p[1] == 1);
}

// Ctrl-C.

static void interrupt_soon() {
  sigevent event = {{}, SIGINT, SIGEV_SIGNAL};
  itimerspec soon = {{}, {0, 50'000'000}};
  timer_t timer;
  EXPECT(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, 0, &soon, nullptr));
}

CASE(interrupted) {
  signal(SIGINT, SIG_DFL);
  OK(start());
  begin_endless(pinned());
  interrupt_soon();
  wait_for_device();
}

CASE(interrupted_into_exit) {
  static int* memory;
  signal(SIGINT, [](int) { exit(3); });
  OK(start());
  OK(take(&memory, 4));
  last.run = [] { printf("free gave %d\n", give(memory)); };
  begin_endless(pinned());
  interrupt_soon();
  wait_for_device();
}

// No thread of the device may take the signal, which would end the process.
CASE(interrupt_awaited) {
  signal(SIGINT, SIG_DFL);
  OK(start());
  int* p = pinned();
  begin_endless(p);
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
  kill(getpid(), SIGINT);
  usleep(50'000);
  EXPECT(sigwaitinfo(&interrupt, nullptr) == SIGINT);
  p[1] = 1;
  OK(wait_for_device());
}

// Exiting.

CASE(exit_with_work_queued) {
  OK(start());
  int* p = pinned();
  OK(LAUNCH(add, 64, 32, p, 100));
  OK(LAUNCH(greet, 1, 1, p, 1));
  static int* counter = p;
  atexit([] {
    OK(LAUNCH(greet, 1, 1, counter, 2));
    usleep(200'000);
  });
  last.run = [p] { EXPECT(*p == 64 * 32 * 100); };
  exit(0);
}

// The kernel uses memory that a destructor unmaps, and other threads are inside calls.
CASE(exit_with_endless_work) {
  OK(start());
  int* p = (int*)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  OK(EITHER(cuMemHostRegister(p, 4096, 0), cudaHostRegister(p, 4096, 0)));
  begin_endless(p);
  static std::thread* waiting = new std::thread([] { start(), wait_for_device(); });
  static std::thread* launching = new std::thread([p] {
    for (start(); !LAUNCH(add, 1, 1, p, 0);) {}
  });
  last.run = [p] {
    munmap(p, 4096);
    waiting->join();
    launching->join();
    printf("waiting gave %d\n", wait_for_device());
    EITHER(cuDevicePrimaryCtxRelease(0), cudaDeviceReset());
    usleep(50'000);
  };
  exit(0);
}

CASE(exit_from_a_host_function) {
  OK(start());
  CUhostFn leave = [](void*) { exit(3); };
  OK(EITHER(cuLaunchHostFunc(0, leave, nullptr), cudaLaunchHostFunc(0, leave, nullptr)));
  wait_for_device();
  pause();
}

// It exits DELAY_MS after another thread began to compile, or to load the compiler.
CASE(exit_during_compiles) {
  OK(start());
  int* p = pinned();
  std::thread([p] {
    start();
    for (int threads = 1; threads <= 1024; threads++) LAUNCH(slow_to_compile, 1, threads, p, 0);
  }).detach();
  last.run = [] { usleep(300'000); };
  while (!threads_named("anywarp-jit") && atoi(getenv("DELAY_MS")) >= 0) {}
  usleep(1000 * abs(atoi(getenv("DELAY_MS"))));
  exit(0);
}

// Each launch has a block size of its own, and so is compiled where it is made.
CASE(calls_while_exiting) {
  static int* p;
  static auto work = [](const char* when, int threads) {
    OK(start());
    int* memory;
    OK(take(&memory, 4));
    count(p, threads);
    OK(LAUNCH(add, 1, threads, memory, 1, CU_STREAM_PER_THREAD));
    OK(give(memory));
    puts(when);
  };
  struct Local {
    const char* name;
    int threads;
    ~Local() { work(name, threads); }
  };
  atexit([] { printf("early handler gave %d\n", start()); });
  last.run = [] { printf("global gave %d\n", start()); };
  OK(start());
  count(p = pinned(), 1);
  std::thread([] {
    thread_local Local local = {"thread's variable", 2};
    work("thread", 3);
  }).join();
  thread_local Local own = {"main thread's variable", 4};
  static Local local = {"static", 6};
  atexit([] { work("late handler", 5); });
}

CASE(first_call_while_exiting) {
  last.run = [] {
    OK(start());
    count(pinned(), 32);
    puts("global");
  };
}

// Each child is forked while other threads may hold any of the device's locks, or be starting it.
CASE(fork_among_threads) {
  static volatile bool started, done;
  auto busy = [] {
    static int* p = (start(), pinned());
    for (start(); !done; started = true) LAUNCH(add, 0, 1, p, 1), LAUNCH(add, 2, 32, p, 1), wait_for_device();
  };
  std::thread threads[] = {std::thread(busy), std::thread(busy)};
  for (int i = 0, status, *memory; i < 100; i += started) {
    if (fork() == 0) {
      alarm(30);
      int code = EITHER(cuInit(0), cudaMalloc(&memory, 4));
      // The C library's own `exit` can hang in a child that was forked while a library was being loaded.
      if (!started) _exit(code != CUDA_ERROR_NOT_INITIALIZED && code != 0);
      exit(code != CUDA_ERROR_NOT_INITIALIZED);
    }
    EXPECT(wait(&status) > 0 && status == 0);
  }
  done = true;
  for (auto& thread : threads) thread.join();
  OK(start());
  count(pinned(), 32);
}

CASE(files) {
  OK(start());
  count(pinned(), 32);
  CUgraph graph;
  OK(cuGraphCreate(&graph, 0));
  OK(EITHER(cuGraphDebugDotPrint(graph, getenv("DOT"), 0), cudaGraphDebugDotPrint(graph, getenv("DOT"), 0)));
}
