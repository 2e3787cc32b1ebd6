// Device code that leans on the compiler and on libcu++. Each case compares the device with the host.

// Calls of every kind. They need no header, so that clang can compile them as well as nvcc.
#define BOTH __attribute__((host, device, noinline))

struct Record {
  char tag;
  short parts[5];
  double weight;
};

BOTH inline Record rotate(Record record, unsigned by) {
  Record turned = {char(record.tag + 1), {}, record.weight * 2};
  for (unsigned i = 0; i < 5; i++) turned.parts[i] = record.parts[(i + by) % 5];
  return turned;
}

BOTH inline unsigned ackermann(unsigned m, unsigned n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

struct Shape {
  BOTH virtual unsigned area(unsigned scale) const { return scale; }
  BOTH unsigned twice(unsigned scale) const { return 2 * area(scale); }
};
struct Square : Shape {
  unsigned side = 3;
  BOTH unsigned area(unsigned scale) const override { return side * side * scale; }
};
struct Pair : Shape {
  const Shape *left, *right;
  BOTH unsigned area(unsigned scale) const override { return left->area(scale) + right->area(scale + 1); }
};

BOTH inline unsigned choose(unsigned which, unsigned x) {
  switch (which % 9) {
    case 0: return x + 5;
    case 1: return x * x;
    case 2: x ^= 0x55;  // Falls through.
    case 3: return x >> 1;
    case 4: return ackermann(1, x % 4);
    case 5: return "a string in global memory"[x % 20];
    case 6: return unsigned((static_cast<unsigned __int128>(x) << 70) / 1000003);
    default: return ~x;
  }
}

BOTH inline unsigned mix(unsigned i) {
  Record record = rotate({char(i), {1, 2, short(i), 4, 5}, i * 0.5}, i);
  Shape plain;
  Square square;
  Pair inner, outer;
  inner.left = &plain, inner.right = &square, outer.left = &inner, outer.right = i % 2 ? &plain : &inner;
  const Shape* shapes[] = {&plain, &square, &outer};
  unsigned (Shape::*method)(unsigned) const = i % 5 < 2 ? &Shape::area : &Shape::twice;
  unsigned (*function)(unsigned, unsigned) = i % 4 ? choose : ackermann;
  unsigned sum = record.tag + record.parts[1] * 7 + unsigned(record.weight);
  return (sum * 31 + (shapes[i % 3]->*method)(i)) * 31 + function(i % 4 ? i : i % 3, i % 4 ? i * 3 : 2);
}

extern "C" __attribute__((global)) void mix_all(unsigned* out) {
  unsigned i;
  asm("{ .reg .b32 a, b, c; mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x; mov.u32 c, %%tid.x; mad.lo.u32 %0, a, b, c; }" : "=r"(i));
  out[i] = mix(i);
}

#ifndef __clang__
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cmath>
#include <cuda/barrier>

#include "cases.h"

namespace cg = cooperative_groups;

static void check_calls(const void* kernel) {
  unsigned* out = zeros<unsigned>(96);
  void* arguments[] = {&out};
  OK(cudaLaunchKernel(kernel, 2, 48, arguments));
  std::vector<unsigned> got = download(out, 96);
  for (int i = 0; i < 96; i++) EXPECT(got[i] == mix(i));
}

CASE(calls) { check_calls(reinterpret_cast<const void*>(mix_all)); }

// The variable PTX names a file that another compiler made from this one.
CASE(calls_in_a_file) {
  cudaLibrary_t library;
  cudaKernel_t kernel;
  OK(cudaLibraryLoadFromFile(&library, getenv("PTX"), nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "mix_all"));
  check_calls(kernel);
}

struct Counter {
  int value;
  __device__ explicit Counter(int start) : value(start) {}
  __device__ virtual int next() { return ++value; }
  __device__ virtual ~Counter() {}
};
struct Doubler : Counter {
  using Counter::Counter;
  __device__ int next() override { return value *= 2; }
};
__global__ void make(Counter** all) { all[threadIdx.x] = threadIdx.x % 2 ? new Doubler(threadIdx.x) : new Counter(threadIdx.x); }
__global__ void use(Counter** all, int* out) {
  out[threadIdx.x] = all[threadIdx.x]->next();
  delete all[threadIdx.x];
}

CASE(objects_outlive_their_kernel) {
  Counter** all = zeros<Counter*>(40);
  int* out = zeros<int>(40);
  make<<<1, 40>>>(all);
  use<<<1, 40>>>(all, out);
  std::vector<int> got = download(out, 40);
  for (int i = 0; i < 40; i++) EXPECT(got[i] == (i % 2 ? i * 2 : i + 1));
}

const int FUNCTIONS = 12;
template <class T> __host__ __device__ T apply(int which, T x) {
  switch (which) {
    case 0: return exp(x);
    case 1: return log(x);
    case 2: return sin(x * 1024 * 1024);
    case 3: return cos(x);
    case 4: return pow(x, T(2.5));
    case 5: return tanh(x);
    case 6: return erf(x);
    case 7: return atan2(x, T(-3));
    case 8: return cbrt(x);
    case 9: return fmod(x, T(0.375));
    case 10: return hypot(x, T(7));
    default: return tgamma(x);
  }
}
template <class T> __global__ void functions(T* out) { out[blockIdx.x * 64 + threadIdx.x] = apply(blockIdx.x, T(threadIdx.x + 1) / 4); }
template <class T> void check_functions(double tolerance) {
  T* out = zeros<T>(FUNCTIONS * 64);
  functions<<<FUNCTIONS, 64>>>(out);
  std::vector<T> got = download(out, FUNCTIONS * 64);
  for (int i = 0; i < FUNCTIONS * 64; i++) {
    double wanted = apply(i / 64, double(i % 64 + 1) / 4);
    EXPECT(std::fabs(got[i] - wanted) <= tolerance * std::fabs(wanted));
  }
}

CASE(mathematics) {
  check_functions<float>(1e-6);
  check_functions<double>(4e-15);
}

__host__ __device__ float through_small_formats(float x) {
  __half2 pair = __hmul2(__floats2half2_rn(x, 3), __floats2half2_rn(x, x));
  return __low2float(pair) + __high2float(pair) + float(__nv_bfloat16(x) * __nv_bfloat16(x)) + float(__nv_fp8_e4m3(x));
}
__global__ void small_formats(float* out) { out[threadIdx.x] = through_small_formats(threadIdx.x * 0.3701171875f); }

CASE(small_formats) {
  float* out = zeros<float>(128);
  small_formats<<<1, 128>>>(out);
  std::vector<float> got = download(out, 128);
  for (int i = 0; i < 128; i++) EXPECT(got[i] == through_small_formats(i * 0.3701171875f));
}

// Tiles of two warps keep their scratch space in the shared memory that a GPU reserves.
__global__ void staged_sums(const int* in, int* out) {
  __shared__ alignas(16) int staged[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<64>(block);
  if (block.thread_rank() == 0) init(&arrived, block.size());
  block.sync();
  int sum = 0;
  for (int round = 0; round < 3; round++) {
    cuda::memcpy_async(block, staged, in + round * 128, cuda::aligned_size_t<16>(sizeof staged), arrived);
    arrived.arrive_and_wait();
    sum += cg::reduce(tile, staged[127 - threadIdx.x], cg::plus<int>());
    block.sync();
  }
  out[blockIdx.x * 128 + threadIdx.x] = sum;
}

CASE(groups_and_barriers) {
  std::vector<int> in(384), wanted(2);
  for (int i = 0; i < 384; i++) wanted[1 - i % 128 / 64] += in[i] = i * i;
  int* out = zeros<int>(128 * 5);
  staged_sums<<<5, 128>>>(upload(in), out);
  std::vector<int> got = download(out, 128 * 5);
  for (int i = 0; i < 128 * 5; i++) EXPECT(got[i] == wanted[i % 128 / 64]);
}

__global__ void product(const __half* a, const __half* b, float* d) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 1);
  for (int k = 0; k < 32; k += 16) {
    load_matrix_sync(left, a + k, 32);
    load_matrix_sync(right, b + k * 32 + threadIdx.y * 16, 32);
    mma_sync(sum, left, right, sum);
  }
  for (float& element : sum.x) element *= 2;
  store_matrix_sync(d + threadIdx.y * 16, sum, 32, mem_row_major);
}

CASE(tensor_cores) {
  std::vector<__half> a(16 * 32), b(32 * 32);
  for (size_t i = 0; i < a.size(); i++) a[i] = float(i % 7) - 3;
  for (size_t i = 0; i < b.size(); i++) b[i] = float(i % 11) / 4;
  float* d = zeros<float>(16 * 32);
  product<<<1, dim3(32, 2)>>>(upload(a), upload(b), d);
  std::vector<float> got = download(d, 16 * 32);
  for (int i = 0; i < 16 * 32; i++) {
    float sum = 1;
    for (int k = 0; k < 32; k++) sum += float(a[i / 32 * 32 + k]) * float(b[k * 32 + i % 32]);
    EXPECT(got[i] == 2 * sum);
  }
}
#endif
