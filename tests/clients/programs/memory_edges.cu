// Which accesses to the device's memory fault, from a kernel, a copy and the host.
#include "touch.h"

__device__ int variable[4];
__managed__ int managed_variable = 5;

__global__ void from_heap(char** out, bool then_free) {
  *out = (char*)malloc(64);
  if (then_free) free(*out);
}
// The forms that are compiled to wide accesses, to gathers and scatters, and to scalar code.
__global__ void rows(int* out, const int* in) { out[blockIdx.x * 256 + threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x]; }
__global__ void scatter(int* out, const int* places) { out[places[threadIdx.x]] = 1; }
__global__ void through(int** pointers) { *pointers[threadIdx.x] += 1; }
__global__ void texel(cudaTextureObject_t texture, int* out) { *out = tex1Dfetch<int>(texture, 1 << 20); }

static cudaMemPool_t default_pool() {
  cudaMemPool_t pool;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  return pool;
}

static void keep(size_t bytes) { cudaMemPoolSetAttribute(default_pool(), cudaMemPoolAttrReleaseThreshold, &bytes); }

static void reserved() {
  size_t bytes;
  cudaMemPoolGetAttribute(default_pool(), cudaMemPoolAttrReservedMemCurrent, &bytes);
  say(bytes / MiB);
}

static cudaGraphExec_t captured(cudaStream_t stream, std::function<void()> work) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  work();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  return executable;
}

static char* heap_block(bool then_free) {
  auto out = (char**)get("managed", 8);
  from_heap<<<1, 1>>>(out, then_free), settled();
  return *out;
}

