"""Times `anywarp check` beside Oclgrind on the yardstick kernels at reduced sizes, and measures its shadow memory.

Usage: checking.py ANYWARP PTX [KERNEL...]
`cargo xtask bench checking` sets it up and runs it, and needs `oclgrind` on PATH.
Each measurement is a process of its own, under the tool that it measures.
"""

import ctypes as C
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from devices import Cuda, OpenCl, peers
from kernels import agrees, opencl_source
from workloads import Array, Workload, floats, integers, saxpy, spmv, zeros

FASTER = 5
MOST_SHADOW = 10
N = 1 << 16


def square(scale: int, side: int, unit: int) -> int:
    """A multiple of `unit` whose square is at least `scale` times that of `side`."""
    return int(np.ceil(side * scale**0.5 / unit)) * unit


def on_square(
    n: int, tile: tuple[int, int], block: tuple[int, int], inputs: int
) -> Workload:
    return (
        (n // tile[0], n // tile[1]),
        block,
        [zeros(n * n), *(floats(n * n) for _ in range(inputs)), n],
    )


def mandelbrot(n: int) -> Workload:
    return (n // 16, n // 16), (16, 16), [zeros(n * n, np.int32), n]


# Each takes the factor by which to multiply its memory.
REDUCED: dict[str, Callable[[int], Workload]] = {
    "saxpy": lambda k: saxpy(k * N),
    "grid_stride": lambda k: (
        16,
        256,
        [zeros(k * N), floats(k * N), floats(k * N), k * N],
    ),
    "stencil": lambda k: on_square(square(k, 256, 32), (32, 8), (32, 8), 1),
    "transpose": lambda k: on_square(square(k, 256, 32), (32, 32), (32, 8), 1),
    "matmul": lambda k: on_square(square(k, 64, 16), (16, 16), (16, 16), 2),
    "reduce": lambda k: (k * 64, 256, [zeros(k * 64), floats(k * N // 4)]),
    "scan": lambda k: (k * 64, 256, [zeros(k * N // 4), floats(k * N // 4)]),
    "histogram": lambda k: (
        k * 4,
        256,
        [zeros(256, np.uint32), integers(k * N, 1 << 32, np.uint32)],
    ),
    "spmv": lambda k: spmv(k * 4096),
    "mandelbrot": lambda k: mandelbrot(square(k, 80, 16)),
    "nbody": lambda k: (k * 3, 128, [zeros(k * 3 * 384), floats(k * 3 * 384), k * 384]),
    "black_scholes": lambda k: (
        k * 64,
        256,
        [zeros(k * N // 4), floats(k * N // 4), floats(k * N // 4)],
    ),
}


class Heap(C.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [
        ("before", C.c_size_t * 4),
        ("mapped", C.c_size_t),
        ("unused", C.c_size_t * 2),
        ("used", C.c_size_t),
        ("after", C.c_size_t * 2),
    ]


def heap_bytes() -> int:
    """What malloc has handed out. The checker's records are there, and the device's memory is not."""
    mallinfo = C.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    heap = mallinfo()
    return int(heap.used + heap.mapped)


def measure(ptx: str, name: str, scale: int, result: str) -> None:
    """Uploads, launches and downloads. With no PTX, on OpenCL."""
    workload = REDUCED[name](scale)
    device: Cuda | OpenCl = (
        Cuda(Path(ptx).read_text()) if ptx else peers(opencl_source("yardstick"))[0]
    )
    if isinstance(device, Cuda):
        # Oclgrind has compiled its kernels by now. A first launch of one block has anywarp lower this one.
        device.prepare(name, (1, workload[1], workload[2]))
        while device.held:
            device.call("cuMemFree_v2", device.held.pop())
    before, start = heap_bytes(), time.perf_counter()
    _, output = device.prepare(name, workload)
    seconds, shadow = time.perf_counter() - start, heap_bytes() - before - output.nbytes
    touched = sum(a.nbytes for a in workload[2] if not isinstance(a, int))
    np.savez(result, seconds=seconds, shadow=shadow / touched, output=output)


def under(
    tool: list[str], ptx: str, name: str, scale: int
) -> tuple[float, float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            *tool,
            sys.executable,
            __file__,
            "--measure",
            json.dumps([ptx, name, scale, f"{folder}/result"]),
        ]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{name} failed under {tool[0]}:\n{done.stderr}")
        result = np.load(f"{folder}/result.npz")
        return float(result["seconds"]), float(result["shadow"]), result["output"]


def compare(anywarp: str, ptx: str, wanted: list[str]) -> bool:
    """Prints a table, and says whether every kernel meets both targets."""
    check, met, ratios = [anywarp, "check", "--"], True, []
    print(
        "| Kernel | Oclgrind, ms | anywarp, ms | Speed-up | Shadow / touched | At ten times the size |\n|---|---|---|---|---|---|"
    )
    for name in wanted or REDUCED:
        theirs, _, expected = under(
            ["oclgrind", "--data-races", "--uninitialized"], "", name, 1
        )
        ours, shadow, output = under(check, ptx, name, 1)
        if not agrees(name, output, expected):
            raise SystemExit(f"{name} gives different output under the two tools")
        larger = under(check, ptx, name, 10)[1]
        ratios.append(theirs / ours)
        met &= ratios[-1] >= FASTER and max(shadow, larger) <= MOST_SHADOW
        print(
            f"| {name} | {1e3 * theirs:.0f} | {1e3 * ours:.1f} | {ratios[-1]:.0f} | {shadow:.1f} | {larger:.1f} |",
            flush=True,
        )
    print(f"| **Geometric mean** | | | **{np.exp(np.mean(np.log(ratios))):.0f}** | | |")
    return met


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*json.loads(sys.argv[2]))
    elif len(sys.argv) < 3:
        raise SystemExit(__doc__)
    elif not compare(sys.argv[1], sys.argv[2], sys.argv[3:]):
        raise SystemExit(
            f"a kernel is less than {FASTER} times faster, or has more than {MOST_SHADOW} times its bytes in shadow"
        )
