// What needs two devices, looks at the process's own memory, or fills the heap.
#include <fstream>

#include "touch.h"

__device__ int variable;

__global__ void fill_heap(size_t size, int* count) {
  while (malloc(size)) ++*count;
}

static long resident() {
  long pages;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE) / MiB;
}

// Says whether five buffers took their memory, and whether all but `slack` MiB of it came back.
static void five(std::string kind, size_t size, long slack, std::function<void()> then = [] {}) {
  long before = resident();
  char* buffers[5];
  for (char*& buffer : buffers) cudaMemset(buffer = get(kind, size), 1, size);
  cudaDeviceSynchronize();
  say(resident() - before >= long(5 * size / MiB) - 4);
  for (char* buffer : buffers) release(kind, buffer);
  then();
  say(resident() - before <= slack);
}

static char* on_first_device(std::function<char*()> make) {
  char* at = make();
  cudaSetDevice(1);
  return at;
}

static void allow_pool(int flags) {
  cudaMemPool_t pool;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, (cudaMemAccessFlags)flags};
  cudaMemPoolSetAccess(pool, &access, 1);
}

static char* in_graph(int flags) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, (cudaMemAccessFlags)flags};
  cudaMemAllocNodeParams allocation{};
  allocation.poolProps.allocType = cudaMemAllocationTypePinned;
  allocation.poolProps.location = {cudaMemLocationTypeDevice, 0};
  allocation.accessDescs = &access, allocation.accessDescCount = flags != 0, allocation.bytesize = 64;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &allocation);
  cudaGraphInstantiate(&executable, graph, 0);
  cudaGraphLaunch(executable, 0), cudaDeviceSynchronize();
  return (char*)allocation.dptr;
}

int main(int argc, char** argv) {
  for (std::string kind : {"device", "pinned", "managed", "pooled"}) {
    APART("large " + kind, five(kind, 100 * MiB, 8));
    APART("peer " + kind, store(on_first_device([=] { return get(kind, 64); })));
  }
  APART("small", five("device", 30 * MiB, 72));
  APART("small, then a reset", five("device", 10 * MiB, 8, cudaDeviceReset));
  APART("peer variable", load(on_first_device([] { char* p; cudaGetSymbolAddress((void**)&p, variable); return p; })));
  APART("peer copy", char* p = on_first_device([] { return get("device", 64); });
        say(cudaMemcpy(get("device", 64), p, 64, cudaMemcpyDefault)); settled());
  APART("peer enabled", char* p = on_first_device([] { return get("device", 64); }); cudaDeviceEnablePeerAccess(0, 0); store(p);
        store_word<<<1, 1>>>(p); cudaDeviceDisablePeerAccess(0); settled(); load(p));
  APART("peer pool", char* p = on_first_device([] { return get("pooled", 64); }); allow_pool(3); store(p); allow_pool(0); load(p));
  APART("peer mapping", char* p = on_first_device([] { return mapped(3); }); allow(p, 1, 1); load(p); store(p));
  for (int flags : {0, 3}) APART("peer graph " + std::to_string(flags), store(on_first_device([=] { return in_graph(flags); })));
  for (size_t size : {16ul, 100ul, 256ul, 512ul, 1024ul, MiB, 7 * MiB, 8 * MiB})
    APART("heap of " + std::to_string(size), auto count = (int*)get("managed", 4); *count = 0; fill_heap<<<1, 1>>>(size, count);
          cudaDeviceSynchronize(); say(*count));
  return run_apart(argc, argv);
}
