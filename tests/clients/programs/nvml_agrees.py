"""NVIDIA's pynvml sees the devices that the driver has. It is run with three, of which CUDA sees the last."""

import ctypes
import os
from ctypes import byref
from importlib import import_module

nvml = import_module("pynvml")
cuda = ctypes.CDLL("libcuda.so.1")

nvml.nvmlInit()
assert nvml.nvmlDeviceGetCount() == 3
gpu = nvml.nvmlDeviceGetHandleByIndex(2)
before = nvml.nvmlDeviceGetMemoryInfo(gpu)
assert before.used == 0 and nvml.nvmlDeviceGetComputeRunningProcesses(gpu) == []
assert nvml.nvmlDeviceGetUtilizationRates(gpu).gpu == 0

# PyTorch counts devices with NVML so that a child can still start CUDA.
if os.fork() == 0:
    os._exit(cuda.cuInit(0))
assert os.wait()[1] == 0

text, uuid, number = ctypes.create_string_buffer(96), ctypes.create_string_buffer(16), ctypes.c_int()
free, total, context, memory = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_void_p(), ctypes.c_uint64()


def attribute(which: int) -> int:
    assert cuda.cuDeviceGetAttribute(byref(number), which, 0) == 0
    return number.value


assert cuda.cuInit(0) == 0
assert cuda.cuDeviceGetName(text, 96, 0) == 0 and nvml.nvmlDeviceGetName(gpu) == text.value.decode()
assert cuda.cuDeviceGetUuid_v2(uuid, 0) == 0 and nvml.nvmlDeviceGetUUID(gpu).replace("-", "") == "GPU" + uuid.raw.hex()
assert cuda.cuDeviceGetPCIBusId(text, 96, 0) == 0
assert nvml.nvmlDeviceGetIndex(nvml.nvmlDeviceGetHandleByPciBusId(text.value)) == 2
assert nvml.nvmlDeviceGetCudaComputeCapability(gpu) == (attribute(75), attribute(76))
assert nvml.nvmlDeviceGetMaxClockInfo(gpu, nvml.NVML_CLOCK_SM) == attribute(13) // 1000
assert nvml.nvmlDeviceGetMaxClockInfo(gpu, nvml.NVML_CLOCK_MEM) == attribute(36) // 1000
assert nvml.nvmlDeviceGetMemoryBusWidth(gpu) == attribute(37)
assert cuda.cuDriverGetVersion(byref(number)) == 0 and nvml.nvmlSystemGetCudaDriverVersion() == number.value

assert cuda.cuCtxCreate_v2(byref(context), 0, 0) == 0 and cuda.cuMemAlloc_v2(byref(memory), ctypes.c_size_t(1 << 26)) == 0
assert cuda.cuMemGetInfo_v2(byref(free), byref(total)) == 0
after = nvml.nvmlDeviceGetMemoryInfo(gpu, version=nvml.nvmlMemory_v2)
assert (before.total, after.total, after.free) == (total.value, total.value, free.value) and after.used >= 1 << 26
assert [process.pid for process in nvml.nvmlDeviceGetComputeRunningProcesses(gpu)] == [os.getpid()]
print(nvml.nvmlDeviceGetName(gpu))
