"""Handles and their settings, versions, and the calls that copy vectors and matrices."""

import ctypes as C
import itertools
from functools import partial
from typing import Any

from calls import (
    ARENA,
    HANDLE,
    STREAM,
    Array,
    Cases,
    blas,
    captured,
    dry,
    finish,
    label,
    lt,
    new,
    place,
    raw,
    scalar,
    seeded,
)

SETTINGS = {
    "PointerMode_v2": (1, 2, -1),
    "AtomicsMode": (1, 2),
    "MathMode": (1, 2, 3, 4, 5, 8, 12, 15, 16, 18, 19, 20, 32, -1),
    "SmCountTarget": (1, 1000, -1),
    "EmulationStrategy": (2, 3),
}


def setting(name: str, value: int | None) -> str:
    handle, out = new(blas, "cublasCreate_v2"), C.c_int(99)
    status = 0 if value is None else raw(blas, f"cublasSet{name}", handle, value)
    raw(blas, f"cublasGet{name}", handle, C.byref(out))
    raw(blas, "cublasDestroy_v2", handle)
    return f"{status},{out.value}"


def text(library: C.CDLL, name: str, status: int) -> str:
    getattr(library, name).restype = C.c_char_p
    return getattr(library, name)(status).decode()


def transfer(name: str, *sizes: int) -> str:
    """`sizes` are those before the source, and then the two steps."""
    arrays: list[Array] = []
    source, target = seeded("S", "x", host=name[0] == "S"), seeded("S", "y", host=name[0] == "G")
    arguments = (*sizes[:-2], source, sizes[-2], target, sizes[-1], *[STREAM] * ("Async" in name))
    return finish(raw(blas, "cublas" + name, *place(arguments, arrays)), arrays)


def workspace(*arguments: Any) -> int:
    return raw(blas, "cublasSetWorkspace_v2", new(blas, "cublasCreate_v2"), *arguments)


def cases() -> Cases:
    out = C.byref(C.c_int64())
    for name, values in SETTINGS.items():
        for value in (None, *values):
            yield name, str(value), partial(setting, name, value)
        yield name, "null", partial(raw, blas, f"cublasGet{name}", HANDLE, 0)
    for name, *arguments in [
        ("Destroy_v2",),
        ("GetVersion_v2", out),
        ("SetStream_v2", 0),
        ("GetStream_v2", out),
        ("SetMathMode", 0),
        ("GetPointerMode_v2", out),
        ("SetWorkspace_v2", 0, 0),
        ("Sscal_v2", 0, out, 0, 1),
        ("Sgemm_v2", *[0] * 13),
    ]:
        yield "No handle", name, partial(raw, blas, "cublas" + name, 0, *arguments)
    for arguments in [
        (0, 0),
        (0, 4096),
        (ARENA, 0),
        (ARENA, 4096),
        (ARENA + 16, 4096),
        (ARENA + 128, 4096),
        (ARENA + 256, 1),
    ]:
        yield "Workspace", f"{arguments[0] and arguments[0] - ARENA + 256},{arguments[1]}", partial(workspace, *arguments)
    yield "Null", "GetVersion", partial(raw, blas, "cublasGetVersion_v2", HANDLE, 0)
    yield "Null", "GetStream", partial(raw, blas, "cublasGetStream_v2", HANDLE, 0)
    yield "Null", "GetProperty", partial(raw, blas, "cublasGetProperty", 0, 0)
    yield "Null", "Create", partial(raw, blas, "cublasCreate_v2", 0)
    yield "Null", "property 3", partial(raw, blas, "cublasGetProperty", 3, out)
    for status in (0, 1, 2, 3, 7, 8, 11, 13, 14, 15, 16):
        for library, name in [(blas, "cublasGetStatusName"), (lt, "cublasLtGetStatusName")]:
            yield name, str(status), partial(text, library, name, status)
    vectors = [
        (5, 4, 1, 1),
        (5, 8, 2, 3),
        (5, 3, 1, 2),
        (0, 4, 1, 1),
        (-1, 4, 1, 1),
        (5, 0, 1, 1),
        (5, -4, 1, 1),
        (5, 4, 0, 1),
        (5, 4, 1, -1),
        (0, 4, 0, 1),
    ]
    matrices = [
        (3, 4, 4, 3, 3),
        (3, 4, 8, 5, 6),
        (0, 4, 4, 1, 1),
        (0, 4, 4, 0, 0),
        (3, 0, 4, 3, 3),
        (-1, 4, 4, 3, 3),
        (3, -1, 4, 3, 3),
        (3, 4, 0, 3, 3),
        (3, 4, 4, 2, 3),
        (3, 4, 4, 3, 2),
        (3, 1, 4, 2, 2),
        (3, 4, 4, 2, 2),
        (3, 4, 4, 0, 3),
    ]
    for way, (shape, table), form in itertools.product(
        ("Set", "Get"), [("Vector", vectors), ("Matrix", matrices)], ("", "Async", "_64")
    ):
        if way + shape + form == "SetMatrixAsync":
            # NVIDIA's reports the error of an earlier call, once.
            transfer("SetMatrixAsync", *table[0])
            table = table[1:]
        for sizes in table[:2] if form == "_64" else table:
            yield way + shape + form, label({"at": sizes}), partial(transfer, way + shape + form, *sizes)
    yield "Null", "SetVector", partial(raw, blas, "cublasSetVector", 1, 4, out, 1, 0, 1)
    yield "Captured", "dot to the host", lambda: dry("Sdot_v2", 4, seeded("S", "x"), 1, seeded("S", "y"), 1, scalar("S", 0))
    yield "Captured", "amax to the host", lambda: dry("Isamax_v2", 4, seeded("S", "x"), 1, scalar("i32", 0))
    yield "Captured", "SetVector", lambda: captured(lambda: raw(blas, "cublasSetVector", 1, 4, out, 1, ARENA, 1))
