"""Prints what NVML answers to each call, good or bad, where that does not depend on the machine."""

import ctypes

nvml = ctypes.CDLL("libnvidia-ml.so.1")
nvml.nvmlErrorString.restype = ctypes.c_char_p
byref = ctypes.byref
number, gpu, text = ctypes.c_uint(), ctypes.c_void_p(), ctypes.create_string_buffer(96)

CALLS = """
nvml.nvmlDeviceGetCount_v2(byref(number))
nvml.nvmlShutdown()
nvml.nvmlSystemGetDriverVersion(text, 96)
nvml.nvmlSystemGetNVMLVersion(text, 96)
nvml.nvmlSystemGetCudaDriverVersion(byref(number)), number.value
nvml.nvmlSystemGetCudaDriverVersion_v2(byref(number)), number.value
nvml.nvmlInitWithFlags(99)
nvml.nvmlShutdown()
nvml.nvmlInit_v2()
nvml.nvmlInit_v2()
nvml.nvmlShutdown()
nvml.nvmlDeviceGetCount_v2(byref(number))
nvml.nvmlDeviceGetCount_v2(None)
nvml.nvmlDeviceGetHandleByIndex_v2(9, byref(gpu))
nvml.nvmlDeviceGetHandleByIndex_v2(0, None)
nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(gpu))
nvml.nvmlDeviceGetName(gpu, text, 3)
nvml.nvmlDeviceGetName(gpu, text, 0)
nvml.nvmlDeviceGetName(gpu, None, 96)
nvml.nvmlDeviceGetName(None, text, 96)
nvml.nvmlDeviceGetUUID(gpu, text, 5)
nvml.nvmlDeviceGetUUID(gpu, text, 96)
nvml.nvmlDeviceGetHandleByUUID(text.value[4:], byref(gpu))
nvml.nvmlDeviceGetHandleByUUID(text.value[:12], byref(gpu))
nvml.nvmlDeviceGetHandleByUUID(text.value.upper(), byref(gpu))
nvml.nvmlDeviceGetHandleByUUID(b"GPU-00000000-0000-0000-0000-000000000000", byref(gpu))
nvml.nvmlDeviceGetHandleByUUID(b"x", byref(gpu))
nvml.nvmlDeviceGetHandleByPciBusId_v2(b"x", byref(gpu))
nvml.nvmlDeviceGetHandleByPciBusId_v2(b"0000:77:00.0", byref(gpu))
nvml.nvmlDeviceGetHandleByIndex_v2(0, byref(gpu))
nvml.nvmlDeviceGetMemoryInfo_v2(gpu, ctypes.create_string_buffer(40))
nvml.nvmlDeviceGetMaxClockInfo(gpu, 9, byref(number))
nvml.nvmlDeviceGetComputeRunningProcesses_v3(gpu, byref(ctypes.c_uint(0)), None)
nvml.nvmlDeviceGetP2PStatus(gpu, gpu, 0, byref(number)), number.value
nvml.nvmlSystemGetDriverVersion(text, 96)
nvml.nvmlSystemGetDriverVersion(text, 2)
[nvml.nvmlErrorString(status) for status in (0, 1, 2, 3, 6, 7, 9, 13, 999)]
nvml.nvmlShutdown(), nvml.nvmlDeviceGetName(gpu, text, 96)
nvml.nvmlInitWithFlags(99), nvml.nvmlInit_v2(), nvml.nvmlShutdown()
nvml.nvmlDeviceGetCount_v2(byref(number)), number.value
"""

for call in CALLS.strip().splitlines():
    print(call, eval(call), sep="\t")
