// Links device code with nvJitLink, and runs what that gives as machine code.
#include <nvJitLink.h>
#include <nvrtc.h>

#include "cases.h"

static const char* KERNEL = R"(
  __device__ int square(int);
  extern "C" __global__ void squares(int* out) { out[threadIdx.x] = square(threadIdx.x); })";
static const char* FUNCTION = "__device__ int square(int x) { return x * x; }";

static const char* architecture = "-arch=sm_90";

static void add(nvJitLinkHandle link, const char* source, nvJitLinkInputType type) {
  nvrtcProgram program;
  const char* options[] = {architecture, "-rdc=true", "-dlto"};
  OK(nvrtcCreateProgram(&program, source, "part.cu", 0, nullptr, nullptr));
  OK(nvrtcCompileProgram(program, type == NVJITLINK_INPUT_LTOIR ? 3 : 2, options));
  bool ir = type == NVJITLINK_INPUT_LTOIR, ptx = type == NVJITLINK_INPUT_PTX;
  size_t size;
  OK((ir ? nvrtcGetLTOIRSize : ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, &size));
  std::vector<char> bytes(size);
  OK((ir ? nvrtcGetLTOIR : ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, bytes.data()));
  OK(nvJitLinkAddData(link, type, bytes.data(), size, "part"));
}

static nvJitLinkHandle start(nvJitLinkInputType kernel) {
  nvJitLinkHandle link;
  const char* options[] = {architecture, "-lto"};
  OK(nvJitLinkCreate(&link, kernel == NVJITLINK_INPUT_LTOIR ? 2 : 1, options));
  add(link, KERNEL, kernel);
  return link;
}

static cudaError_t run(nvJitLinkHandle link) {
  size_t size;
  OK(nvJitLinkComplete(link));
  OK(nvJitLinkGetLinkedCubinSize(link, &size));
  std::vector<char> image(size + 1, '!');
  OK(nvJitLinkGetLinkedCubin(link, image.data()));
  EXPECT(image[size] == '!');
  OK(nvJitLinkDestroy(&link));

  cudaLibrary_t library;
  cudaKernel_t kernel;
  cudaError_t error = cudaLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (error || (error = cudaLibraryGetKernel(&kernel, library, "squares"))) return error;
  int* out = zeros<int>(4);
  void* arguments[] = {&out};
  OK(cudaLaunchKernel(kernel, 1, 4, arguments));
  EXPECT(download(out, 4) == std::vector<int>({0, 1, 4, 9}));
  return cudaSuccess;
}

CASE(from_nvrtc) {
  const auto IR = NVJITLINK_INPUT_LTOIR, PTX = NVJITLINK_INPUT_PTX, CUBIN = NVJITLINK_INPUT_CUBIN;
  for (auto [kernel, function] : {std::pair{IR, IR}, {IR, PTX}, {PTX, PTX}, {CUBIN, CUBIN}}) {
    nvJitLinkHandle link = start(kernel);
    add(link, FUNCTION, function);
    OK(run(link));
  }
}

CASE(from_files) {
  for (auto kernel : {NVJITLINK_INPUT_LTOIR, NVJITLINK_INPUT_PTX}) {
    nvJitLinkHandle link = start(kernel);
    OK(nvJitLinkAddFile(link, NVJITLINK_INPUT_OBJECT, "square.o"));
    OK(run(link));
  }
}

CASE(from_an_archive) {
  for (auto kernel : {NVJITLINK_INPUT_LTOIR, NVJITLINK_INPUT_PTX}) {
    nvJitLinkHandle link = start(kernel);
    OK(nvJitLinkAddFile(link, NVJITLINK_INPUT_LIBRARY, "libsquare.a"));
    OK(nvJitLinkAddFile(link, NVJITLINK_INPUT_LIBRARY, getenv("DEVICE_RUNTIME")));
    OK(run(link));
  }
}

CASE(for_a_later_gpu) {
  architecture = "-arch=sm_100";
  const char* function = "__device__ int square(int x) { return __CUDA_ARCH__ == 1000 ? x * x : -1; }";
  for (auto type : {NVJITLINK_INPUT_LTOIR, NVJITLINK_INPUT_CUBIN}) {
    nvJitLinkHandle link = start(type);
    add(link, function, type);
    OK(run(link));
  }
}

CASE(from_machine_code) {
  nvJitLinkHandle link = start(NVJITLINK_INPUT_PTX);
  OK(nvJitLinkAddFile(link, NVJITLINK_INPUT_CUBIN, "square.cubin"));
  EXPECT(run(link) == cudaErrorNoKernelImageForDevice);
}

CASE(undefined_function) {
  size_t size;
  nvJitLinkHandle link = start(NVJITLINK_INPUT_PTX);
  EXPECT(nvJitLinkComplete(link) != NVJITLINK_SUCCESS);
  OK(nvJitLinkGetErrorLogSize(link, &size));
  EXPECT(size > 1);
}
