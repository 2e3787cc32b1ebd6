"""Finds NVRTC and nvJitLink with `dlsym`, and runs the machine code that they give: `looked_up.py NVRTC [NVJITLINK]`."""

import ctypes as C
import sys
from collections.abc import Callable

KERNEL = b'__device__ int twice(int); extern "C" __global__ void put(int* out) { *out = twice(21); }'
TWICE = b"__device__ int twice(int x) { return 2 * x; }"
CUBIN = 1

driver, nvrtc = C.CDLL("libcuda.so.1"), C.CDLL(sys.argv[1])


def ok(status: int) -> None:
    assert status == 0, status


def result(size_of: Callable[..., int], get: Callable[..., int], handle: C.c_void_p) -> bytes:
    size = C.c_size_t()
    ok(size_of(handle, C.byref(size)))
    cubin = C.create_string_buffer(size.value)
    ok(get(handle, cubin))
    # It is what a GPU takes, so it does no harm in a cache.
    assert cubin.raw.startswith(b"\x7fELF")
    return cubin.raw


def compiled(source: bytes, *options: bytes) -> bytes:
    program, words = C.c_void_p(), [b"-arch=sm_90", *options]
    ok(nvrtc.nvrtcCreateProgram(C.byref(program), source, b"source.cu", 0, None, None))
    ok(nvrtc.nvrtcCompileProgram(program, len(words), (C.c_char_p * len(words))(*words)))
    return result(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)


def linked(spelling: str, *cubins: bytes) -> bytes:
    library, link = C.CDLL(sys.argv[2]), C.c_void_p()
    ok(library[spelling % "Create"](C.byref(link), 1, (C.c_char_p * 1)(b"-arch=sm_90")))
    for cubin in cubins:
        ok(library[spelling % "AddData"](link, CUBIN, cubin, C.c_size_t(len(cubin)), b"input"))
    ok(library[spelling % "Complete"](link))
    return result(library[spelling % "GetLinkedCubinSize"], library[spelling % "GetLinkedCubin"], link)


def run(cubin: bytes) -> None:
    module, function, out = C.c_void_p(), C.c_void_p(), C.POINTER(C.c_int)()
    ok(driver.cuModuleLoadData(C.byref(module), cubin))
    ok(driver.cuModuleGetFunction(C.byref(function), module, b"put"))
    ok(driver.cuMemAllocHost_v2(C.byref(out), C.c_size_t(4)))
    ok(driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, (C.c_void_p * 1)(C.addressof(out)), None))
    ok(driver.cuCtxSynchronize())
    print(out[0])


ok(driver.cuInit(0))
ok(driver.cuCtxCreate_v2(C.byref(C.c_void_p()), 0, 0))
run(compiled(KERNEL + TWICE))
for spelling in ("nvJitLink%s", "__nvJitLink%s_13_0") if sys.argv[2:] else ():
    run(linked(spelling, compiled(KERNEL, b"-rdc=true"), compiled(TWICE, b"-rdc=true")))
