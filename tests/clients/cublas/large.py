"""Problems that span several tiles and parts. The numbers are still whole, so each result is exact."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from calls import COMPUTE, Array, Cases, call, code, numbers, scalar, seeded

M, N, LD = 140, 131, 143


def run(kind: str, name: str, words: str, **given: Any) -> str:
    """A capital letter is a matrix, `x` and `y` are vectors, and `U` has triangles whose inverses are whole."""

    def argument(word: str) -> Any:
        if word == "U":
            i, j = np.indices((LD, LD))
            return Array(kind, np.where(i == j, (-1) ** i, numbers("U", LD * LD).reshape(LD, LD) * (i % 2 > j % 2)))
        if word in ("alpha", "beta", "real"):
            return scalar(
                {"C": "S", "Z": "D"}.get(kind, kind) if word == "real" else kind, 2 - 1j if word == "alpha" else -3
            )
        if word == "index":
            return scalar("i32", 0)
        return (
            seeded(kind, word, 60_000 if word in "xy" else LD * LD)
            if word in "ABCxy"
            else ({"m": M, "n": N, "ld": LD} | given).get(word) or int(word)
        )

    return call(name, *map(argument, words.split()))


def deep(a: str, c: str, compute: str, scale: str, ta: int, tb: int) -> str:
    m, n, k = 12, 8, 1100
    return call(
        "GemmEx",
        ta,
        tb,
        m,
        n,
        k,
        scalar(scale, 1),
        seeded(a, "A", m * k),
        code(a),
        k if ta else m,
        seeded(a, "B", n * k),
        code(a),
        n if tb else k,
        scalar(scale, 2),
        seeded(c, "C", m * n),
        code(c),
        m,
        COMPUTE[compute],
        -1,
    )


def cases() -> Cases:
    for name, words in [
        ("Sdot_v2", "20000 x 3 y -2 alpha"),
        ("Sasum_v2", "20000 x 1 alpha"),
        ("Saxpy_v2", "20000 alpha x -1 y 2"),
        ("Sswap_v2", "20000 x 1 y -3"),
        ("Isamin_v2", "20000 x 2 index"),
        ("Sger_v2", "140 420 alpha A 1 B 1 x 141"),
        ("Sgemm_v2", "0 1 m n 9 alpha A ld B ld beta C ld"),
        ("Cgemm_v2", "2 0 m n 5 alpha A ld B ld beta C ld"),
        ("DgemmStridedBatched", "0 0 300 3 4 alpha x 300 1200 A 4 12 beta y 301 1000 9"),
        ("Zgemv_v2", "2 m n alpha A ld x -2 beta y 3"),
        ("Sgemv_v2", "0 m n alpha A ld x 1 beta y 1"),
        ("Ssymm_v2", "1 1 7 n alpha A ld B ld beta C ld"),
        ("Chemm_v2", "0 0 m 3 alpha A ld B ld beta C ld"),
        ("Ssyrk_v2", "0 0 m 4 alpha A ld beta C ld"),
        ("Zher2k_v2", "1 2 m 3 alpha A ld B ld real C ld"),
        ("Dgeam", "1 0 m n alpha A ld beta B ld C ld"),
        ("Sdgmm", "1 m n A ld x -2 C ld"),
        ("Strttp", "0 m A ld B"),
        ("Dtbmv_v2", "1 1 0 2000 4 A 7 x 1"),
        ("Strsm_v2", "0 0 0 0 9 n alpha U ld B ld"),
    ]:
        yield "Large", name, partial(run, name.removeprefix("I")[0].upper(), name, words)
    for side, uplo, trans in itertools.product(range(2), range(2), (0, 2)):
        options, kind = f"{side} {uplo} {trans} {side ^ uplo} " + ("3 70" if side else "70 3"), "DC"[uplo]
        yield "Large trsm", options, partial(run, kind, kind + "trsm_v2", options + " alpha U ld B ld")
        yield "Large trmm", options, partial(run, kind, kind + "trmm_v2", options + " alpha A ld B ld C ld")
    for types, ta, tb in itertools.product(
        ["S S 32F S", "H S 32F S", "T T 32F S", "i8 i32 32I i32", "Z Z 64F Z"], range(2), range(2)
    ):
        yield "Deep", f"{types} {ta}{tb}", partial(deep, *types.split(), ta, tb)
