"""The routines that are told their types, and the cases that one routine alone has."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from calls import (
    COMPLEX,
    COMPUTE,
    HANDLE,
    Array,
    Cases,
    blas,
    call,
    code,
    dry,
    label,
    raw,
    scalar,
    seeded,
    spelled,
)

FLOATS = ["H", "T", "S", "D", "cH", "C", "Z"]
ELEMENTS = [*FLOATS, "i8", "u8", "ci8", "i32"]
NAN, INF = np.nan, np.inf


def scale_type(compute: str, c: str) -> str:
    real = "H" if compute.startswith("16") else "D" if compute.startswith("64") else "i32" if "I" in compute else "S"
    return {"H": "cH", "S": "C", "D": "Z"}.get(real, real) if c in COMPLEX else real


def level1(name: str, x: str, other: str, execution: str, y: str = "") -> str:
    xs, ys = (seeded(x, "x"), code(x), 2), (seeded(y or x, "y"), code(y or x), -3)
    # Each scalar has room for the widest type.
    one, two, five = (scalar(other, [*values] + [0] * 8) for values in ([2 - 1j], [3], [-1, 2, 3, -1, 4]))
    tail = (code(other), code(execution))
    return call(
        name,
        *{
            "Nrm2Ex": (5, *xs, one, *tail),
            "AsumEx": (5, *xs, one, *tail),
            "DotEx": (5, *xs, *ys, one, *tail),
            "DotcEx": (5, *xs, *ys, one, *tail),
            "ScalEx": (5, one, code(other), *xs, code(execution)),
            "AxpyEx": (5, one, code(other), *xs, *ys, code(execution)),
            "RotEx": (5, *xs, *ys, two, one, *tail),
            "RotmEx": (5, *xs, *ys, five, *tail),
            "CopyEx": (5, *xs, *ys),
            "SwapEx": (5, *xs, *ys),
            "IamaxEx": (5, *xs, scalar("i32", 99)),
            "IaminEx": (5, *xs, scalar("i32", 99)),
            "RotgEx": (scalar(x, [3] + [0] * 8), scalar(x, [4] + [0] * 8), code(x), one, two, *tail),
            "RotmgEx": (*(it for value in (2, 3, 4, 1) for it in (scalar(x, [value] + [0] * 8), code(x))), five, *tail),
        }[name],
    )


def gemm(name: str, a: str, c: str, compute: str, b: str = "", how: Any = call, **given: Any) -> str:
    """`GemmEx` or a relative. `skews` are those of A, B and C."""
    it = {
        "ta": 1,
        "tb": 0,
        "m": 8,
        "n": 4,
        "k": 12,
        "lda": 16,
        "ldb": 16,
        "ldc": 16,
        "skews": (0, 0, 0),
        "algo": -1,
        "alpha": 2 - 1j,
        "beta": -3 + 2j,
        "stride": 256,
    } | given
    scale = scale_type(compute, "C" if name[0] == "C" else "S" if name[0] == "S" else c)

    def operand(kind: str, i: int, ld: str) -> tuple[Any, ...]:
        arrays = [seeded(kind, f"{ld}{j}", 1024, skew=it["skews"][i]) for j in range(2 if name == "GemmBatchedEx" else 1)]
        return (arrays if len(arrays) > 1 else arrays[0], code(kind), it[ld], *[it["stride"]] * ("Strided" in name))

    tail = [2] * ("Batched" in name) + [COMPUTE.get(compute, compute), it["algo"]] * name.startswith("Gemm")
    return how(
        name,
        it["ta"],
        it["tb"],
        it["m"],
        it["n"],
        it["k"],
        scalar(scale, it["alpha"]),
        *operand(a, 0, "lda"),
        *operand(b or a, 1, "ldb"),
        scalar(scale, it["beta"]),
        *operand(c, 2, "ldc"),
        *tail,
    )


def rank_k(name: str, a: str, c: str) -> str:
    scale = "S" if "herk" in name else "C"
    return call(
        name,
        0,
        0,
        8,
        4,
        scalar(scale, 2 - 1j),
        seeded(a, "A"),
        code(a),
        8,
        scalar(scale, -3 + 2j),
        seeded(c, "C"),
        code(c),
        8,
    )


def grouped(name: str, a: str, c: str, compute: str, on_device: bool = False, **given: Any) -> str:
    it = {"ta": [0, 1], "m": [8, 4], "k": [4, 8], "lda": [8, 16], "groups": 2, "sizes": [2, 1]} | given
    ints, ex, scale = partial(scalar, "i32"), name.startswith("Gemm"), scale_type(compute, c)
    if name.endswith("_64"):
        ints = partial(scalar, "i64")

    def operand(kind: str, seed: str, lds: Any) -> tuple[Any, ...]:
        return ([seeded(kind, f"{seed}{i}") for i in range(3)], *[code(kind)] * ex, ints(lds))

    return call(
        name,
        scalar("i32", it["ta"]),
        scalar("i32", [1, 0]),
        ints(it["m"]),
        ints([4, 12]),
        ints(it["k"]),
        Array(scale, [2, -1], host=not on_device),
        *operand(a, "A", it["lda"]),
        *operand(a, "B", [8, 8]),
        Array(scale, [0, 3], host=not on_device),
        *operand(c, "C", [16, 8]),
        it["groups"],
        ints(it["sizes"]),
        *[COMPUTE[compute]] * ex,
        on_device=on_device,
    )


def types() -> Cases:
    for name in ("Nrm2Ex", "AsumEx", "DotEx", "DotcEx", "ScalEx", "AxpyEx", "RotEx", "RotmEx", "RotgEx", "RotmgEx"):
        for x in FLOATS:
            related = sorted({x, COMPLEX.get(x, x), "S", "D"})
            for kinds in itertools.product([x], related, related):
                yield f"{name} types", ",".join(kinds), partial(level1, name, *kinds)
    for name in ("DotEx", "AxpyEx", "RotEx", "CopyEx", "SwapEx"):
        yield "Two types of vector", name, partial(level1, name, "S", "S", "S", "H")
    for name, x in itertools.product(("CopyEx", "SwapEx", "IamaxEx", "IaminEx"), [*ELEMENTS, "cT"]):
        yield f"{name} types", x, partial(level1, name, x, x, x)
    for name in ("GemmEx", "GemmBatchedEx", "GemmStridedBatchedEx"):
        for a, c, compute in itertools.product(ELEMENTS, ELEMENTS, COMPUTE):
            if c in (a, "H", "S", "C", "i32") if name == "GemmEx" else c == a and compute in ("32F", "64F", "16F"):
                yield f"{name} types", f"{a},{c},{compute}", partial(gemm, name, a, c, compute)
        yield f"{name} edges", "H*S", partial(gemm, name, "H", "S", "32F", "S")
        for algo in (-2, 0, 23, 24, 99, 115, 116, 999):
            yield f"{name} edges", f"algo={algo}", partial(gemm, name, "H", "S", "32F", algo=algo)
    for a, c in itertools.product(ELEMENTS, ["H", "T", "S", "D", "C"]):
        for name in ("SgemmEx", "CgemmEx", "Cgemm3mEx"):
            yield f"{name} types", f"{a},{c}", partial(gemm, name, a, c, "32F")
        for name in ("CsyrkEx", "Csyrk3mEx", "CherkEx", "Cherk3mEx"):
            yield f"{name} types", f"{a},{c}", partial(rank_k, name, a, c)
    # C programs that predate `cublasComputeType_t` pass a data type.
    for a, compute in [("H", "H"), ("H", "S"), ("S", "S"), ("D", "D"), ("C", "C"), ("Z", "Z"), ("S", "i64")]:
        arguments = lambda a=a, compute=compute: (
            0,
            0,
            4,
            4,
            4,
            scalar(compute, 2),
            seeded(a, "A"),
            code(a),
            4,
            seeded(a, "B"),
            code(a),
            4,
            scalar(compute, 1),
            seeded(a, "C"),
            code(a),
            4,
            code(compute),
            -1,
        )
        yield "GemmEx edges", f"{a},old{compute}", lambda arguments=arguments: call("GemmEx", *arguments())
    for a, c, compute in itertools.product(["H", "T", "S", "D", "C", "i8"], ["H", "T", "S", "D", "C", "i32"], COMPUTE):
        if c in (a, "S", "i32"):
            yield "GemmGroupedBatchedEx types", f"{a},{c},{compute}", partial(grouped, "GemmGroupedBatchedEx", a, c, compute)
    yield "Grouped", "D", partial(grouped, "DgemmGroupedBatched", "D", "D", "64F")
    yield "Grouped", "64", partial(grouped, "SgemmGroupedBatched_64", "S", "S", "32F")
    for change in [
        {},
        {"on_device": True},
        {"groups": -1},
        {"groups": 0},
        {"sizes": [2, -1]},
        {"sizes": [0, 1]},
        {"m": [8, -1]},
        {"m": [0, 4]},
        {"k": [4, 0]},
        {"lda": [8, 7]},
        {"ta": [0, 5]},
    ]:
        yield "Grouped", label(change), partial(grouped, "SgemmGroupedBatched", "S", "S", "32F", **change)


def alignment() -> Cases:
    changes = [
        {},
        *({key: value} for key in ("lda", "ldb", "ldc") for value in (17, 18, 20)),
        {"m": 7},
        {"m": 6},
        {"n": 3},
        {"k": 11},
        {"k": 10},
        {"m": 1},
        {"n": 1},
        {"k": 0},
        {"alpha": 0},
    ]
    changes += [{"skews": tuple(skew * (i == j) for j in range(3))} for i in range(3) for skew in (1, 2, 4, 8)]
    for (c, compute), ta, tb in itertools.product([("i32", "32I"), ("S", "32F")], range(2), range(2)):
        for change in changes:
            yield (
                f"int8 to {c}, {'NT'[ta]}{'NT'[tb]}",
                label(change),
                partial(gemm, "GemmEx", "i8", c, compute, how=dry, ta=ta, tb=tb, **change),
            )
    for ta, tb, odd in itertools.product(range(2), range(2), ("m", "n", "k", "ldc")):
        sizes = dict.fromkeys(("m", "n", "k"), 1000) | dict.fromkeys(("lda", "ldb", "ldc"), 1024) | {odd: 1001}
        yield (
            "int8 and larger",
            f"{'NT'[ta]}{'NT'[tb]},{odd}",
            partial(gemm, "GemmEx", "i8", "i32", "32I", how=dry, ta=ta, tb=tb, **sizes),
        )
    for stride in (257, 258, 260):
        yield "int8 strides", str(stride), partial(gemm, "GemmStridedBatchedEx", "i8", "i32", "32I", how=dry, stride=stride)
    for (kind, compute), change in itertools.product(
        [("H", "32F"), ("T", "32F"), ("S", "32F"), ("D", "64F"), ("C", "32F"), ("Z", "64F")], changes
    ):
        yield f"Alignment of {kind}", label(change), partial(gemm, "GemmEx", kind, kind, compute, how=dry, **change)
    yield "int8 overflow", "", partial(gemm, "GemmEx", "i8", "i32", "32I", alpha=2**30 + 1)


def rotations() -> Cases:
    def run(name: str, kinds: str, values: Any, on_device: bool) -> str:
        return call(
            name,
            *(Array(kind, value, not on_device) for kind, value in zip(kinds, values, strict=True)),
            on_device=on_device,
            show=spelled,
        )

    for on_device in (False, True):
        for kind in "SD":
            for pair in [
                (3, 4),
                (4, 3),
                (-3, 4),
                (3, -4),
                (-4, 3),
                (0, 2),
                (0, -2),
                (-2, 0),
                (0, 0),
                (1, -1),
                (-1, 1),
                (3e30, 4e30),
            ]:
                yield (
                    f"{kind}rotg {on_device}",
                    label({"at": pair}),
                    partial(run, kind + "rotg_v2", kind * 4, (*pair, 9, 9), on_device),
                )
            for four in [
                (2, 3, 4, 1),
                (2, 3, 1, 4),
                (-1, 3, 4, 1),
                (2, 0, 4, 1),
                (2, 3, 4, 0),
                (2, -3, 1, 4),
                (2, -3, 4, 1),
                (1e9, 3, 4, 1),
                (1e-9, 3e-9, 4, 1),
                (2, 3e16, 1, 4),
                (0, 3, 4, 1),
                (2, 3, 0, 1),
            ]:
                yield (
                    f"{kind}rotmg {on_device}",
                    label({"at": four}),
                    partial(run, kind + "rotmg_v2", kind * 5, (*four, [9] * 5), on_device),
                )
        for kind, real in ("CS", "ZD"):
            for pair in [(3 + 1j, 4 - 2j), (0, 2 + 1j), (-2 + 1j, 0), (0, 0), (3e30j, 4e30)]:
                yield (
                    f"{kind}rotg {on_device}",
                    label({"at": pair}),
                    partial(run, kind + "rotg_v2", kind * 2 + real + kind, (*pair, 9, 9), on_device),
                )


def extremes() -> Cases:
    vectors = [
        [1, NAN, 3],
        [NAN, 1, 3],
        [NAN, NAN],
        [1, -INF, INF],
        [INF, NAN],
        [3e30, 4e30],
        [3e-30, 4e-30],
        [0, 0],
        [3e-42, 4e-42],
    ]
    for name, values in itertools.product(("Isamax_v2", "Isamin_v2", "Snrm2_v2", "Sasum_v2"), vectors):
        run = lambda name=name, values=values: call(
            name, len(values), Array("S", values), 1, scalar("i32" if name[0] == "I" else "S", 99), show=spelled
        )
        yield f"{name} extremes", label({"x": values}), run
    for values in ([3e200, 4e200], [3e-200, 4e-200], [1e300, 1e-300, 1]):
        yield (
            "Dnrm2_v2 extremes",
            label({"x": values}),
            lambda it=values: call("Dnrm2_v2", len(it), Array("D", it), 1, scalar("D", 9), show=spelled),
        )

    def factor(name: str, kind: str, values: Any, pivots: bool = True, n: int = 2) -> str:
        a, p, c, info = (
            [Array(kind, values)],
            Array("i32", [2, 2] * n) if pivots else 0,
            [Array(kind, [9] * n * n)],
            Array("i32", 99),
        )
        arguments = {"getrf": (a, n, p, info), "getri": (a, n, p, c, n, info), "matinv": (a, n, c, n, info)}[name]
        return call(
            f"{kind}{name}Batched", n, *arguments, 1, show=spelled if name == "getrf" else lambda it: spelled(it[-1:])
        )

    for name in ("getrf", "getri", "matinv"):
        for values, pivots in itertools.product(
            [[1, 2, 2, 4], [0, 0, 1, 2], [0, 1, 1, 0], [1, -1, 2, 4], [1, 2, 3, 0], [0] * 4], (True, False)
        ):
            yield (
                f"{name} of singular matrices",
                label({"A": values, "pivots": pivots}),
                partial(factor, name, "S", values, pivots),
            )
    yield "getrf of singular matrices", "3x3", partial(factor, "getrf", "S", [0, 0, 0, 1, 2, 4, 3, 1, 1], True, 3)

    def larger(kind: str, n: int, zero: int) -> str:
        """A shifted identity, in which a second row can be the first pivot, and one column can be empty."""
        values = np.roll(np.eye(n), 1, axis=1) * (5 + 0j)
        values[0, 2] = 3 + 3j
        values[zero] *= zero == 0
        pivots, info = Array("i32", [99] * n), Array("i32", 99)
        call(f"{kind}getrfBatched", n, [Array(kind, values)], n, pivots, info, 1)
        return f"{info.data[0]}:{pivots.data[0]},{pivots.data[1]},{pivots.data[3]},{pivots.data[-2]}"

    for kind, n, zero in itertools.product("SZ", (6, 16, 17, 32, 33, 70), (0, 2)):
        yield "getrf of larger matrices", f"{kind},{n},{zero}", partial(larger, kind, n, zero)
    yield "getrf complex pivot", "", partial(factor, "getrf", "C", [5, 3 + 3j, 1, 2])
    for n in (32, 33):
        yield "matinv size", str(n), partial(factor, "matinv", "S", np.eye(n), n=n)
    for name, values in itertools.product(("geqrf", "gels"), ([3, 0, 0, 0, 2, 0], [0, 0, 0, 1, 2, 2], [-3, 4, 0, 1, 2, 2])):

        def qr(name: str = name, values: Any = values) -> str:
            a, c, info = [Array("S", values)], [Array("S", [1, 2, 3])], scalar("i32", 99)
            arguments = (3, 2, a, 3, c, info) if name == "geqrf" else (0, 3, 2, 1, a, 3, c, 3, info, Array("i32", 99))
            return call(f"S{name}Batched", *arguments, 1, show=spelled)

        yield f"{name} values", label({"A": values}), qr

    def in_place(name: str, *, ta: int = 0, tb: int = 0, ldc: int = 6, same: str = "A") -> str:
        a, b, two = seeded("S", "A"), seeded("S", "B"), scalar("S", 2)
        c = a if same == "A" else b
        return call(
            name,
            *{
                "Sgeam": (ta, tb, 4, 4, two, a, 6, two, b, 6, c, ldc),
                "Sdgmm": (0, 4, 4, a, 6, b, 1, c, ldc),
                "Strmm_v2": (ta, 0, tb, 0, 4, 4, two, a, 6, b, 6, b, ldc),
            }[name],
        )

    for change in [{}, {"same": "B"}, {"ta": 1}, {"tb": 1}, {"tb": 1, "same": "B"}, {"ldc": 4}, {"ldc": 4, "same": "B"}]:
        yield "geam in place", label(change), partial(in_place, "Sgeam", **change)
    yield "dgmm in place", "", partial(in_place, "Sdgmm")
    for change in [{}, {"ta": 1}, {"tb": 1}]:
        yield "trmm in place", label(change), partial(in_place, "Strmm_v2", **change)


# Each is rounded in its own way by truncation, ties to even, ties away, f16 and bf16.
AWKWARD = [1 + 2**-11, 1 + 3 * 2**-12, 1 + 2**-20, 1 + 2**-9 + 2**-8, 1e5, 3e-7]


def rounded(name: str, kind: str, mode: int, compute: str, m: int, n: int, k: int) -> str:
    """What a product makes of each awkward input."""
    results = []
    raw(blas, "cublasSetMathMode", HANDLE, mode)
    for value in AWKWARD:
        size = max(m, n, k)
        a, b, c = (Array(kind, np.r_[first, np.zeros(size * size)]) for first in (value, 1, 9))
        one, zero, lda, ldb = scalar(kind, 1), scalar(kind, 0), m, k
        status = call(
            name if name == "GemmEx" else kind + name,
            *{
                "gemm_v2": (0, 0, m, n, k, one, a, lda, b, ldb, zero, c, m),
                "gemm3m": (0, 0, m, n, k, one, a, lda, b, ldb, zero, c, m),
                "gemmEx": (0, 0, m, n, k, one, a, code(kind), lda, b, code(kind), ldb, zero, c, code(kind), m),
                "gemmStridedBatched": (0, 0, m, n, k, one, a, lda, 0, b, ldb, 0, zero, c, m, 0, 2),
                "gemmBatched": (0, 0, m, n, k, one, [a, a], lda, [b, b], ldb, zero, [c, c], m, 2),
                "GemmEx": (
                    0,
                    0,
                    m,
                    n,
                    k,
                    one,
                    a,
                    code(kind),
                    lda,
                    b,
                    code(kind),
                    ldb,
                    zero,
                    c,
                    code(kind),
                    m,
                    COMPUTE.get(compute, 68),
                    99 if compute == "tensor" else -1,
                ),
                "gemv_v2": (0, m, k, one, a, m, b, 1, zero, c, 1),
                "syrkx": (0, 0, m, k, one, a, m, b, m, zero, c, m),
                "symm_v2": (0, 0, m, n, one, a, m, b, m, zero, c, m),
                "trmm_v2": (0, 0, 0, 0, m, n, one, a, m, b, m, c, m),
            }[name],
        )
        results.append(status if len(status) < 3 else f"{c.data[:1].view('u4')[0]:08x}")
    raw(blas, "cublasSetMathMode", HANDLE, 0)
    exact = [f"{np.float32(value).view('u4'):08x}" for value in AWKWARD]
    return "exact" if results == exact else ",".join(results)


def half_sum(name: str, compute: str, step: float, mode: int = 0) -> str:
    """Sums 1024 and many small steps, which are rounded if the total is kept in f16."""
    m, n, k = 16, 16, 256
    scale, rows = scale_type(compute, "H"), np.full((m, k), step)
    rows[:, 0] = 1024
    a, b, c = Array("H", rows), Array("H", np.ones(k * n)), Array("H", np.zeros(m * n))
    ex = [code("H")] * (name == "GemmEx")
    raw(blas, "cublasSetMathMode", HANDLE, mode)
    answer = call(
        name,
        1,
        0,
        m,
        n,
        k,
        scalar(scale, 1),
        a,
        *ex,
        k,
        b,
        *ex,
        k,
        scalar(scale, 0),
        c,
        *ex,
        m,
        *[COMPUTE[compute], -1] * len(ex),
        show=lambda it: str(it[0][0]),
    )
    raw(blas, "cublasSetMathMode", HANDLE, 0)
    return answer


def precision() -> Cases:
    for shape in [(1, 1, 1), (2, 2, 2), (17, 17, 17), (32, 1, 32), (1, 32, 32), (32, 32, 1), (32, 2, 32)]:
        yield "TF32 mode", label({"at": shape}), partial(rounded, "gemm_v2", "S", 3, "", *shape)
    for compute, step in itertools.product(("16F", "16P", "32F"), (1 / 64, 3 / 64, 1 / 2)):
        if (compute, step) != ("16P", 1 / 2):
            yield "Half sums", f"{compute},{step}", partial(half_sum, "GemmEx", compute, step)
    for mode in (0, 1, 2, 3, 19):
        yield "Hgemm modes", str(mode), partial(half_sum, "Hgemm", "16F", 1 / 64, mode)
        for kind, name in itertools.product(
            "SC",
            ("gemm_v2", "gemmEx", "gemmStridedBatched", "gemmBatched", "gemv_v2", "syrkx", "symm_v2", "trmm_v2", "gemm3m"),
        ):
            # A GPU's `SgemmBatched` rounds only larger matrices.
            if mode in (1, 3) and kind + name not in ("Sgemm3m", "SgemmBatched") or name == "gemm_v2":
                yield f"Math mode {mode}", kind + name, partial(rounded, name, kind, mode, "", 16, 16, 16)
        for kind, compute in itertools.product("SC", ("32F", "32P", "fast16F", "fast16BF", "fastTF32", "tensor")):
            if mode < 4:
                yield f"Math mode {mode}", f"{kind},{compute}", partial(rounded, "GemmEx", kind, mode, compute, 16, 16, 16)


def cases() -> Cases:
    for section in (types, alignment, rotations, extremes, precision):
        yield from section()
