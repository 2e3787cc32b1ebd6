"""Times each suite's kernels on anywarp and on the OpenCL CPU runtimes, in turns, and compares their outputs."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from devices import Cuda, OpenCl, peers
from workloads import SUITES, Array

HERE = Path(__file__).resolve().parent
REPEATS = 7


def agrees(name: str, a: Array, b: Array) -> bool:
    if name == "mandelbrot":  # points on the set's edge depend on which products are fused
        return bool(np.mean(a != b) < 0.01)
    if a.dtype.kind == "f":
        return bool(np.linalg.norm(a - b) <= 1e-4 * np.linalg.norm(b))
    return np.array_equal(a, b)


def best_times(runs: Sequence[Callable[[], None]]) -> list[float]:
    """The least milliseconds that each takes, when they take turns."""

    def timed(run: Callable[[], None]) -> float:
        start = time.perf_counter()
        run()
        return 1e3 * (time.perf_counter() - start)

    return [min(times) for times in zip(*([timed(run) for run in runs] for _ in range(REPEATS)), strict=True)]


def opencl_source(suite: str) -> str:
    return (HERE / "portable.h").read_text() + (HERE / suite / "kernels.cu").read_text()


def compare(suite: str, built: Path, wanted: Sequence[str]) -> dict[str, float]:
    """Prints a table, and returns the faster peer's time over ours for each kernel."""
    names = [name for name in SUITES[suite] if not wanted or suite in wanted or name in wanted]
    if not names:
        return {}
    devices: list[OpenCl | Cuda] = [*peers(opencl_source(suite)), Cuda((built / f"{suite}.ptx").read_text())]
    print(f"\n| {suite}, ms |", " | ".join(device.name for device in devices), "| Speed-up |")
    print("|---" * (len(devices) + 2) + "|")
    ratios = {}
    for name in names:
        workload = SUITES[suite][name]()
        runs, outputs = zip(*(device.prepare(name, workload) for device in devices), strict=True)
        for device, output in zip(devices, outputs, strict=True):
            if not agrees(name, output, outputs[0]):
                raise SystemExit(f"{name} gives different output on {device.name} and {devices[0].name}")
        *theirs, ours = best_times(runs)
        ratios[name] = min(theirs) / ours
        print(f"| {name} |", " | ".join(f"{t:.1f}" for t in [*theirs, ours]), f"| {ratios[name]:.2f} |", flush=True)
    score = np.exp(np.mean(np.log(list(ratios.values()))))
    print("| **Geometric mean**" + " |" * (len(devices) + 1), f"**{score:.2f}** |")
    return ratios
