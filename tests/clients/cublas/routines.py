"""Every routine of one type: its results for each choice of options, and its answers to odd arguments."""

import itertools
import zlib
from functools import partial
from typing import Any

import numpy as np
from calls import COMPLEX, Array, Cases, call, dry, label, numbers, seeded

GEMM = "trans transb m n k alpha A lda B ldb beta C ldc"
GEMM_BATCHED = "trans transb m n k alpha A[] lda B[] ldb beta C[] ldc batch"
GEMM_STRIDED = "trans transb m n k alpha A lda strideA B ldb strideB beta C ldc strideC batch"
GEMV_BATCHED = "trans m n alpha A[] lda x[] incx beta y[] incy batch"
GEMV_STRIDED = "trans m n alpha A lda strideA x incx stridex beta y incy stridey batch"
# A name with its types, and its parameters. `.r` marks the real type, `[]` an array of pointers, and `@` the host.
ROUTINES = [
    ("I?amax_v2 I?amin_v2", "s d c z", "n x incx index"),
    ("?asum_v2 ?nrm2_v2", "S D Sc Dz", "n x incx result.r"),
    ("?dot_v2", "S D", "n x incx y incy result"),
    ("?dotu_v2 ?dotc_v2", "C Z", "n x incx y incy result"),
    ("?scal_v2", "S D C Z", "n alpha x incx"),
    ("?scal_v2", "Cs Zd", "n alpha.r x incx"),
    ("?axpy_v2", "S D C Z", "n alpha x incx y incy"),
    ("?copy_v2 ?swap_v2", "S D C Z", "n x incx y incy"),
    ("?rot_v2", "S D C Z", "n x incx y incy alpha.r beta"),
    ("?rot_v2", "Cs Zd", "n x incx y incy alpha.r beta.r"),
    ("?rotm_v2", "S D", "n x incx y incy param"),
    ("?gemv_v2", "S D C Z", "trans m n alpha A lda x incx beta y incy"),
    ("?gbmv_v2", "S D C Z", "trans m n kl ku alpha A lda x incx beta y incy"),
    ("?trmv_v2 ?trsv_v2", "S D C Z", "uplo trans diag n A lda x incx"),
    ("?tbmv_v2 ?tbsv_v2", "S D C Z", "uplo trans diag m ku A lda x incx"),
    ("?tpmv_v2 ?tpsv_v2", "S D C Z", "uplo trans diag n A x incx"),
    ("?symv_v2", "S D C Z", "uplo n alpha A lda x incx beta y incy"),
    ("?hemv_v2", "C Z", "uplo n alpha A lda x incx beta y incy"),
    ("?sbmv_v2", "S D", "uplo m ku alpha A lda x incx beta y incy"),
    ("?hbmv_v2", "C Z", "uplo m ku alpha A lda x incx beta y incy"),
    ("?spmv_v2", "S D", "uplo n alpha A x incx beta y incy"),
    ("?hpmv_v2", "C Z", "uplo n alpha A x incx beta y incy"),
    ("?ger_v2", "S D", "m n alpha x incx y incy A lda"),
    ("?geru_v2 ?gerc_v2", "C Z", "m n alpha x incx y incy A lda"),
    ("?syr_v2", "S D C Z", "uplo n alpha x incx A lda"),
    ("?her_v2", "C Z", "uplo n alpha.r x incx A lda"),
    ("?spr_v2", "S D", "uplo n alpha x incx A"),
    ("?hpr_v2", "C Z", "uplo n alpha.r x incx A"),
    ("?syr2_v2", "S D C Z", "uplo n alpha x incx y incy A lda"),
    ("?her2_v2", "C Z", "uplo n alpha x incx y incy A lda"),
    ("?spr2_v2", "S D", "uplo n alpha x incx y incy A"),
    ("?hpr2_v2", "C Z", "uplo n alpha x incx y incy A"),
    ("?gemvBatched", "S D C Z HSH HSS TST TSS", GEMV_BATCHED),
    ("?gemvStridedBatched", "S D C Z HSH HSS TST TSS", GEMV_STRIDED),
    ("?gemm_v2", "S D C Z", GEMM),
    ("?gemm", "H", GEMM),
    ("?gemm3m", "C Z", GEMM),
    ("?gemmBatched", "S D C Z H", GEMM_BATCHED),
    ("?gemm3mBatched", "C", GEMM_BATCHED),
    ("?gemmStridedBatched", "S D C Z H", GEMM_STRIDED),
    ("?gemm3mStridedBatched", "C", GEMM_STRIDED),
    ("?syrk_v2", "S D C Z", "uplo trans n k alpha A lda beta C ldc"),
    ("?herk_v2", "C Z", "uplo trans n k alpha.r A lda beta.r C ldc"),
    ("?syr2k_v2 ?syrkx", "S D C Z", "uplo trans n k alpha A lda B ldb beta C ldc"),
    ("?her2k_v2 ?herkx", "C Z", "uplo trans n k alpha A lda B ldb beta.r C ldc"),
    ("?symm_v2", "S D C Z", "side uplo m n alpha A lda B ldb beta C ldc"),
    ("?hemm_v2", "C Z", "side uplo m n alpha A lda B ldb beta C ldc"),
    ("?trsm_v2", "S D C Z", "side uplo trans diag m n alpha A lda B ldb"),
    ("?trmm_v2", "S D C Z", "side uplo trans diag m n alpha A lda B ldb C ldc"),
    ("?trsmBatched", "S D C Z", "side uplo trans diag m n alpha A[] lda B[] ldb batch"),
    ("?geam", "S D C Z", "trans transb m n alpha A lda beta B ldb C ldc"),
    ("?dgmm", "S D C Z", "side m n A lda x incx C ldc"),
    ("?tpttr", "S D C Z", "uplo n B A lda"),
    ("?trttp", "S D C Z", "uplo n A lda B"),
    ("?getrfBatched", "S D C Z", "n A[] lda pivots info batch"),
    ("?getriBatched", "S D C Z", "n A[] lda pivots C[] ldc info batch"),
    ("?getrsBatched", "S D C Z", "trans n k A[] lda pivots B[] ldb info@ batch"),
    ("?matinvBatched", "S D C Z", "n A[] lda C[] ldc info batch"),
    ("?geqrfBatched", "S D C Z", "m n A[] lda x[] info@ batch"),
    ("?gelsBatched", "S D C Z", "plain m n k A[] lda C[] ldc info@ info batch"),
]
OPTIONS = {"trans": 3, "transb": 3, "uplo": 2, "diag": 2, "side": 2, "plain": 1}
SIZES = {"m": 5, "n": 4, "k": 3, "kl": 1, "ku": 2, "batch": 3}
STEPS = {"lda": 7, "ldb": 8, "ldc": 6, "incx": 2, "incy": 3} | {f"stride{it}": 50 + 4 * i for i, it in enumerate("ABCxy")}
SCALARS = {"alpha": 2 - 1j, "beta": -3 + 2j, "param": [-1, 2, 3, -1, 4], "result": 99}
FACTORS = ("getrf", "getri", "getrs", "matinv", "geqrf", "gels")


