// Links device code with the driver. The kernel, and each object of the archive, is this file with one macro defined.
#if defined(KERNEL)
__device__ int first(int);
extern "C" __global__ void needing(int* out) { *out = first(20); }
#elif defined(FIRST)
__device__ int second(int);
__device__ int first(int x) { return second(x + 1); }
#elif defined(SECOND)
__device__ int second(int x) { return 2 * x; }
extern "C" __global__ void unneeded(int* out) { *out = 7; }
#else
#include <cuda.h>

#include "cases.h"

CASE(archive) {
  int* out = zeros<int>(1);
  CUlinkState link;
  CUmodule module;
  void *image, *arguments[] = {&out};
  OK(cuLinkCreate(0, nullptr, nullptr, &link));
  OK(cuLinkAddFile(link, CU_JIT_INPUT_LIBRARY, getenv("ARCHIVE"), 0, nullptr, nullptr));
  OK(cuLinkAddFile(link, CU_JIT_INPUT_OBJECT, getenv("OBJECT"), 0, nullptr, nullptr));
  OK(cuLinkAddFile(link, CU_JIT_INPUT_LIBRARY, getenv("DEVICE_RUNTIME"), 0, nullptr, nullptr));
  OK(cuLinkComplete(link, &image, nullptr));
  OK(cuModuleLoadData(&module, image));
  for (auto name : {"needing", "unneeded"}) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    printf("%d\n", download(out)[0]);
  }
}
#endif
