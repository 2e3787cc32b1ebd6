// Races within a kernel, collectives and barriers. See check.h.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>
#include <mma.h>

#include "check.h"

namespace cg = cooperative_groups;

template <int BARRIER> __global__ void exchange(int partner, int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x;  // between_warps: other, within_warp: other, wrong_barrier: other, half_warp: other
  if (BARRIER == 1) __syncwarp(threadIdx.x & 16 ? 0xffff0000 : 0xffff);
  if (BARRIER == 2) __syncwarp();
  if (BARRIER == 3) __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x ^ partner];  // between_warps: race, within_warp: race, wrong_barrier: race, half_warp: race
}
CASE(between_warps) { (bug ? exchange<0> : exchange<3>)<<<1, 64>>>(32, unset(64)); }
CASE(within_warp) { (bug ? exchange<0> : exchange<2>)<<<1, 64>>>(1, unset(64)); }
CASE(wrong_barrier) { (bug ? exchange<2> : exchange<3>)<<<1, 64>>>(32, unset(64)); }
CASE(half_warp) { exchange<1><<<1, 64>>>(bug ? 16 : 8, unset(64)); }

__global__ void reuse_tile(bool barrier, int rounds, int *out) {
  __shared__ int tile[64];
  int sum = 0;
  for (int round = 0; round < rounds; round++) {
    tile[threadIdx.x] = round;  // overwritten_early: race
    __syncthreads();
    sum += tile[63 - threadIdx.x];  // overwritten_early: other
    if (barrier) __syncthreads();
  }
  out[threadIdx.x] = sum;
}
CASE(overwritten_early) { reuse_tile<<<1, 64>>>(!bug, 3, unset(64)); }

__global__ void increment(bool atomic, int *total) {
  if (atomic) atomicAdd(total, 1);
  else *total += 1;  // between_blocks: race
}
CASE(between_blocks) { increment<<<4, 1>>>(!bug, filled(1)); }

__global__ void smooth(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  out[i] = in[i - 1] + in[i + 1] + i;  // in_place: race
}
CASE(in_place) {
  int *in = filled(258);
  smooth<<<4, 64>>>(in, bug ? in : unset(258));
}

__global__ void last_reader_writes(int *value, int *other, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = *value;  // many_readers: other
  __syncthreads();
  if (i == 255) *other = 5;  // many_readers: race
}
CASE(many_readers) {
  int *value = filled(2);
  last_reader_writes<<<4, 64>>>(value, bug ? value : value + 1, unset(256));
}

__global__ void write_bytes(char *out, int shift) {
  out[threadIdx.x >> shift] = threadIdx.x;  // one_byte: race
}
CASE(one_byte) { write_bytes<<<1, 64>>>(unset<char>(64), bug); }

__global__ void read_total(bool barrier, int *total, int *out) {
  atomicAdd(total, 1);  // atomic_and_plain: other
  if (barrier) __syncthreads();
  if (threadIdx.x == 63) *out = *total;  // atomic_and_plain: race
}
CASE(atomic_and_plain) { read_total<<<1, 64>>>(!bug, filled(1), unset(1)); }

__global__ void scoped_add(bool narrow, int *total) {
  if (narrow) atomicAdd_block(total, 1);  // narrow_atomic: race
  else atomicAdd(total, 1);
}
CASE(narrow_atomic) { scoped_add<<<2, 32>>>(bug, filled(1)); }

enum Fence { NONE, BLOCK, DEVICE };
__device__ void fence(Fence kind) {
  if (kind == BLOCK) __threadfence_block();
  if (kind == DEVICE) __threadfence();
}
__global__ void hand_off(Fence writer, Fence reader, int *data, int *flag, int *out) {
  if (blockIdx.x == 1) {
    *data = 42;  // missing_fence: other, narrow_fence: other, missing_acquire: other
    fence(writer);
    atomicExch(flag, 1);
  } else {
    while (atomicAdd(flag, 0) == 0) {}
    fence(reader);
    *out = *data;  // missing_fence: race, narrow_fence: race, missing_acquire: race
  }
}
CASE(missing_fence) { hand_off<<<2, 1>>>(bug ? NONE : DEVICE, DEVICE, filled(1), filled(1), unset(1)); }
CASE(narrow_fence) { hand_off<<<2, 1>>>(bug ? BLOCK : DEVICE, DEVICE, filled(1), filled(1), unset(1)); }
CASE(missing_acquire) { hand_off<<<2, 1>>>(DEVICE, bug ? NONE : DEVICE, filled(1), filled(1), unset(1)); }