def matrix(name: str, kind: str, seed: str) -> Array:
    if any(it in name for it in FACTORS):
        # No two candidates for a pivot are equal, and the matrices are well conditioned.
        i = np.arange(256) + zlib.crc32(seed.encode()) % 100
        large = [0, 8, 16, 24] if "getri" in name or "getrs" in name else [2, 7, 17, 22]
        return Array(kind, np.sin(i * i * 0.7) + 1j * np.cos(i * i * 1.3) + 3 * np.isin(i - i[0], large))
    if seed[0] == "A" and ("sv_" in name or "trsm" in name):
        # Dividing by these is exact.
        choices = np.array([1, -1, 2, -2, 1j, -1j, 2j] if kind in COMPLEX else [1, -1, 2, -2, 1, -1, 2])
        return Array(kind, choices[numbers(seed, 256).astype(int)])
    return seeded(kind, seed)


def attempt(name: str, prefix: str, words: list[str], on_device: bool = False, how: Any = call, **given: Any) -> str:
    """`given` replaces arguments. `None` is a null pointer, and a number for a matrix fills it."""
    kinds = (
        [prefix[-1].upper()] * 3 if prefix in ("Sc", "Dz") else list(prefix if len(prefix) == 3 else prefix[0].upper() * 3)
    )

    def argument(word: str) -> Any:
        key = word.removesuffix(".r").removesuffix("[]")
        kind = kinds[1] if key in SCALARS else kinds[2] if key == "y" else kinds[0]
        kind = COMPLEX.get(kind, kind) if word.endswith(".r") else kind
        value = given.get(key, (SIZES | STEPS | SCALARS).get(key, 0))
        if value is None or key in OPTIONS | SIZES | STEPS:
            return value or 0
        if key in SCALARS:
            return Array(kind, value, host=not on_device)
        if key == "index":
            return Array("i64", -1, host=not on_device)
        if key.startswith("info"):
            return Array("i32", [99] * 3, host=key.endswith("@"))
        if key == "pivots":
            return Array("i32", [3, 2, 4, 4, 1, 4, 3, 4, 2, 2, 3, 4])
        arrays = [
            Array(kind, [value] * 256) if key in given else matrix(name, kind, f"{key}{i}")
            for i in range(1 + 2 * ("[" in word))
        ]
        return arrays if word.endswith("[]") else arrays[0]

    return how(name, *map(argument, words), on_device=on_device)


