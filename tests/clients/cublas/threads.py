"""Prints digests of inexact results that are large enough to be shared among threads."""

import zlib

import numpy as np
from calls import Array, call, scalar

x, y, z = (Array("S", np.sin(np.arange(40_000) * step)) for step in (0.7, 1.3, 2.9))
one = scalar("S", 1)
for name, *arguments in [
    ("Sdot_v2", 40_000, x, 1, y, 1, scalar("S", 0)),
    ("Snrm2_v2", 40_000, x, 1, scalar("S", 0)),
    ("Sgemv_v2", 1, 130, 300, one, x, 130, y, 1, one, z, 1),
    ("Sgemm_v2", 0, 0, 150, 140, 30, one, x, 150, y, 30, one, z, 150),
]:
    print(name, call(name, *arguments, show=lambda changed: f"{zlib.crc32(changed[-1].tobytes()):08x}"))