template <cuda::memory_order STORE> __global__ void publish(int *data, int *flag, int *out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 0) {
    *data = 42;  // relaxed_flag: other
    ready.store(1, STORE);
  } else {
    while (!ready.load(cuda::memory_order_acquire)) {}
    *out = *data;  // relaxed_flag: race
  }
}
CASE(relaxed_flag) {
  (bug ? publish<cuda::memory_order_relaxed> : publish<cuda::memory_order_release>)<<<2, 1>>>(filled(1), filled(1), unset(1));
}

__global__ void locked(Fence kind, int *lock, int *total) {
  while (atomicCAS(lock, 0, 1)) {}
  fence(kind);
  *total += 1;  // unfenced_lock: race
  fence(kind);
  atomicExch(lock, 0);
}
CASE(unfenced_lock) {
  int *total = filled(1);
  locked<<<4, 64>>>(bug ? NONE : DEVICE, filled(1), total);
  EXPECT(bug || fetch(total) == 256);
}

__global__ void last_block_sums(Fence kind, int *parts, unsigned *done, int *out) {
  __shared__ bool last;
  parts[blockIdx.x * blockDim.x + threadIdx.x] = 1;  // last_block: other
  fence(kind);
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(done, 1) == gridDim.x - 1;
  __syncthreads();
  if (!last) return;
  __threadfence();
  int sum = 0;
  for (int block = 0; block < gridDim.x; block++) sum += parts[block * blockDim.x + threadIdx.x];  // last_block: race
  out[threadIdx.x] = sum;
  if (threadIdx.x == 0) *done = 0;
}
CASE(last_block) {
  int *out = unset(64), *parts = unset(500 * 64);
  unsigned *done = filled<unsigned>(1);
  for (int round = 0; round < 2; round++) last_block_sums<<<500, 64>>>(bug ? NONE : DEVICE, parts, done, out);
  EXPECT(bug || fetch(out) == 500);
}

__global__ void rotate(bool whole, int *data, int *out) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank(), sum = 0;
  for (int round = 0; round < 3; round++) {
    data[i] = round + 1;  // grid_sync: other
    if (whole) grid.sync(); else __syncthreads();
    sum += data[(i + 64) % grid.size()];  // grid_sync: race
    grid.sync();
  }
  out[i] = sum;
}
CASE(grid_sync) {
  bool whole = !bug;
  int *data = filled(256), *out = unset(256);
  void *arguments[] = {&whole, &data, &out};
  cudaLaunchCooperativeKernel((void *)rotate, 4, 64, arguments);
  EXPECT(bug || fetch(out) == 6);
}

__global__ void __cluster_dims__(2) neighbours(bool before, bool after, int *out) {
  __shared__ int tile[32];
  cg::cluster_group cluster = cg::this_cluster();
  tile[threadIdx.x] = 0;
  cluster.sync();
  tile[threadIdx.x] = blockIdx.x;  // cluster_race: other
  if (before) cluster.sync();
  int *theirs = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
  out[blockIdx.x * 32 + threadIdx.x] = theirs[threadIdx.x];  // cluster_race: race, cluster_exit: use-after-free
  if (after) cluster.sync();
}
CASE(cluster_race) { neighbours<<<4, 32>>>(!bug, true, unset(128)); }
CASE(cluster_exit) { neighbours<<<4, 32>>>(true, !bug, unset(128)); }