def least(run: Any, key: str, choice: dict[str, int]) -> int:
    """The least leading dimension that is accepted."""
    return next(ld for ld in range(8) if not run(how=dry, **choice, **{key: ld}).startswith("7"))


def cases() -> Cases:
    for patterns, prefixes, signature in ROUTINES:
        words = signature.split()
        keys = [word.removesuffix(".r").removesuffix("[]") for word in words]
        options = [key for key in keys if key in OPTIONS]
        choices = [
            dict(zip(options, it, strict=True)) for it in itertools.product(*(range(OPTIONS[key]) for key in options))
        ]
        incs, lds = [key for key in keys if key.startswith("inc")], [key for key in keys if key.startswith("ld")]
        for pattern in patterns.split():
            for prefix in prefixes.split():
                name = pattern.replace("?", prefix)
                run = partial(attempt, name, prefix, words)
                for choice in choices:
                    yield f"{name} results", "".join(map(str, choice.values())), partial(run, **choice)
                yield f"{name} results", "device", partial(run, on_device=True, **choices[-1 if len(choices) < 3 else 1])
                if not any(it in name for it in (*FACTORS, "tpttr", "trttp")):
                    yield f"{name} results", "64", partial(attempt, name + "_64", prefix, words)

            # The rest is the same for each type, so one will do: a complex one, if there is one.
            prefix = next((it for it in prefixes.split() if it in ("C", "c", "Sc")), prefixes.split()[0])
            name = pattern.replace("?", prefix)
            run, nan = partial(attempt, name, prefix, words), complex(np.nan, np.nan)
            changes: list[dict[str, Any]] = [{key: value} for key in options for value in (-1, OPTIONS[key], 4)]
            for key in (key for key in keys if key in SIZES):
                changes += [{key: -1}, {key: 0}] + [{key: 0, other: 0} for other in lds[:1] + incs[:1]]
                changes += [{key: 0, lds[-1]: 0}] if len(lds) > 1 else []
            changes += [{key: value} for key in incs for value in (1, -2)]
            changes += [{key: 0} for key in incs if key == "incx" and not any(it in name for it in ("swap", "rot"))]
            changes += [{key: 0} for key in keys if key.startswith("stride") and key[-1] not in "Cy"]
            if "alpha" in keys and "rot" not in name:
                output = "C" if "C" in keys else "y" if "beta" in keys else None
                changes += [{"alpha": 0}] + [{"alpha": 0, key: nan} for key in keys if key in "ABx"]
                if "beta" in keys:
                    changes += [
                        {"beta": 0, output: nan},
                        {"alpha": 0, "beta": 1},
                        {"alpha": 0, "beta": 0, output: nan},
                        {"beta": 1},
                    ]
                    changes += [{"beta": 0, "B": nan}] if "geam" in name else [{"k": 0, "beta": 1}] if "k" in keys else []
            changes += [{"m": 3}] if "gels" in name or "geqrf" in name else []
            changes += [{"param": [flag, 2, 3, -1, 4]} for flag in (0, 1, -2, 2, -3) if "param" in keys]
            for change in changes:
                yield f"{name} edges", label(change), partial(run, **change)
                # Whether these then spread a NaN depends on the type.
                varies = "x" in change and any(it in name for it in ("syr_", "syr2_", "spr2_"))
                if 0 in (change.get("alpha"), change.get("beta")) and not varies or change == {"n": 0}:
                    yield f"{name} edges on the device", label(change), partial(run, on_device=True, **change)
            for key, choice in itertools.product(lds, choices):
                if not choice.get("diag") and not choice.get("uplo") and 2 not in choice.values():
                    yield f"{name} least", key + "".join(map(str, choice.values())), partial(least, run, key, choice)
            on_device = "result" in keys or "index" in keys
            for key in (key for key in keys if key not in OPTIONS | SIZES | STEPS):
                yield f"{name} null", key, partial(run, on_device, dry, **{key: None})
            for key, zero in itertools.product("ABCx", ("alpha", "k", "n")):
                if key in keys and zero in keys and "ldc" in keys and not any(it in name for it in (*FACTORS, "geam")):
                    yield f"{name} null", f"{key},{zero}=0", partial(run, False, dry, **{key: None, zero: 0})
            for key in (key for key in keys if key == "incy" or key.startswith("stride")):
                for value in (0, -1):
                    yield f"{name} unrun", f"{key}={value}", partial(run, on_device, dry, **{key: value})
