// What every random kernel starts with. For the host it also stands in for CUDA, with a coroutine for each thread.
typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;

#ifdef __CUDACC__
#define INLINE __device__ inline
#define OUTLINE __device__ __noinline__
#else
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define INLINE inline
#define OUTLINE static
#define __global__
#define __constant__
#define __shared__ static

struct Triple { u32 x, y, z; };
static Triple threadIdx, blockIdx, blockDim;
enum { MOST_THREADS = 128 };
static ucontext_t scheduler, threads[MOST_THREADS];
static u32 current, thread_count, passed[MOST_THREADS];

struct Meeting { u32 arrived, round; };
static void meet(Meeting& meeting, u32 members) {
  u32 round = meeting.round;
  if (++meeting.arrived == members) meeting = {0, round + 1};
  while (meeting.round == round) swapcontext(&threads[current], &scheduler);
}
static void __syncthreads() {
  static Meeting block;
  meet(block, thread_count);
}
// The mask always names the whole warp.
static u32 exchange(u32 mask, u32 value, u32 argument, u32 (*read)(const u32* lanes, u32 mask, u32 argument)) {
  static Meeting warps[MOST_THREADS / 32];
  passed[current] = value;
  meet(warps[current / 32], __builtin_popcount(mask));
  u32 result = read(passed + (current & ~31), mask, argument);
  meet(warps[current / 32], __builtin_popcount(mask));
  return result;
}
static u32 __shfl_sync(u32 mask, u32 value, u32 lane) {
  return exchange(mask, value, lane, [](const u32* lanes, u32, u32 lane) { return lanes[lane]; });
}
static u32 __ballot_sync(u32 mask, bool vote) {
  return exchange(mask, vote, 0, [](const u32* lanes, u32 mask, u32) {
    u32 votes = 0;
    for (u32 lane = 0; lane < 32; lane++) votes |= lanes[lane] << lane;
    return votes & mask;
  });
}
static u32 __reduce_add_sync(u32 mask, u32 value) {
  return exchange(mask, value, 0, [](const u32* lanes, u32 mask, u32) {
    u32 sum = 0;
    for (u32 lane = 0; lane < 32; lane++) sum += mask >> lane & 1 ? lanes[lane] : 0;
    return sum;
  });
}
static bool __any_sync(u32 mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
static bool __all_sync(u32 mask, bool vote) { return __ballot_sync(mask, vote) == mask; }
static void atomicAdd(u32* at, u32 value) { *at += value; }
static void atomicXor(u32* at, u32 value) { *at ^= value; }
static void atomicMax(u32* at, u32 value) { *at = *at > value ? *at : value; }
static int __popc(u32 x) { return __builtin_popcount(x); }
static int __popcll(u64 x) { return __builtin_popcountll(x); }
static int __ffs(u32 x) { return __builtin_ffs(x); }
static int __clz(u32 x) { return x ? __builtin_clz(x) : 32; }
static u32 __umulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
static u64 __umul64hi(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }

// Reads the input from standard input, and writes each thread's result to standard output.
static void launch(void (*entry)(const u32*, u64*, u32), u32 blocks, Triple size, u32 argument) {
  static struct { void (*entry)(const u32*, u64*, u32); u32 argument, running; } job;
  static u32 input[1024];
  static u64 output[4 * MOST_THREADS];
  static char stacks[MOST_THREADS][1 << 16];
  static bool ended[MOST_THREADS];
  if (fread(input, sizeof input, 1, stdin) != 1) exit(1);
  blockDim = size;
  thread_count = size.x * size.y * size.z;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    job = {entry, argument, thread_count};
    for (u32 thread = 0; thread < thread_count; thread++) {
      ended[thread] = false;
      getcontext(&threads[thread]);
      threads[thread].uc_stack = {stacks[thread], 0, sizeof *stacks};
      threads[thread].uc_link = &scheduler;
      makecontext(&threads[thread], [] {
        job.entry(input, output, job.argument);
        ended[current] = true;
        job.running--;
      }, 0);
    }
    for (current = 0; job.running; current = (current + 1) % thread_count) {
      threadIdx = {current % size.x, current / size.x % size.y, current / size.x / size.y};
      if (!ended[current]) swapcontext(&scheduler, &threads[current]);
    }
  }
  fwrite(output, 8, blocks * thread_count, stdout);
}
#endif

template <class T> INLINE bool divides(T b) { return b != 0 && (T(-1) > 0 || b != T(-1)); }
template <class T> INLINE T quotient(T a, T b) { return divides(b) ? T(a / b) : a; }
template <class T> INLINE T rest(T a, T b) { return divides(b) ? T(a % b) : a; }
template <class T> INLINE T least(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T most(T a, T b) { return a > b ? a : b; }

__constant__ const u32 TABLE[8] = {3, 0xffffffff, 77, 0x80000000, 12345, 9, 0, 1};
