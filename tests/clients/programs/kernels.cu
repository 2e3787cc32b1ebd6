// Ordinary CUDA programs. Each checks its result against the host.
#include <cooperative_groups.h>
#include <atomic>
#include <cassert>
#include <chrono>
#include <cmath>
#include <numeric>
#include <thread>
#include "cases.h"
namespace cg = cooperative_groups;

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

CASE(saxpy) {
  const int n = 10007;
  std::vector<float> x(n), y(n, 1);
  std::iota(x.begin(), x.end(), 0.f);
  float* result = upload(y);
  saxpy<<<(n + 255) / 256, 256>>>(n, 2.5f, upload(x), result);
  y = download(result, n);
  for (int i = 0; i < n; i++) EXPECT(y[i] == 2.5f * i + 1);
}

__global__ void matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float left[16][16], right[16][16];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    left[y][x] = row < n && t + x < n ? a[row * n + t + x] : 0;
    right[y][x] = column < n && t + y < n ? b[(t + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

CASE(tiled_matmul) {
  const int n = 50;
  std::vector<float> a(n * n), b(n * n), expected(n * n);
  for (int i = 0; i < n * n; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 5;
  for (int i = 0; i < n * n; i++)
    for (int k = 0; k < n; k++) expected[i] += a[i / n * n + k] * b[k * n + i % n];
  float* c = zeros<float>(n * n);
  matmul<<<dim3(4, 4), dim3(16, 16)>>>(upload(a), upload(b), c, n);
  EXPECT(download(c, n * n) == expected);
}

__device__ int warp_sum(int v) {
  for (int step = 16; step; step /= 2) v += __shfl_down_sync(~0u, v, step);
  return v;
}

__global__ void reduce(const int* in, int n, int* total) {
  extern __shared__ int partial[];
  int v = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) v += in[i];
  v = warp_sum(v);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  v = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicAdd(total, v);
}

CASE(shuffle_reduction) {
  std::vector<int> in(30011);
  std::iota(in.begin(), in.end(), -9000);
  int* total = zeros<int>(1);
  reduce<<<7, 192, 6 * sizeof(int)>>>(upload(in), in.size(), total);
  EXPECT(download(total)[0] == std::accumulate(in.begin(), in.end(), 0));
}

// Every rounding is explicit, so that the host and the device agree to the bit.
__host__ __device__ int escape_time(int column, int row) {
  float cx = fmaf(column, 3.f / 64, -2), cy = fmaf(row, 2.f / 48, -1), x = 0, y = 0;
  int i = 0;
  for (; i < 200 && fmaf(x, x, fmaf(y, y, -4)) < 0; i++) {
    float next = fmaf(x, x, fmaf(-y, y, cx));
    y = fmaf(x + x, y, cy);
    x = next;
  }
  return i;
}

__global__ void mandelbrot(int* out) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  out[row * 64 + column] = escape_time(column, row);
}

CASE(mandelbrot) {
  int* out = zeros<int>(64 * 48);
  mandelbrot<<<dim3(4, 6), dim3(16, 8)>>>(out);
  auto image = download(out, 64 * 48);
  for (int i = 0; i < 64 * 48; i++) EXPECT(image[i] == escape_time(i % 64, i / 64));
}

__global__ void locked_add(int* lock, volatile int* sum) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  __threadfence();
  *sum = *sum + threadIdx.x + 1;
  __threadfence();
  atomicExch(lock, 0);
}

CASE(spin_lock) {
  int* sum = zeros<int>(1);
  locked_add<<<3, 32>>>(zeros<int>(1), sum);
  EXPECT(download(sum)[0] == 3 * 32 * 33 / 2);
}

__global__ void talk(int limit) {
  assert(threadIdx.x < limit);
  if (threadIdx.x == 2) printf("thread %d: %s %5.2f %#llx %c%%\n", threadIdx.x, "text", 3.14159, 1ull << 40, 'z');
}

CASE(print) {
  talk<<<1, 4>>>(4);
  OK(cudaDeviceSynchronize());
}

__global__ void add(int* data, int v) { data[blockIdx.x * blockDim.x + threadIdx.x] += v; }
__global__ void twice(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }

CASE(host_visible_memory) {
  int *managed, *pinned, *mapped;
  std::vector<int> registered(4096);
  OK(cudaMallocManaged(&managed, 64 * sizeof(int)));
  OK(cudaMallocHost(&pinned, 64 * sizeof(int)));
  OK(cudaHostRegister(registered.data(), 4096 * sizeof(int), cudaHostRegisterMapped));
  OK(cudaHostGetDevicePointer(&mapped, registered.data(), 0));
  for (int i = 0; i < 64; i++) managed[i] = pinned[i] = registered[i] = i;
  for (int* data : {managed, pinned, mapped}) add<<<2, 32>>>(data, 5);
  OK(cudaDeviceSynchronize());
  for (int i = 0; i < 64; i++) EXPECT(managed[i] == i + 5 && pinned[i] == i + 5 && registered[i] == i + 5);
  OK(cudaFree(managed));
  OK(cudaFreeHost(pinned));
  OK(cudaHostUnregister(registered.data()));
}

