// Barriers that the threads of a block do not reach together. `barriers NAME THREADS SPLIT` runs a kernel in which
// the first SPLIT threads go one way, and prints a digest of its results, or "hangs" if it does not end well.
#include <cooperative_groups.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define ASM(text) asm volatile(text ::: "memory")
#define UNALIGNED() ASM("barrier.sync 0;")
#define COUNTED(text) asm volatile(text ::"r"(n) : "memory")
#define SYNC() __syncthreads()

struct Case {
  const char* name;
  void (*kernel)(int*, int);
  Case* next;
  static inline Case* first;
  Case(const char* name, void (*kernel)(int*, int)) : name(name), kernel(kernel), next(first) { first = this; }
};

#define KERNEL(name, ...)                                   \
  __global__ void name(int* p, int split) {                 \
    __shared__ int s[128];                                  \
    int t = threadIdx.x, n = blockDim.x, other = n - 1 - t; \
    bool low = t < split;                                   \
    __VA_ARGS__                                             \
  }                                                         \
  Case case_##name(#name, name);

// The arms differ, so that the compiler cannot merge them.
#define ARMS(first, second)              \
  if (low) {                             \
    s[t] = p[t] * 3 + 1;                 \
    first;                               \
    p[128 + t] = s[other] * 2;           \
  } else {                               \
    s[t] = p[t] ^ 77;                    \
    second;                              \
    p[256 + t] = s[other] / (t + 1) + 5; \
  }
#define ONE_ARM(barrier)   \
  if (low) {               \
    s[t] = p[t] / (t + 1); \
    barrier;               \
    p[128 + t] = s[t ^ 1]; \
  }
#define UNEVEN_TRIPS                              \
  int sum = 0;                                    \
  for (int i = t; i < n * p[1] + split; i += n) { \
    s[t] = p[i];                                  \
    SYNC();                                       \
    sum += s[t ^ 1];                              \
    SYNC();                                       \
  }
#define SHRINKING_SUM                \
  s[t] = p[t];                       \
  SYNC();                            \
  for (int d = n / 2; d > 0; d /= 2) \
    if (t < d) {                     \
      s[t] += s[t + d];              \
      SYNC();                        \
    }
#define CLUSTER(how, mark) ASM("barrier.cluster.arrive" how "; barrier.cluster.wait" how "; // " mark)
#define MATRIX(mark) asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1; // " mark : "=r"(p[384 + t]) : "r"(t))

__device__ __noinline__ void called() { SYNC(); }

KERNEL(arms, ARMS(SYNC(), SYNC()))
KERNEL(arms_then_common, ARMS(SYNC(), SYNC()) SYNC(); p[384 + t] = s[t ^ 1];)
KERNEL(arms_unaligned, ARMS(UNALIGNED(), UNALIGNED()))
KERNEL(arms_first_aligned, ARMS(SYNC(), UNALIGNED()))
KERNEL(arms_second_aligned, ARMS(UNALIGNED(), SYNC()))
KERNEL(arms_voting, ARMS(p[384 + t] = __syncthreads_count(t & 1), p[384 + t] = __syncthreads_count(t & 2)))
KERNEL(arms_group, auto block = cooperative_groups::this_thread_block(); ARMS(block.sync(), block.sync()))
KERNEL(arms_counted, ARMS(COUNTED("bar.sync 1, %0;"), COUNTED("bar.sync 1, %0; // second")))
KERNEL(arms_cluster, ARMS(CLUSTER(".aligned", "first"), CLUSTER(".aligned", "second")))
KERNEL(arms_cluster_unaligned, ARMS(CLUSTER("", "first"), CLUSTER("", "second")))
KERNEL(arms_called, ARMS(called(), called()))
KERNEL(arms_arriving,
  if (t >= 32) {
    COUNTED("bar.sync 1, %0;");
  } else {
    ARMS(COUNTED("bar.arrive 1, %0;"); other = t, COUNTED("bar.arrive 1, %0; // second"); other = t)
  })
KERNEL(arms_matrix, other = t; ARMS(MATRIX("first"), MATRIX("second")))
KERNEL(others_return, if (!low) return; ONE_ARM(SYNC()))
KERNEL(others_skip, ONE_ARM(SYNC()) p[256 + t] = p[t] * 5;)
KERNEL(others_skip_then_common, ONE_ARM(SYNC()) p[256 + t] = p[t] * 5; SYNC(); p[384 + t] = 1;)
KERNEL(others_skip_unaligned, ONE_ARM(UNALIGNED()) p[256 + t] = p[t] * 5; UNALIGNED(); p[384 + t] = 1;)
KERNEL(others_skip_then_shuffle, ONE_ARM(SYNC()) p[256 + t] = __shfl_xor_sync(~0u, p[t], 16);)
KERNEL(uneven_trips, UNEVEN_TRIPS p[256 + t] = sum;)
KERNEL(uneven_trips_then_common, UNEVEN_TRIPS s[t] = sum; SYNC(); p[256 + t] = s[t];)
KERNEL(shrinking_sum, SHRINKING_SUM if (t == 0) p[256] = s[0];)
KERNEL(shrinking_sum_then_common, SHRINKING_SUM SYNC(); p[256 + t] = s[0];)
KERNEL(alternate_trips,
  for (int i = 0; i < 4 * p[1]; i++) {
    if ((i & 1) == low) continue;
    s[t] = p[i] / (t + 1);
    SYNC();
    p[256 + t] += s[t];
  })
KERNEL(after_a_lock,
  if (t == 0) s[0] = s[1] = 0;
  SYNC();
  if (low) {
    while (atomicCAS(s, 0, 1)) continue;
    ((volatile int*)s)[1] += t;
    __threadfence_block();
    atomicExch(s, 0);
  }
  SYNC();
  p[256 + t] = s[1];)

int main(int, char** argv) {
  Case* chosen = Case::first;
  while (strcmp(chosen->name, argv[1]) != 0) chosen = chosen->next;
  int host[512], *p;
  for (int i = 0; i < 512; i++) host[i] = i < 256 ? i * i % 1009 : 0;
  cudaMalloc(&p, sizeof host);
  cudaMemcpy(p, host, sizeof host, cudaMemcpyHostToDevice);
  chosen->kernel<<<1, atoi(argv[2])>>>(p, atoi(argv[3]));
  // A GPU never ends such a kernel, where anywarp ends it with an error.
  for (int left = getenv("GPU") ? 300 : 1 << 20; cudaStreamQuery(0) == cudaErrorNotReady && left; left--) usleep(1000);
  if (cudaStreamQuery(0) != cudaSuccess) {
    puts("hangs");
    fflush(stdout);
    _exit(0);
  }
  cudaMemcpy(host, p, sizeof host, cudaMemcpyDeviceToHost);
  unsigned digest = 0;
  for (int value : host) digest = digest * 31 + value;
  printf("%08x\n", digest);
}
