//! Matrices.

use super::*;
use crate::isa::Matrix;

const fn fragment(role: Role, ty: usize, matrix: Matrix) -> Argument {
    Argument::new(role, Of::Nth(ty)).fragment(matrix)
}

const SUM: Argument = fragment(Role::Result, 0, Matrix::Sum);
const LEFT: Argument = fragment(Role::Source, 1, Matrix::A);
const RIGHT: Argument = fragment(Role::Source, 2, Matrix::B);
const ADDEND: Argument = fragment(Role::Source, 3, Matrix::Sum);
const LOADED_A: Argument = fragment(Role::Result, 0, Matrix::A);
const LOADED_B: Argument = fragment(Role::Result, 0, Matrix::B);
const STORED: Argument = fragment(Role::Source, 0, Matrix::Sum);
/// `wmma` gives a multiplicand of halves eight registers in every shape.
const HALVES: Argument = source(F16x2).times(8);
const STRIDE: Argument = COUNT.opt();
const TILE: Modifiers = any!(M16n16k16 | M8n32k16 | M32n8k16);
const MEMORY: Modifiers = any!(Global | OWN_SHARED);
const BYTE: Types = any!(U8 | S8);
const NIBBLE: Types = any!(U4 | S4);
const EIGHT: Types = any!(E4m3 | E5m2);