static void in_child(char* at) {
  int status;
  if (!fork()) host_reads(at), _exit(0);
  wait(&status), say(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

static void each_kind(std::string kind) {
  APART(kind + ", read by the host", host_reads(get(kind, 64)));
  APART(kind + ", small and freed", char* p = get(kind, 64); store(p); release(kind, p); store(p));
  APART(kind + ", freed beside a live one", get(kind, 64); char* p = get(kind, 64); release(kind, p); store(p));
  APART(kind + ", 4 MiB and freed", get(kind, 64); char* p = get(kind, 4 * MiB); store(p); release(kind, p); load(p + 2 * MiB));
  APART(kind + ", 64 MiB and freed", get(kind, 64 * MiB); char* p = get(kind, 64 * MiB); get(kind, 64 * MiB);
        release(kind, p); add(p + 32 * MiB));
  APART(kind + ", to the end of the page", char* p = get(kind, 64); store(p + 64); store(p + 2 * MiB - 4));
  APART(kind + ", past 3 MiB", char* p = get(kind, 3 * MiB + 64);
        for (size_t at : {3 * MiB + 64, 3 * MiB + 4096, 4 * MiB - 4, 4 * MiB, 32 * MiB - 4, 32 * MiB}) store(p + at));
  APART(kind + ", past 64 MiB", store(get(kind, 64 * MiB) + 64 * MiB));
  APART(kind + ", before 64 MiB", load(get(kind, 64 * MiB) - 4));
  APART(kind + ", after a reset", char* p = get(kind, 4 * MiB); cudaDeviceReset(); store(p + 2 * MiB));
  APART(kind + ", from another context", char* p = get(kind, MiB); CUcontext other; cuCtxCreate(&other, nullptr, 0, 0); store(p));
}

static void the_hosts_view() {
  for (std::string kind : {"pinned", "managed"}) {
    APART(kind + ", freed and read by the host", char* p = get(kind, 64); release(kind, p); host_reads(p));
    APART(kind + ", read by the host after a reset", char* p = get(kind, 8 * MiB); cudaDeviceReset(); host_reads(p));
    APART(kind + ", read by a child", in_child(get(kind, 64)));
  }
  APART("pitched, read by the host", void* p; size_t pitch; cudaMallocPitch(&p, &pitch, 100, 100); host_reads(p));
  APART("device, written by the host", *(volatile char*)get("device", 8 * MiB) = 1);
  APART("variable, read by the host", void* p; cudaGetSymbolAddress(&p, variable); store(p); host_reads(p));
  APART("managed variable, read by the host", say(managed_variable); store(&managed_variable); say(managed_variable));
  APART("heap, read by the host", host_reads(heap_block(false)));
  APART("heap, freed", store(heap_block(true)));
  APART("mapping, read by the host", host_reads(mapped(3)));
}

static void pools() {
  APART("pool, freed until the host waits", char* p = get("pooled", 64 * MiB); cudaFreeAsync(p, 0); reserved(); store(p);
        reserved(); store(p));
  APART("pool, freed by cudaFree", char* p = get("pooled", 64); reserved(); cudaFree(p); reserved(); store(p));
  APART("pool, kept until trimmed", keep(~0ul); char* p = get("pooled", 64 * MiB); release("pooled", p); reserved(); store(p);
        cudaMemPoolTrimTo(default_pool(), 0); reserved(); store(p));
  APART("pool, over its threshold", keep(MiB); release("pooled", get("pooled", 64)); reserved());
  APART("pool, freed under a kernel", char* p = get("pooled", MiB);
        under_a_kernel(p, [=] { auto stream = new_stream(); cudaFreeAsync(p, stream); say(cudaStreamSynchronize(stream)); }));
}

static void mappings() {
  for (int flags : {-1, 0, 1, 3}) {
    std::string name = "mapping with flags " + std::to_string(flags);
    APART(name + ", from kernels", char* p = mapped(flags); load(p); add(p));
    APART(name + ", from copies", char* p = mapped(flags); char host[8];
          say(cudaMemcpy(host, p, 8, cudaMemcpyDefault)); say(cudaMemcpy(p, host, 8, cudaMemcpyDefault));
          say(cudaMemcpy(p, get("device", MiB), MiB, cudaMemcpyDefault)); say(cudaMemset(p, 0, 8)); settled());
    APART(name + ", from a stream", say(cuStreamWriteValue32(0, (CUdeviceptr)mapped(flags), 1, 0)); settled());
  }
  APART("mapping, past its end", char* p = mapped(3); store(p + 2 * MiB - 4); store(p + 2 * MiB));
  APART("mapping, unmapped", char* p = mapped(3); store(p); cuMemUnmap((CUdeviceptr)p, 2 * MiB); load(p));
  APART("mapping, changed", char* p = mapped(3); store(p); allow(p, 1); load(p); allow(p, 3); store(p); allow(p, 0); load(p));
  APART("mapping, after a reset", char* p = mapped(3); cudaDeviceReset(); store(p));
  APART("mapping, unmapped under a kernel", char* p = mapped(3); under_a_kernel(p, [=] { cuMemUnmap((CUdeviceptr)p, 2 * MiB); }));
  APART("mapping, made read-only under a kernel", char* p = mapped(3); under_a_kernel(p, [=] { allow(p, 1); }));
}

static void forms() {
  APART("rows, to the end of a mapping", int* p = (int*)mapped(3); rows<<<2048, 256>>>(p, p); settled();
        rows<<<2048, 256>>>(p, p + 1); settled());
  APART("rows, into a read-only mapping", int *p = (int*)mapped(3), *q = (int*)mapped(1); rows<<<64, 256>>>(p, q); settled();
        rows<<<64, 256>>>(q, p); settled());
  APART("scattered, one past a mapping", int *p = (int*)mapped(3), *places = (int*)get("pinned", 256);
        for (int past : {0, 1}) {
          for (int n = 0; n < 64; n++) places[n] = n == 37 ? MiB / 2 - 1 + past : n * 77 % 64;
          scatter<<<1, 64>>>(p, places), settled();
        });
  APART("pointers, of which one is freed", int** pointers = (int**)get("pinned", 256);
        for (int n = 0; n < 32; n++) pointers[n] = (int*)get(n % 2 ? "device" : "managed", 4 * MiB);
        through<<<1, 32>>>(pointers); settled(); cudaFree(pointers[21]); through<<<1, 32>>>(pointers); settled());
  APART("texture, of freed memory", cudaResourceDesc from{}; cudaTextureDesc how{}; cudaTextureObject_t texture;
        int* out = (int*)get("device", 4); from.resType = cudaResourceTypeLinear;
        from.res.linear = {get("device", 8 * MiB), cudaCreateChannelDesc<int>(), 8 * MiB};
        cudaCreateTextureObject(&texture, &from, &how, nullptr); texel<<<1, 1>>>(texture, out); settled();
        cudaFree(from.res.linear.devPtr); texel<<<1, 1>>>(texture, out); settled());
}

static void graphs() {
  APART("graph memory, before a launch", auto s = new_stream(); char* p; captured(s, [&] { cudaMallocAsync(&p, MiB, s); }); store(p));
  APART("graph memory, read by the host", auto s = new_stream(); char* p;
        cudaGraphLaunch(captured(s, [&] { cudaMallocAsync(&p, MiB, s); }), s); settled(); store(p); host_reads(p));
  APART("graph memory, freed and trimmed", auto s = new_stream(); char* p;
        auto graph = captured(s, [&] { cudaMallocAsync(&p, MiB, s), store_word<<<1, 1, 0, s>>>(p), cudaFreeAsync(p, s); });
        for (int launch = 0; launch < 2; launch++) cudaGraphLaunch(graph, s), settled(), store(p), cudaDeviceGraphMemTrim(0);
        store(p));
  for (std::string kind : {"device", "pinned"}) {
    APART("graph, copying to freed " + kind + " memory", auto s = new_stream(); char *p = get(kind, 8 * MiB), *from = get("device", 8 * MiB);
          auto graph = captured(s, [&] { cudaMemcpyAsync(p, from, 8 * MiB, cudaMemcpyDefault, s); });
          release(kind, p); say(cudaGraphLaunch(graph, s)); settled());
    APART("graph, setting freed " + kind + " memory", auto s = new_stream(); char* p = get(kind, 8 * MiB);
          auto graph = captured(s, [&] { cudaMemsetAsync(p, 0, 8 * MiB, s); });
          release(kind, p); say(cudaGraphLaunch(graph, s)); settled());
  }
}

int main(int argc, char** argv) {
  for (std::string kind : {"device", "pinned", "managed", "pooled"}) each_kind(kind);
  the_hosts_view(), pools(), mappings(), forms(), graphs();
  return run_apart(argc, argv);
}