__global__ void producer_consumer(bool ordered, int *out) {
  __shared__ int box[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) box[lane] = 0;
  __syncthreads();
  if (threadIdx.x < 32) {
    if (!ordered) asm volatile("bar.arrive 1, 64;" ::: "memory");
    box[lane] = lane + 1;  // named_barrier: other
    if (ordered) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (threadIdx.x < 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = box[lane];  // named_barrier: race
  }
}
CASE(named_barrier) { producer_consumer<<<1, 96>>>(!bug, unset(32)); }

template <int AHEAD> __global__ void pipelined(const int *in, int *out) {
  __shared__ int stage[2][64];
  int sum = 0;
  for (int round = 0; round <= 4; round++) {
    if (round < 4) __pipeline_memcpy_async(&stage[round & 1][threadIdx.x], &in[round * 64 + threadIdx.x], 4);  // unawaited_copy: other
    __pipeline_commit();
    if (round == 0) continue;
    __pipeline_wait_prior(AHEAD);
    __syncthreads();
    sum += stage[(round - 1) & 1][63 - threadIdx.x];  // unawaited_copy: race
    __syncthreads();
  }
  __pipeline_wait_prior(0);
  out[threadIdx.x] = sum;
}
CASE(unawaited_copy) {
  int *out = unset(64);
  (bug ? pipelined<2> : pipelined<1>)<<<1, 64>>>(filled(256, 1), out);
  EXPECT(bug || fetch(out) == 4);
}

__global__ void with_mbarrier(bool wait, const int4 *in, int *out) {
  __shared__ int4 tile[64];
  __shared__ int ids[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, 64);
  ids[threadIdx.x] = 0;
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
  barrier.arrive_and_wait();
  ids[threadIdx.x] = tile[63 - threadIdx.x].x;  // unawaited_mbarrier: other
  auto token = barrier.arrive();
  if (wait) barrier.wait(std::move(token));
  out[threadIdx.x] = ids[63 - threadIdx.x];  // unawaited_mbarrier: race
}
CASE(unawaited_mbarrier) { with_mbarrier<<<1, 64>>>(!bug, (int4 *)filled(256, 1), unset(64)); }

__global__ void raise_flag(bool everyone, int *flag) {
  if (everyone || threadIdx.x + blockIdx.x == 0) *flag = 1;  // same_value: same-value
}
CASE(same_value) { raise_flag<<<2, 64>>>(bug, filled(1)); }

template <bool SYNC> __global__ void old_reduction(int *out) {
  __shared__ volatile int tile[64];
  int i = threadIdx.x;
  tile[i] = i;
  __syncthreads();
  if (i >= 32) return;
  for (int step = 32; step > 0; step /= 2) {
    if (SYNC) {
      int sum = tile[i] + tile[i + step];
      __syncwarp();
      tile[i] = sum;
      __syncwarp();
    } else {
      tile[i] += tile[i + step];  // volatile_warp: warp-synchronous
    }
  }
  if (i == 0) *out = tile[0];
}
CASE(volatile_warp) { (bug ? old_reduction<false> : old_reduction<true>)<<<1, 64>>>(unset(1)); }

__global__ void vote(unsigned mask, int *out) {
  out[threadIdx.x] = __ballot_sync(mask, threadIdx.x & 1);  // caller_left_out: bad-mask
}
CASE(caller_left_out) { vote<<<1, 32>>>(bug ? 0xfffffffe : FULL, unset(32)); }

__global__ void broadcast(int source, int *out) {
  if (threadIdx.x >= 16) return;
  out[threadIdx.x] = __shfl_sync(0xffff, threadIdx.x * 3, source);  // absent_lane: bad-shuffle
}
CASE(absent_lane) { broadcast<<<1, 32>>>(bug ? 20 : 10, unset(32)); }

__global__ void warp_sum(bool guard, int *out) {
  int sum = 1;
  for (int step = 16; step > 0; step /= 2) {
    int more = __shfl_down_sync(FULL, sum, step);  // short_warp: bad-shuffle
    if (!guard || threadIdx.x + step < blockDim.x) sum += more;
  }
  if (threadIdx.x == 0) *out = sum;  // short_warp: other
}
CASE(short_warp) { warp_sum<<<1, 20>>>(!bug, unset(1)); }

__global__ void two_barriers(int second) {
  if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");  // deadlock: deadlock
  else asm volatile("bar.sync %0, 64;" ::"r"(second));    // deadlock: other
}
CASE(deadlock) { two_barriers<<<1, 64>>>(bug ? 2 : 1); }

__global__ void spin(volatile int *flag) {
  if (threadIdx.x == 0) while (!*flag) {}  // spinning: timeout
  __syncthreads();                         // spinning: other
  flag[1 + threadIdx.x] = 1;
}
CASE(spinning) { spin<<<1, 64>>>(filled(65, bug ? 0 : 1)); }

__global__ void volatile_parts(Fence kind, volatile int *parts, unsigned *done, int *out) {
  parts[blockIdx.x] = 1;  // unfenced_volatile: other
  fence(kind);
  if (atomicInc(done, gridDim.x) != gridDim.x - 1) return;
  int sum = 0;
  for (int block = 0; block < gridDim.x; block++) sum += parts[block];  // unfenced_volatile: volatile-hand-off
  *out = sum;
}
CASE(unfenced_volatile) { volatile_parts<<<8, 1>>>(bug ? NONE : DEVICE, unset(8), filled<unsigned>(1), unset(1)); }

__global__ void add_by_cas(unsigned long long *total) {
  unsigned long long old = *total, assumed;
  do {
    assumed = old;
    old = atomicCAS(total, assumed, __double_as_longlong(__longlong_as_double(assumed) + 1));
  } while (assumed != old);
}
CASE(correct_cas_loop) {
  double *total = filled<double>(1);
  add_by_cas<<<4, 64>>>((unsigned long long *)total);
  EXPECT(fetch(total) == 256);
}

__global__ void flag_in_warp(int *out) {
  __shared__ volatile int flag;
  __shared__ int data;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 5) {
    data = 42;
    __threadfence_block();
    flag = 1;
  } else {
    while (!flag) {}
    __threadfence_block();
    out[threadIdx.x] = data;
  }
}
CASE(correct_volatile_flag) {
  int *out = unset(64);
  flag_in_warp<<<1, 64>>>(out);
  EXPECT(fetch(out) == 42);
}

