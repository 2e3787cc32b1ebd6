// Which `__managed__` variables are one variable: across resets, contexts and devices, by each way of loading code.
#include <cuda.h>
#include "cases.h"

#define ASK(...) printf("%s\t%d\n", #__VA_ARGS__, (int)(__VA_ARGS__))

__managed__ int counter;
__device__ int plain = 3;

__global__ void bump(int** where) {
  counter++, plain++;
  if (where) *where = &counter;
}

static void bump_and_ask() {
  int **where, seen = -1, own = -1;
  OK(cudaMallocHost(&where, 8));
  bump<<<1, 1>>>(where);
  OK(cudaDeviceSynchronize());
  OK(cudaMemcpyFromSymbol(&seen, counter, 4));
  OK(cudaMemcpyFromSymbol(&own, plain, 4));
  printf("managed %d %d, plain %d, one address %d\n", seen, counter, own, *where == &counter);
}

static CUcontext new_context() {
  CUcontext context;
  OK(cuInit(0));
  OK(cuCtxCreate(&context, nullptr, 0, 0));
  return context;
}

CASE(reset_before_any_launch) {
  counter = 100;
  cudaDeviceReset();
  bump<<<1, 1>>>(nullptr);
  cudaDeviceSynchronize();
  int seen = -1;
  cudaMemcpyFromSymbol(&seen, counter, 4);
  printf("%d %d\n", seen, counter);
}

CASE(runtime) {
  counter = 100;
  bump_and_ask();
  OK(cudaDeviceReset());
  // This must not land on the variable.
  ASK(*download(zeros<int>(1024), 1024).data());
  ASK(counter += 10);
  bump_and_ask();
  new_context();
  bump_and_ask();
  CUcontext owner;
  ASK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, (CUdeviceptr)&counter));
  ASK(owner == nullptr);
  ASK(cudaFree(&counter));
}

CASE(each_device) {
  int devices;
  OK(cudaGetDeviceCount(&devices));
  for (int device = 0; device < devices; device++) {
    OK(cudaSetDevice(device));
    bump_and_ask();
  }
}

// `bump` adds 1 to `m` directly and 10 through `to_m`, and 1 to `d`.
static const char PTX[] = R"(.version 8.0
.target sm_80
.address_size 64
.visible .global .attribute(.managed) .align 4 .u32 m = 7;
.visible .global .align 4 .u32 d = 3;
.visible .global .align 8 .u64 to_m = generic(m);
.visible .global .attribute(.managed) .align 8 .u64 to_d = generic(d);
.visible .entry bump() {
  .reg .b32 old;
  .reg .b64 at;
  atom.global.add.u32 old, [m], 1;
  ld.global.u64 at, [to_m];
  atom.add.u32 old, [at], 10;
  atom.global.add.u32 old, [d], 1;
  ret;
})";

static CUdeviceptr global(CUmodule module, const char* name) {
  CUdeviceptr address;
  OK(cuModuleGetGlobal(&address, nullptr, module, name));
  return address;
}

static void bump_and_ask(CUmodule module, CUdeviceptr first) {
  CUfunction function;
  int own;
  OK(cuModuleGetFunction(&function, module, "bump"));
  OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
  OK(cuMemcpyDtoH(&own, global(module, "d"), 4));
  CUdeviceptr managed = global(module, "m");
  printf("managed %d, plain %d, the first address %d\n", *(int*)managed, own, managed == first);
}

static bool is_known(CUdeviceptr address) {
  unsigned managed = 0;
  return !cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address) && managed;
}

CASE(library) {
  CUlibrary library;
  CUdeviceptr first, again;
  OK(cuInit(0));
  OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
  ASK(cuLibraryGetManaged(&first, nullptr, library, "m"));
  ASK(cuLibraryGetGlobal(&again, nullptr, library, "d"));
  auto in_new_context = [&] {
    CUcontext context = new_context();
    CUmodule module;
    OK(cuLibraryGetModule(&module, library));
    bump_and_ask(module, first);
    OK(cuLibraryGetGlobal(&again, nullptr, library, "m"));
    ASK(again == first);
    return context;
  };
  for (CUcontext context : {in_new_context(), in_new_context()}) OK(cuCtxDestroy(context));
  ASK(*(int*)first);
  in_new_context();
  ASK(is_known(first));
  OK(cuLibraryUnload(library));
  ASK(is_known(first));
}

CASE(modules) {
  CUcontext context = new_context();
  CUmodule module;
  CUdeviceptr first = 0;
  for (int load = 0; load < 3; load++) {
    if (load == 2) new_context();
    OK(cuModuleLoadData(&module, PTX));
    if (!first) first = global(module, "m");
    bump_and_ask(module, first);
    ASK(*(CUdeviceptr*)global(module, "to_d") == global(module, "d"));
  }
  ASK(is_known(first));
  OK(cuCtxDestroy(context));
  ASK(is_known(first));
}
