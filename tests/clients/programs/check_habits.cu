// Habits of correct code that look like bugs, beside the bugs that they look like. See check.h.
#include "check.h"

struct Flags { unsigned kind : 4, index : 28; };
__global__ void set_bits(Flags *flags, bool both, int *out) {
  flags[threadIdx.x].kind = 1;
  __syncthreads();
  if (both) flags[threadIdx.x].index = 2;
  __syncthreads();
  atomicAdd(out, flags[63 - threadIdx.x].index);  // bit_field: unset-use
}
CASE(bit_field) { set_bits<<<1, 64>>>(unset<Flags>(64), !bug, filled(1)); }

__global__ void pad(int set, int wanted, float *out) {
  __shared__ float tile[64];
  if (threadIdx.x < set) tile[threadIdx.x] = 1;
  __syncthreads();
  float mine = tile[threadIdx.x];                      // discarded: unset-read
  out[threadIdx.x] = threadIdx.x < wanted ? mine : 0;  // discarded: other
}
CASE(discarded) { pad<<<1, 64>>>(40, bug ? 41 : 40, unset<float>(64)); }

__global__ void stage(const int *in, int wanted, int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = in[threadIdx.x];  // staged: unset-read
  __syncthreads();
  if (threadIdx.x < wanted) out[threadIdx.x] = tile[wanted - 1 - threadIdx.x];  // staged: other
}
CASE(staged) {
  int *in = unset(64);
  OK(cudaMemset(in, 0, 40 * sizeof(int)));
  stage<<<1, 64>>>(in, bug ? 41 : 40, unset(64));
}

struct Item { char tag; double weight; short count; };
struct Pair { double weight; int count; };
template <class T> __global__ void reverse(bool counted, T *out, double *sum) {
  __shared__ T tile[64];
  tile[threadIdx.x].weight = 2;
  if (counted) tile[threadIdx.x].count = 3;
  if constexpr (sizeof(T) == sizeof(Item)) tile[threadIdx.x].tag = 1;
  __syncthreads();
  T item = tile[63 - threadIdx.x];  // padding: unset-read
  out[threadIdx.x] = item;          // padding: other
  atomicAdd(sum, item.weight);
}
CASE(correct_padding) { reverse<<<1, 64>>>(true, unset<Item>(64), filled<double>(1)); }
CASE(padding) { reverse<<<1, 64>>>(!bug, unset<Pair>(64), filled<double>(1)); }

__global__ void widen(const unsigned char *in, int *out) { out[threadIdx.x] = in[threadIdx.x]; }  // widened: unset-read
CASE(widened) { widen<<<1, 8>>>(bug ? unset<unsigned char>(8) : filled<unsigned char>(8), unset(8)); }

__global__ void print(const float *in) { printf("%.0s", "", *in); }  // printed: unset-read
CASE(printed) { print<<<1, 1>>>(bug ? unset<float>(1) : filled<float>(1)); }

// Only the writers fence.
__global__ void total(bool fenced, int *parts, unsigned *ticket, int *sum) {
  __shared__ bool last;
  if (threadIdx.x == 0) parts[blockIdx.x] = 64;  // ticket: other
  __threadfence();
  if (threadIdx.x == 0) last = atomicInc(ticket, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (fenced) __threadfence();
  if (last && threadIdx.x < gridDim.x) atomicAdd(sum, parts[threadIdx.x]);  // ticket: unfenced-ticket
}
CASE(ticket) { total<<<8, 32>>>(!bug, unset(8), filled<unsigned>(1), filled(1)); }

__global__ void rotate(bool bug, int *out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x + 1;  // neighbours: other
  if (!bug) __syncthreads();
  out[threadIdx.x] = tile[(threadIdx.x + 1) % 64];  // neighbours: race
}
CASE(neighbours) { rotate<<<1, 64>>>(bug, unset(64)); }

template <class Index> __global__ void mark(char *p, Index row, Index stride) {
  p[row * stride] = 1;  // wrapped: out-of-bounds, wrapped_below_zero: out-of-bounds
}
CASE(wrapped) {
  char *p = unset<char>(33000ul * 65536 + 1);
  bug ? mark<int><<<1, 1>>>(p, 33000, 65536) : mark<long><<<1, 1>>>(p, 33000, 65536);
}
CASE(wrapped_below_zero) { mark<unsigned><<<1, 1>>>(unset<char>(8), bug ? -1 : 1, 2); }

__global__ void split(bool bug, float *p) {
  if (bug && threadIdx.x < 16) {
    p[threadIdx.x] = sqrtf(p[threadIdx.x]);
    __syncthreads();  // split_warp: deadlock
    p[32 + threadIdx.x] = p[threadIdx.x + 16] * 2;
  } else {
    p[threadIdx.x] = 1;
    __syncthreads();  // split_warp: other
    p[64 + threadIdx.x] = expf(p[31 - threadIdx.x]);
  }
}
CASE(split_warp) { split<<<1, 32>>>(bug, filled<float>(96)); }