rules! {
    "ldmatrix" {Sync} {Aligned} {M8n8} {X1|X2|X4} [Trans] [OWN_SHARED] <B16> (result(B32).vector(), AT) ignoring {LAYOUT} since 75 6.5;
    "stmatrix" {Sync} {Aligned} {M8n8} {X1|X2|X4} [Trans] [OWN_SHARED] <B16> (AT, source(B32).vector()) ignoring {LAYOUT} since 90 7.8;
    "movmatrix" {Sync} {Aligned} {M8n8} {Trans} <B16> (result(B32).loose(), source(B32).loose().register())
        ignoring {LAYOUT} since 75 7.8;

    "mma" {Sync} {Aligned} {M8n8k4} {LAYOUT} {LAYOUT} <F16|F32> <F16> <F16> <F16> (SUM, LEFT, RIGHT, ADDEND) since 70 6.4;
    "mma" {Sync} {Aligned} {M8n8k4} {LAYOUT} {LAYOUT} <F32> <F16> <F16> <F32> (SUM, LEFT, RIGHT, ADDEND) since 70 6.4;
    "mma" {Sync} {Aligned} {M16n8k8|M16n8k16} {Row} {Col} <F16> <F16> <F16> <F16> (SUM, LEFT, RIGHT, ADDEND)
        since 75 6.5, {M16n8k16} 80 7.0;
    "mma" {Sync} {Aligned} {M16n8k8|M16n8k16} {Row} {Col} <F32> <F16> <F16> <F32> (SUM, LEFT, RIGHT, ADDEND)
        since 75 6.5, {M16n8k16} 80 7.0;
    "mma" {Sync} {Aligned} {M16n8k8|M16n8k16} {Row} {Col} <F32> <Bf16> <Bf16> <F32> (SUM, LEFT, RIGHT, ADDEND);
    "mma" {Sync} {Aligned} {M16n8k4|M16n8k8} {Row} {Col} <F32> <Tf32> <Tf32> <F32> (SUM, LEFT, RIGHT, ADDEND);
    "mma" {Sync} {Aligned} {M16n8k16|M16n8k32} {Row} {Col} <F32> <EIGHT> <EIGHT> <F32> (SUM, LEFT, RIGHT, ADDEND)
        since 89 8.4, {M16n8k16} 89 8.7;
    "mma" {Sync} {Aligned} {M16n8k16|M16n8k32} {Row} {Col} <F16> <EIGHT> <EIGHT> <F16> (SUM, LEFT, RIGHT, ADDEND) since 89 8.7;
    "mma" {Sync} {Aligned} {M8n8k4|M16n8k4|M16n8k8|M16n8k16} {Row} {Col} [ROUND] <F64> <F64> <F64> <F64>
        (SUM, LEFT, RIGHT, ADDEND) since 80 7.0, {M16n8k4|M16n8k8|M16n8k16} 90 7.8;
    "mma" {Sync} {Aligned} {M8n8k16|M16n8k16|M16n8k32} {Row} {Col} [Satfinite] <S32> <BYTE> <BYTE> <S32>
        (SUM, LEFT, RIGHT, ADDEND) since 75 6.5, {M16n8k16|M16n8k32} 80 7.0;
    "mma" {Sync} {Aligned} {M8n8k32|M16n8k32|M16n8k64} {Row} {Col} [Satfinite] <S32> <NIBBLE> <NIBBLE> <S32>
        (SUM, LEFT, RIGHT, ADDEND) since 75 6.5, {M16n8k32|M16n8k64} 80 7.0;
    "mma" {Sync} {Aligned} {M8n8k128|M16n8k128|M16n8k256} {Row} {Col} {Xor|And} {Popc} <S32> <B1> <B1> <S32>
        (SUM, LEFT, RIGHT, ADDEND) since 75 7.0, {M16n8k128|M16n8k256} 80 7.0, {And} 80 7.1;

    "wmma.load.a" "wmma.load.b" {Sync} {Aligned} {LAYOUT} {TILE} [MEMORY] <F16> (result(F16x2).times(8), AT, STRIDE) since 70 6.3;
    "wmma.load.a" {Sync} {Aligned} {LAYOUT} {TILE} [MEMORY] <BYTE|Bf16> (LOADED_A, AT, STRIDE) since 72 6.3;
    "wmma.load.b" {Sync} {Aligned} {LAYOUT} {TILE} [MEMORY] <BYTE|Bf16> (LOADED_B, AT, STRIDE) since 72 6.3;
    "wmma.load.a" "wmma.load.b" {Sync} {Aligned} {LAYOUT} {M16n16k8} [MEMORY] <Tf32> (LOADED_A, AT, STRIDE);
    "wmma.load.a" "wmma.load.b" {Sync} {Aligned} {LAYOUT} {M8n8k4} [MEMORY] <F64> (LOADED_A, AT, STRIDE) since 80 7.0;
    "wmma.load.a" {Sync} {Aligned} {Row} {M8n8k32} [MEMORY] <NIBBLE> (LOADED_A, AT, STRIDE) since 75 6.3;
    "wmma.load.b" {Sync} {Aligned} {Col} {M8n8k32} [MEMORY] <NIBBLE> (LOADED_B, AT, STRIDE) since 75 6.3;
    "wmma.load.a" {Sync} {Aligned} {Row} {M8n8k128} [MEMORY] <B1> (LOADED_A, AT, STRIDE) since 75 6.3;
    "wmma.load.b" {Sync} {Aligned} {Col} {M8n8k128} [MEMORY] <B1> (LOADED_B, AT, STRIDE) since 75 6.3;
    "wmma.load.c" {Sync} {Aligned} {LAYOUT} {TILE} [MEMORY] <F16|F32|S32> (SUM, AT, STRIDE) since 70 6.3, <S32> 72 6.3;
    "wmma.load.c" {Sync} {Aligned} {LAYOUT} {M16n16k8} [MEMORY] <F32> (SUM, AT, STRIDE) since 80 7.0;
    "wmma.load.c" {Sync} {Aligned} {LAYOUT} {M8n8k4} [MEMORY] <F64> (SUM, AT, STRIDE) since 80 7.0;
    "wmma.load.c" {Sync} {Aligned} {LAYOUT} {M8n8k32|M8n8k128} [MEMORY] <S32> (SUM, AT, STRIDE) since 75 6.3;
    "wmma.store.d" {Sync} {Aligned} {LAYOUT} {TILE} [MEMORY] <F16|F32|S32> (AT, STORED, STRIDE) since 70 6.3, <S32> 72 6.3;
    "wmma.store.d" {Sync} {Aligned} {LAYOUT} {M16n16k8} [MEMORY] <F32> (AT, STORED, STRIDE) since 80 7.0;
    "wmma.store.d" {Sync} {Aligned} {LAYOUT} {M8n8k4} [MEMORY] <F64> (AT, STORED, STRIDE) since 80 7.0;
    "wmma.store.d" {Sync} {Aligned} {LAYOUT} {M8n8k32|M8n8k128} [MEMORY] <S32> (AT, STORED, STRIDE) since 75 6.3;
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {TILE} <F16|F32> <F16|F32>
        (SUM, HALVES, HALVES, fragment(Role::Source, 1, Matrix::Sum)) since 70 6.3;
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {TILE} [Satfinite] <S32> <U8> <U8> <S32> (SUM, LEFT, RIGHT, ADDEND) since 72 6.3;
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {TILE} [Satfinite] <S32> <S8> <S8> <S32> (SUM, LEFT, RIGHT, ADDEND) since 72 6.3;
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {TILE} <F32> <Bf16> <Bf16> <F32> (SUM, LEFT, RIGHT, ADDEND);
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {M16n16k8} <F32> <Tf32> <Tf32> <F32> (SUM, LEFT, RIGHT, ADDEND);
    "wmma.mma" {Sync} {Aligned} {LAYOUT} {LAYOUT} {M8n8k4} [ROUND] <F64> <F64> <F64> <F64> (SUM, LEFT, RIGHT, ADDEND) since 80 7.0;
    "wmma.mma" {Sync} {Aligned} {Row} {Col} {M8n8k32} [Satfinite] <S32> <U4> <U4> <S32> (SUM, LEFT, RIGHT, ADDEND) since 75 6.3;
    "wmma.mma" {Sync} {Aligned} {Row} {Col} {M8n8k32} [Satfinite] <S32> <S4> <S4> <S32> (SUM, LEFT, RIGHT, ADDEND) since 75 6.3;
    "wmma.mma" {Sync} {Aligned} {Row} {Col} {M8n8k128} {Xor|And} {Popc} <S32> <B1> <B1> <S32> (SUM, LEFT, RIGHT, ADDEND)
        since 75 6.3, {And} 80 7.1;

    // Before PTX 6.3 `.aligned` was implied, and before 6.5 a product of halves could saturate.
    "wmma.load.a" "wmma.load.b" {Sync} {LAYOUT} {TILE} [MEMORY] <F16> (result(F16x2).times(8), AT, STRIDE) since 70 6.0 until 70 6.3;
    "wmma.load.c" {Sync} {LAYOUT} {TILE} [MEMORY] <F16|F32> (SUM, AT, STRIDE) since 70 6.0 until 70 6.3;
    "wmma.store.d" {Sync} {LAYOUT} {TILE} [MEMORY] <F16|F32> (AT, STORED, STRIDE) since 70 6.0 until 70 6.3;
    "wmma.mma" {Sync} {LAYOUT} {LAYOUT} {TILE} [Satfinite] <F16|F32> <F16|F32>
        (SUM, HALVES, HALVES, fragment(Role::Source, 1, Matrix::Sum)) since 70 6.0 until 70 6.3;
    "wmma.mma" {Sync} {Aligned} {Satfinite} {LAYOUT} {LAYOUT} {TILE} <F16|F32> <F16|F32>
        (SUM, HALVES, HALVES, fragment(Role::Source, 1, Matrix::Sum)) since 70 6.3 until 70 6.5;

    "mma.sp" since 80 7.1;
    "mma.sp::ordered_metadata" since 80 8.5;
    "wgmma" only 90 8.0;
    "tcgen05" only 100 8.6;
}
