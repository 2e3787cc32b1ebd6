// Asks NVRTC for machine code, as a program does that knows its GPU.
#include <nvrtc.h>

#include "cases.h"

static const char* SQUARES = "extern \"C\" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }";

static nvrtcProgram compile(const char* architecture, const char* source = SQUARES) {
  nvrtcProgram program;
  OK(nvrtcCreateProgram(&program, source, "squares.cu", 0, nullptr, nullptr));
  OK(nvrtcCompileProgram(program, 1, &architecture));
  return program;
}

static std::vector<int> run(nvrtcProgram program) {
  size_t size;
  OK(nvrtcGetCUBINSize(program, &size));
  std::vector<char> image(size + 1, '!');
  OK(nvrtcGetCUBIN(program, image.data()));
  EXPECT(image[size] == '!');

  cudaLibrary_t library;
  cudaKernel_t kernel;
  OK(cudaLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "squares"));
  int* out = zeros<int>(4);
  void* arguments[] = {&out};
  OK(cudaLaunchKernel(kernel, 1, 4, arguments));
  return download(out, 4);
}

CASE(cubin) { EXPECT(run(compile("-arch=sm_90")) == std::vector<int>({0, 1, 4, 9})); }

CASE(later_cubin) {
  const char* source = "extern \"C\" __global__ void squares(int* out) { *out = __CUDA_ARCH__; }";
  EXPECT(run(compile("-arch=sm_100a", source))[0] == 1000 && run(compile("-arch=sm_120", source))[0] == 1200);
}

CASE(no_cubin) {
  size_t size = 1;
  OK(nvrtcGetCUBINSize(compile("-arch=compute_90"), &size));
  EXPECT(size == 0);
  EXPECT(nvrtcGetCUBINSize(nullptr, &size) == NVRTC_ERROR_INVALID_PROGRAM);
}