__global__ void leader_acquires(int *data, int *flag, int *out) {
  cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
  if (blockIdx.x == 0) {
    data[threadIdx.x] = 42;
    __syncwarp();
    if (threadIdx.x == 0) ready.store(1, cuda::memory_order_release);
  } else {
    while (!__shfl_sync(FULL, threadIdx.x == 0 && ready.load(cuda::memory_order_acquire), 0)) {}
    out[threadIdx.x] = data[threadIdx.x];
  }
}
CASE(correct_flag_by_shuffle) {
  int *out = unset(32);
  leader_acquires<<<2, 32>>>(unset(32), filled(1), out);
  EXPECT(fetch(out + 31) == 42);
}

__global__ void with_groups(const int *in, int *out) {
  __shared__ int tile[128];
  cg::thread_block block = cg::this_thread_block();
  cg::memcpy_async(block, tile, in, sizeof tile);
  cg::wait(block);
  int sum = cg::reduce(cg::tiled_partition<64>(block), tile[127 - threadIdx.x], cg::plus<int>());
  sum += cg::reduce(cg::tiled_partition<8>(block), 1, cg::plus<int>());
  if (threadIdx.x % 3 == 0) sum += cg::reduce(cg::coalesced_threads(), 0.0f, cg::plus<float>());
  out[threadIdx.x] = sum;
}
CASE(correct_groups) {
  int *out = unset(128);
  with_groups<<<1, 128>>>(filled(128, 1), out);
  EXPECT(fetch(out) == 72);
}

__global__ void with_pipeline(const int *in, int *out) {
  __shared__ int stage[2][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  cg::thread_block block = cg::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int round = 0, fetched = 0; round < 6; round++) {
    for (; fetched < 6 && fetched < round + 2; fetched++) {
      pipe.producer_acquire();
      cuda::memcpy_async(block, stage[fetched & 1], in + 64 * fetched, sizeof stage[0], pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    sum += stage[round & 1][63 - threadIdx.x];
    pipe.consumer_release();
  }
  out[threadIdx.x] = sum;
}
CASE(correct_pipeline) {
  int *out = unset(64);
  with_pipeline<<<1, 64>>>(filled(384, 1), out);
  EXPECT(fetch(out) == 6);
}

__global__ void with_tensor_cores(float *out) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half ones[256];
  __shared__ __align__(32) float product[256];
  for (int i = threadIdx.x; i < 256; i += 32) ones[i] = 1.0f;
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, ones, 16);
  load_matrix_sync(b, ones, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(product, c, 16, mem_row_major);
  __syncwarp();
  out[threadIdx.x] = product[threadIdx.x * 8];
}
CASE(correct_tensor_cores) {
  float *out = unset<float>(32);
  with_tensor_cores<<<1, 32>>>(out);
  EXPECT(fetch(out) == 16);
}
