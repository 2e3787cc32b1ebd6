"""Launch shapes and inputs for each suite's kernels.cu."""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Shape = int | tuple[int, int]
# The grid, the block and the arguments, of which the first is the output.
Workload = tuple[Shape, Shape, list[Any]]

M = 1 << 20
rng = np.random.default_rng(1)


def floats(n: int) -> Array:
    return rng.random(n, dtype=np.float32)


def integers(n: int, limit: int, kind: Any) -> Array:
    return np.asarray(rng.integers(0, limit, n, dtype=kind))


def zeros(n: int, kind: Any = np.float32) -> Array:
    return np.zeros(n, kind)


def spmv(n: int = M // 4) -> Workload:
    rows = np.concatenate([[0], np.cumsum(rng.integers(1, 32, n))]).astype(np.int32)
    return n // 128, 128, [zeros(n), rows, integers(rows[-1], n, np.int32), floats(rows[-1]), floats(n)]


def saxpy(n: int) -> Workload:
    return n // 256, 256, [zeros(n), floats(n), floats(n), n]


SUITES: dict[str, dict[str, Callable[[], Workload]]] = {
    "yardstick": {
        "saxpy": lambda: saxpy(16 * M),
        "grid_stride": lambda: (128, 256, [zeros(16 * M), floats(16 * M), floats(16 * M), 16 * M]),
        "stencil": lambda: ((125, 500), (32, 8), [zeros(4000**2), floats(4000**2), 4000]),
        "transpose": lambda: ((125, 125), (32, 8), [zeros(4000**2), floats(4000**2), 4000]),
        "matmul": lambda: ((48, 48), (16, 16), [zeros(768**2), floats(768**2), floats(768**2), 768]),
        "reduce": lambda: (8 * M // 256, 256, [zeros(8 * M // 256), floats(8 * M)]),
        "scan": lambda: (4 * M // 256, 256, [zeros(4 * M), floats(4 * M)]),
        "histogram": lambda: (512, 256, [zeros(256, np.uint32), integers(8 * M, 1 << 32, np.uint32)]),
        "spmv": spmv,
        "mandelbrot": lambda: ((64, 64), (16, 16), [zeros(M, np.int32), 1024]),
        "nbody": lambda: (64, 128, [zeros(3 * 8192), floats(3 * 8192), 8192]),
        "black_scholes": lambda: (4 * M // 256, 256, [zeros(4 * M), floats(4 * M), floats(4 * M)]),
    },
    "added": {
        "bitonic_sort": lambda: (M // 512, 256, [zeros(M, np.uint32), integers(M, 1 << 32, np.uint32)]),
        "binary_search": lambda: (M // 512, 256, [zeros(M // 2, np.int32), np.sort(floats(M // 8)), floats(M // 2), M // 8]),
        "convolution": lambda: ((96, 96), (16, 16), [zeros(1536**2), floats(1536**2), floats(49), 1536, 3]),
        "softmax": lambda: (4096, 128, [zeros(4096 * 1000), floats(4096 * 1000), 1000]),
        "pendulum_f64": lambda: (512, 256, [zeros(M // 8, np.float64), rng.random(M // 8), 200]),
        "grey_bytes": lambda: (16 * M // 256, 256, [zeros(16 * M, np.uint8), integers(48 * M, 256, np.uint8), 16 * M]),
        "hash": lambda: (M // 128, 256, [zeros(2 * M, np.uint32), integers(2 * M, 1 << 32, np.uint32), 50]),
        "particles_float4": lambda: (4 * M // 256, 256, [zeros(16 * M), floats(16 * M), floats(16 * M), 4 * M]),
        "nearest_centre": lambda: (
            M // 512,
            256,
            [zeros(M // 2, np.int32), integers(4 * M, 1000, np.int32), integers(256, 1000, np.int32), M // 2, 32],
        ),
        "life": lambda: ((64, 256), (32, 8), [zeros(2048**2, np.uint8), integers(2048**2, 2, np.uint8), 2048]),
    },
}
