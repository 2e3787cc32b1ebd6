// Ways to get memory and to touch it, each of which says how that ended.
#pragma once
#include <cuda.h>
#include <sys/mman.h>

#include "apart.h"

const size_t MiB = 1 << 20;

__global__ void store_word(char* at) { *(volatile int*)at = 1; }
__global__ void load_word(char* at) { *(volatile int*)at; }
__global__ void add_word(char* at) { atomicAdd((int*)at, 0); }
// Stores for as long as the host lets it, and counts the stores.
__global__ void store_until(char* at, volatile int* flags) {
  do *(volatile int*)at = 1, flags[1] = flags[1] + 1;
  while (!flags[0]);
}

static void settled() { say(cudaDeviceSynchronize()); }
static void store(void* at) { store_word<<<1, 1>>>((char*)at), settled(); }
static void load(void* at) { load_word<<<1, 1>>>((char*)at), settled(); }
static void add(void* at) { add_word<<<1, 1>>>((char*)at), settled(); }
static void host_reads(void* at) { *(volatile char*)at, say(0); }

static char* get(std::string kind, size_t size) {
  char* at = nullptr;
  if (kind == "device") cudaMalloc(&at, size);
  if (kind == "pinned") cudaMallocHost(&at, size);
  if (kind == "managed") cudaMallocManaged(&at, size);
  if (kind == "pooled") cudaMallocAsync(&at, size, 0), cudaStreamSynchronize(0);
  if (kind == "host") at = (char*)mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return at;
}

static void release(std::string kind, void* at) {
  if (kind == "pinned") cudaFreeHost(at);
  else if (kind == "pooled") cudaFreeAsync(at, 0), cudaDeviceSynchronize();
  else cudaFree(at);
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

static void allow(char* at, int flags, int device = 0) {
  CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device}, (CUmemAccess_flags)flags};
  cuMemSetAccess((CUdeviceptr)at, 2 * MiB, &access, 1);
}

// 2 MiB of device 0, at the start of 8 MiB of addresses. With negative flags it is never given any.
static char* mapped(int flags) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle memory;
  CUdeviceptr at;
  cuMemCreate(&memory, 2 * MiB, &properties, 0);
  cuMemAddressReserve(&at, 8 * MiB, 0, 0, 0);
  cuMemMap(at, 2 * MiB, 0, memory, 0);
  if (flags >= 0) allow((char*)at, flags);
  return (char*)at;
}

// Calls `meddle` while a kernel stores to an address, and lets the kernel go on for a while unless it has failed.
static void under_a_kernel(char* at, std::function<void()> meddle) {
  auto* flags = (volatile int*)get("pinned", 8);
  flags[0] = flags[1] = 0;
  cudaStream_t stream = new_stream();
  auto let_it_run = [&] {
    for (int start = flags[1]; flags[1] - start < 1000 && cudaStreamQuery(stream) == cudaErrorNotReady;) usleep(100);
  };
  store_until<<<1, 1, 0, stream>>>(at, flags);
  let_it_run();
  meddle();
  let_it_run();
  flags[0] = 1;
  settled();
}
