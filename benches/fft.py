"""Times cuFFT on the CPU device beside NumPy's FFT, on the same arrays. Both keep their plans and their outputs."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from kernels import best_times

# The batch, the sizes, and the type of the input.
CASES: list[tuple[int, tuple[int, ...], str]] = [
    (1, (1 << 20,), "complex64"),
    (1, (1 << 20,), "complex128"),
    (1, (1 << 20,), "float32"),
    (1, (100_003,), "complex128"),
    (16384, (64,), "complex64"),
    (1024, (1024,), "complex64"),
    (1024, (1000,), "float64"),
    (1, (1024, 1024), "complex64"),
    (1, (1024, 1024), "complex128"),
    (1, (1024, 1024), "float32"),
    (1, (128, 128, 128), "complex64"),
    (1, (100, 100, 100), "float64"),
]
TYPES = {"complex64": 0x29, "float32": 0x2A, "complex128": 0x69, "float64": 0x6A}
TO_DEVICE, TO_HOST, FORWARD = 1, 2, -1


def call(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    if status := getattr(library, name)(*arguments):
        raise SystemExit(f"{name} gave {status}")


def measure(batch: int, sizes: tuple[int, ...], dtype: str) -> list[float]:
    runtime, cufft = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcufft.so.12")
    real, imaginary = np.random.default_rng(0).standard_normal((2, batch, *sizes))
    is_real = dtype.startswith("float")
    data = (real if is_real else real + 1j * imaginary).astype(dtype)
    transform: Callable[..., Any] = np.fft.rfftn if is_real else np.fft.fftn
    theirs = partial(transform, data, axes=range(1, data.ndim))
    expected = np.ascontiguousarray(theirs())
    result = np.empty_like(expected)

    source, target, plan = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    call(runtime, "cudaMalloc", ctypes.byref(source), ctypes.c_size_t(data.nbytes))
    call(runtime, "cudaMalloc", ctypes.byref(target), ctypes.c_size_t(result.nbytes))
    call(runtime, "cudaMemcpy", source, data.ctypes, ctypes.c_size_t(data.nbytes), TO_DEVICE)
    n = (ctypes.c_int * len(sizes))(*sizes)
    call(cufft, "cufftPlanMany", ctypes.byref(plan), len(sizes), n, None, 0, 0, None, 0, 0, TYPES[dtype], batch)

    def ours() -> None:
        call(cufft, "cufftXtExec", plan, source, target, FORWARD)
        call(runtime, "cudaDeviceSynchronize")

    times = best_times([partial(theirs, out=np.empty_like(expected)), ours])
    call(runtime, "cudaMemcpy", result.ctypes, target, ctypes.c_size_t(result.nbytes), TO_HOST)
    if np.linalg.norm(result - expected) > 50 * np.finfo(dtype).eps * np.linalg.norm(expected):
        raise SystemExit(f"the transforms of {sizes} in {dtype} differ")
    call(cufft, "cufftDestroy", plan)
    call(runtime, "cudaFree", source)
    call(runtime, "cudaFree", target)
    return times


def fft() -> None:
    print(f"\n| A forward FFT, ms | NumPy {np.__version__} | anywarp | Speed-up |\n|---|---|---|---|")
    for batch, sizes, dtype in CASES:
        theirs, ours = measure(batch, sizes, dtype)
        title = f"{batch} of " * (batch > 1) + " by ".join(map(str, sizes))
        print(f"| {title}, {dtype} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f} |", flush=True)
