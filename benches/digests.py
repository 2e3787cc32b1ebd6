"""Prints a digest of each kernel's output from its first few blocks, so that a test can compare the engines.

Usage: digests.py SUITE PTX
"""

import hashlib
import sys
from pathlib import Path

from devices import Cuda
from workloads import SUITES

cuda = Cuda(Path(sys.argv[2]).read_text())
for name, make in SUITES[sys.argv[1]].items():
    grid, block, args = make()
    _, output = cuda.prepare(name, ((min(grid[0], 36), 2) if isinstance(grid, tuple) else 3, block, args))
    print(name, hashlib.sha256(output.tobytes()).hexdigest() if output.any() else "blank")
