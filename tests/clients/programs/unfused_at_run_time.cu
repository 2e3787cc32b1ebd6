// Whether a `mul` and an `add` are fused, for each way of giving options to a compiler at run time.
#include <cuda.h>
#include <nvrtc.h>
#ifdef LINKER
#include <nvJitLink.h>
#endif

#include <cstdio>
#include <string>
#include <vector>

static const char* SOURCE = R"(extern "C" __global__ void residue(float* out, float a, float c) {
  asm("{ .reg .f32 t; mul.f32 t, %1, %1; add.f32 %0, t, %2; }" : "=f"(*out) : "f"(a), "f"(c));
})";

static std::string compile(std::vector<const char*> options, bool machine_code) {
  nvrtcProgram program;
  size_t size = 0;
  options.push_back("-arch=sm_90");
  nvrtcCreateProgram(&program, SOURCE, "residue.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, options.size(), options.data());
  (machine_code ? nvrtcGetCUBINSize : nvrtcGetPTXSize)(program, &size);
  std::string image(size, 0);
  (machine_code ? nvrtcGetCUBIN : nvrtcGetPTX)(program, image.data());
  return image;
}

static void show(const std::string& route, CUmodule module) {
  CUfunction function = nullptr;
  float *out, a = 1 + 0x1p-12f, c = -(1 + 0x1p-11f), left = -1;
  void* arguments[] = {&out, &a, &c};
  cudaMalloc(&out, 4);
  cuModuleGetFunction(&function, module, "residue");
  if (!cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr)) {
    cudaMemcpy(&left, out, 4, cudaMemcpyDeviceToHost);
  }
  printf("%s\t%s\n", route.c_str(), left == 0 ? "apart" : left == 0x1p-24f ? "fused" : "failed");
}

static CUmodule load(const void* image, unsigned count = 0, CUjit_option* key = nullptr, void** value = nullptr) {
  CUmodule module = nullptr;
  cuModuleLoadDataEx(&module, image, count, key, value);
  return module;
}

int main() {
  cudaFree(nullptr);
  std::string ptx = compile({}, false);
#ifdef LINKER
  for (const char* option : {"-O3", "-O0", "-g", "-fma=0", "-Xptxas=--fmad=false"}) {
    nvJitLinkHandle link;
    size_t size = 0;
    const char* options[] = {"-arch=sm_90", option};
    nvJitLinkCreate(&link, 2, options);
    nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, ptx.data(), ptx.size(), "residue");
    nvJitLinkComplete(link);
    nvJitLinkGetLinkedCubinSize(link, &size);
    std::string image(size, 0);
    nvJitLinkGetLinkedCubin(link, image.data());
    show(option, load(image.data()));
  }
#else
  using Options = std::vector<const char*>;
  for (Options options : {Options{"--fmad=true"}, {"--fmad=false"}, {"-G"}, {"--dopt=on", "-G"}, {"-Xptxas", "-O0"}}) {
    show(std::string("NVRTC's cubin ") + options[0], load(compile(options, true).data()));
    show(std::string("NVRTC's PTX ") + options[0], load(compile(options, false).data()));
  }
  struct Option {
    std::string name;
    CUjit_option key;
    size_t value;
  };
  for (auto [name, key, number] : {Option{"level 0", CU_JIT_OPTIMIZATION_LEVEL, 0},
                                   {"level 1", CU_JIT_OPTIMIZATION_LEVEL, 1},
                                   {"debug", CU_JIT_GENERATE_DEBUG_INFO, 1},
                                   {"no debug", CU_JIT_GENERATE_DEBUG_INFO, 0},
                                   {"no FMA", CU_JIT_FMA, 0}}) {
    void* value = (void*)number;
    show("module, " + name, load(ptx.data(), 1, &key, &value));
    show("cubin, " + name, load(compile({}, true).data(), 1, &key, &value));

    CUlibrary library = nullptr;
    CUmodule module = nullptr;
    cuLibraryLoadData(&library, ptx.data(), &key, &value, 1, nullptr, nullptr, 0);
    cuLibraryGetModule(&module, library);
    show("library, " + name, module);

    for (bool for_all : {true, false}) {
      CUlinkState link = nullptr;
      void* image = nullptr;
      cuLinkCreate(for_all, &key, &value, &link);
      cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size(), "residue", !for_all, &key, &value);
      cuLinkComplete(link, &image, nullptr);
      show((for_all ? "link, " : "input, ") + name, load(image));
    }
  }
#endif
}
