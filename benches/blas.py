"""Times cuBLAS on the CPU device beside NumPy's OpenBLAS, each in a process of its own with the same threads.

Usage: blas.py numpy|cublas
That prints the seconds that each product takes.
"""

import ctypes
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

# The routine's letter, the type, and m, n and k.
CASES = [
    ("S", "float32", 1024, 1024, 1024),
    ("S", "float32", 256, 256, 256),
    ("S", "float32", 2048, 2048, 2048),
    ("S", "float32", 4096, 1, 4096),
    ("D", "float64", 1024, 1024, 1024),
    ("C", "complex64", 1024, 1024, 1024),
]
TO_DEVICE, TO_HOST = 1, 2


def call(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    if status := getattr(library, name)(*arguments):
        raise SystemExit(f"{name} gave {status}")


def best(run: Callable[[], Any]) -> float:
    return min(timeit.repeat(run, number=1, repeat=15))


def ours(letter: str, a: Any, b: Any, c: Any) -> float:
    runtime, cublas, handle = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p()
    call(cublas, "cublasCreate_v2", ctypes.byref(handle))
    pointers = [ctypes.c_void_p() for _ in range(3)]
    for pointer, array in zip(pointers, (a, b, c), strict=True):
        call(runtime, "cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(array.nbytes))
        call(runtime, "cudaMemcpy", pointer, array.ctypes, ctypes.c_size_t(array.nbytes), TO_DEVICE)
    (m, k), n, one, zero = a.shape, b.shape[1], np.ones(1, a.dtype), np.zeros(1, a.dtype)

    def run() -> None:
        operands = one.ctypes, pointers[0], m, pointers[1], k, zero.ctypes, pointers[2], m
        call(cublas, f"cublas{letter}gemm_v2", handle, 0, 0, m, n, k, *operands)
        call(runtime, "cudaDeviceSynchronize")

    seconds = best(run)
    call(runtime, "cudaMemcpy", c.ctypes, pointers[2], ctypes.c_size_t(c.nbytes), TO_HOST)
    if np.linalg.norm(c - a @ b) > 100 * np.finfo(a.dtype).eps * np.linalg.norm(c):
        raise SystemExit(f"the products of {m} by {n} by {k} in {a.dtype} differ")
    return seconds


def trial(library: str) -> None:
    rng = np.random.default_rng(0)
    for letter, dtype, m, n, k in CASES:
        a, b, c = (np.asfortranarray(rng.standard_normal(shape), dtype) for shape in [(m, k), (k, n), (m, n)])
        print(ours(letter, a, b, c) if library == "cublas" else best(partial(np.matmul, a, b, out=c)))


def blas() -> None:
    print("\n| A product, ms | Threads | OpenBLAS | anywarp | Speed-up |\n|---|---|---|---|---|")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        times = []
        for library, variable in [("numpy", "OPENBLAS_NUM_THREADS"), ("cublas", "ANYWARP_THREADS")]:
            environment = os.environ | {variable: str(threads)}
            output = subprocess.check_output([sys.executable, "-B", __file__, library], env=environment)
            times.append([1e3 * float(word) for word in output.split()])
        for (letter, _, m, n, k), theirs, mine in zip(CASES, *times, strict=True):
            title = f"`cublas{letter}gemm`, {m} by {n} by {k}"
            print(f"| {title} | {threads} | {theirs:.2f} | {mine:.2f} | {theirs / mine:.2f} |", flush=True)


if __name__ == "__main__":
    trial(sys.argv[1])
