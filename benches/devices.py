"""One way to run a kernel on an OpenCL CPU device and on whichever libcuda.so.1 the loader finds."""

import ctypes as C
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from workloads import Array, Shape, Workload

# A function that runs the kernel to completion, and the output of its first run.
Prepared = tuple[Callable[[], None], Array]


def axes(shape: Shape) -> list[int]:
    return [*shape, 1] if isinstance(shape, tuple) else [shape, 1, 1]


class OpenCl:
    """A peer."""

    def __init__(self, cl: Any, device: Any, source: str) -> None:
        self.cl = cl
        self.name = "Intel" if "Intel" in device.platform.name else "PoCL"
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.program = cl.Program(self.context, source).build()

    def prepare(self, name: str, workload: Workload) -> Prepared:
        cl, (grid, block, args) = self.cl, workload
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        values = [np.int32(a) if isinstance(a, int) else cl.Buffer(self.context, flags, hostbuf=a) for a in args]
        kernel, rank = cl.Kernel(self.program, name), 2 if isinstance(block, tuple) else 1
        size = [g * b for g, b in zip(axes(grid), axes(block), strict=True)]

        def run() -> None:
            kernel(self.queue, size[:rank], axes(block)[:rank], *values).wait()

        run()
        output = np.empty_like(args[0])
        cl.enqueue_copy(self.queue, output, values[0])
        return run, output


def peers(source: str) -> list[OpenCl]:
    """Every OpenCL CPU device, with `source` compiled for it."""
    cl = importlib.import_module("pyopencl")
    devices = [d for platform in cl.get_platforms() for d in platform.get_devices() if d.type & cl.device_type.CPU]
    return sorted((OpenCl(cl, device, source) for device in devices), key=lambda peer: peer.name)


class Cuda:
    """A module on the CUDA driver."""

    name = "anywarp"

    def __init__(self, ptx: str) -> None:
        self.library = C.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.new("cuDevicePrimaryCtxRetain", 0))
        self.module = self.new("cuModuleLoadData", ptx.encode())
        self.held: list[C.c_void_p] = []

    def call(self, name: str, *args: Any) -> None:
        if code := getattr(self.library, name)(*args):
            raise RuntimeError(f"{name} failed with error {code}")

    def new(self, name: str, *args: Any) -> C.c_void_p:
        """Calls a function whose first parameter receives its result."""
        out = C.c_void_p()
        self.call(name, C.byref(out), *args)
        return out

    def upload(self, array: Array) -> C.c_void_p:
        address = self.new("cuMemAlloc_v2", C.c_size_t(array.nbytes))
        self.call("cuMemcpyHtoD_v2", address, C.c_void_p(array.ctypes.data), C.c_size_t(array.nbytes))
        self.held.append(address)
        return address

    def prepare(self, name: str, workload: Workload) -> Prepared:
        """Frees the buffers of the workload before."""
        while self.held:
            self.call("cuMemFree_v2", self.held.pop())
        grid, block, args = workload
        values = [C.c_int(a) if isinstance(a, int) else self.upload(a) for a in args]
        kernel = self.new("cuModuleGetFunction", self.module, name.encode())

        def run() -> None:
            table = (C.c_void_p * len(values))(*map(C.addressof, values))
            self.call("cuLaunchKernel", kernel, *axes(grid), *axes(block), 0, None, table, None)
            self.call("cuCtxSynchronize")

        run()
        output = np.empty_like(args[0])
        self.call("cuMemcpyDtoH_v2", C.c_void_p(output.ctypes.data), values[0], C.c_size_t(output.nbytes))
        return run, output