__managed__ int shared_with_host = 7;
__device__ int on_device[4] = {1, 2, 3, 4};
__constant__ int factor;
__global__ void use_variables() { shared_with_host = on_device[1] = shared_with_host * factor + on_device[3]; }

CASE(variables) {
  EXPECT(shared_with_host == 7);
  shared_with_host++;
  int v = 10, *address;
  size_t size;
  OK(cudaMemcpyToSymbol(factor, &v, sizeof v));
  use_variables<<<1, 1>>>();
  OK(cudaMemcpyFromSymbol(&v, on_device, sizeof v, sizeof v));
  EXPECT(v == 84 && shared_with_host == 84);
  OK(cudaGetSymbolAddress((void**)&address, on_device));
  OK(cudaGetSymbolSize(&size, on_device));
  EXPECT(size == 16 && download(address, 4) == std::vector<int>({1, 84, 3, 4}));
}

CASE(streams_and_events) {
  cudaStream_t first, second;
  cudaEvent_t start, added;
  int *data = zeros<int>(64), *host;
  float ms = -1;
  OK(cudaMallocHost(&host, 64 * sizeof(int)));
  for (auto* s : {&first, &second}) OK(cudaStreamCreateWithFlags(s, cudaStreamNonBlocking));
  for (auto* e : {&start, &added}) OK(cudaEventCreate(e));
  OK(cudaDeviceSynchronize());
  OK(cudaEventRecord(start, first));
  OK(cudaLaunchHostFunc(first, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }, nullptr));
  add<<<2, 32, 0, first>>>(data, 3);
  OK(cudaEventRecord(added, first));
  OK(cudaStreamWaitEvent(second, added));
  twice<<<2, 32, 0, second>>>(data);
  OK(cudaMemcpyAsync(host, data, 64 * sizeof(int), cudaMemcpyDeviceToHost, second));
  auto callback = [](cudaStream_t, cudaError_t status, void* p) { *(int*)p += status == cudaSuccess; };
  OK(cudaStreamAddCallback(second, callback, host, 0));
  OK(cudaStreamSynchronize(second));
  EXPECT(host[0] == 7 && host[63] == 6);
  OK(cudaEventElapsedTime(&ms, start, added));
  EXPECT(ms > 0);
}

__global__ void wait_for_host(volatile int* flag, int* out) {
  while (!*flag) {}
  *out = *flag;
}

CASE(flag_set_after_launch) {
  int *flag, *out = zeros<int>(1);
  OK(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  wait_for_host<<<1, 1>>>(flag, out);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT(cudaStreamQuery(0) == cudaErrorNotReady);
  *(volatile int*)flag = 9;
  EXPECT(download(out)[0] == 9);
}

// No thread has made a CUDA call before, so they also race to start the runtime and to load the code.
CASE(host_threads) {
  std::vector<std::thread> threads;
  for (int t = 1; t <= 16; t++)
    threads.emplace_back([t] {
      cudaStream_t stream = cudaStreamPerThread;
      if (t % 2) OK(cudaStreamCreate(&stream));
      int* data = zeros<int>(64);
      for (int i = 0; i < 20; i++) add<<<2, 32, 0, stream>>>(data, t);
      OK(cudaStreamSynchronize(stream));
      EXPECT(download(data, 64) == std::vector<int>(64, 20 * t));
      OK(cudaFree(data));
      // The last error is the thread's own.
      EXPECT(cudaSetDevice(-t) == cudaGetLastError());
    });
  for (auto& thread : threads) thread.join();
  OK(cudaGetLastError());
}

CASE(reset) {
  int v = 0;
  OK(cudaMemcpyToSymbol(on_device, &v, sizeof v));
  std::atomic<int> step{0};
  auto work = [] {
    int* data = zeros<int>(1);
    add<<<1, 1>>>(data, 4);
    EXPECT(download(data)[0] == 4);
  };
  std::thread other([&] {
    work();
    for (step = 1; step != 2;) std::this_thread::yield();
    work();
  });
  while (step != 1) std::this_thread::yield();
  OK(cudaDeviceReset());
  step = 2;
  other.join();
  work();
  OK(cudaMemcpyFromSymbol(&v, on_device, sizeof v));
  EXPECT(v == 1);
}

__global__ void rotate(int* data) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; round++) {
    int next = data[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    data[grid.thread_rank()] = next;
    grid.sync();
  }
}

CASE(largest_cooperative_grid) {
  int per_multiprocessor, multiprocessors;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, rotate, 256, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  int blocks = per_multiprocessor * multiprocessors, n = blocks * 256;
  std::vector<int> values(n);
  std::iota(values.begin(), values.end(), 0);
  int* data = upload(values);
  void* args[] = {&data};
  OK(cudaLaunchCooperativeKernel((void*)rotate, blocks, 256, args));
  values = download(data, n);
  for (int i = 0; i < n; i++) EXPECT(values[i] == (i + 3 * 256) % n);
}

struct Late {
  int* data;
  ~Late() {
    add<<<1, 1>>>(data, 1);
    printf("destructor read %d\n", download(data)[0]);
    OK(cudaFree(data));
  }
};

CASE(static_destructor) {
  int* data = zeros<int>(1);
  // Constructed after the first call, and so destroyed before the driver shuts down.
  static Late late = {data};
  add<<<1, 1>>>(late.data, 1);
}
