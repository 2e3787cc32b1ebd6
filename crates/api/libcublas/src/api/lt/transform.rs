//! `cublasLtMatrixTransform`: sums of matrices, and changes of order and type.

use anywarp_library::Address;

use super::super::prelude::*;
use super::super::routines::Word;
use super::descriptor::{Descriptor, TRANSFORM};
use super::layout::{Layout, operand, shaped};
use crate::math::elementwise;

/// The types of the scalars that a GPU takes for these inputs and this result.
fn scales(input: Kind, output: Kind) -> &'static [Kind] {
    match (input, output) {
        (F16, F16) => &[F16, F32],
        (Bf16, Bf16) => &[Bf16, F32],
        (I8, I8) | (I32, I32) => &[I32, F32],
        (F16 | Bf16 | F32, F32) | (F32, F16 | Bf16) => &[F32],
        (F64, F64) => &[F64],
        (C32, C32) => &[C32],
        (C64, C64) => &[C64],
        _ => &[],
    }
}

impl Api {
    pub(crate) fn cublasLtMatrixTransform(
        &self,
        handle: cublasLtHandle_t,
        operation: In<cublasLtMatrixTransformDescOpaque_t>,
        Word(alpha): Word,
        Address(A): Address,
        Adesc: Layout,
        Word(beta): Word,
        Address(B): Address,
        Bdesc: Layout,
        Address(C): Address,
        Cdesc: Layout,
        stream: cudaStream_t,
    ) -> Result {
        super::check(handle)?;
        let it = Descriptor::read(TRANSFORM, operation, "transformDesc")?;
        let modes = ["CUBLASLT_POINTER_MODE_HOST", "CUBLASLT_POINTER_MODE_DEVICE"];
        let call =
            self.light_call(stream, it.get(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE).one_of(&modes)? == 1);
        let (c, mut terms) =
            (Operand { address: C, ..operand(Cdesc, "C", false)? }, Vec::<(Scalar, Operand)>::new());
        for (factor, name, address, layout, trans) in [
            (Arg { name: "alpha", value: alpha }, "A", A, Adesc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA),
            (Arg { name: "beta", value: beta }, "B", B, Bdesc, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB),
        ] {
            // A matrix whose factor is zero needs no layout.
            let given = (!layout.is_null()).then(|| operand(layout, name, true)).transpose()?;
            let matrix = given.map_or(Ok(c), |given| it.get(trans).op().map(|op| op.apply(given)))?;
            shaped(matrix, c.shape.rows, c.shape.cols)?;
            let (kind, allowed) = (matrix.kind, scales(matrix.kind, c.kind));
            require!(
                !allowed.is_empty(),
                UNSUPPORTED,
                "{name} is {kind}, which a GPU does not turn into {}",
                c.kind
            );
            let scale = it.get(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE).kind(allowed)?;
            if given.is_none() {
                let unused = factor.value == 0 || call.on_device || call.scalar(factor, scale)?.is(0.0);
                require!(unused, INVALID, "{name}desc is null, so {} must be 0", factor.name);
                continue;
            }
            let first = terms.first().map_or(kind, |it| it.1.kind);
            require!(kind == first, UNSUPPORTED, "A is {first} and B is {kind}, but they must have one type");
            let count = matrix.count;
            require!(
                count == c.count || count == 1,
                INVALID,
                "{name} is a batch of {count}, and must match C's {}",
                c.count
            );
            terms.push((call.scalar(factor, scale)?, Operand { address, count: c.count, ..matrix }));
        }
        call.enqueue_for(c, move |device| typed!(c.kind, elementwise::add(device, &terms, c)))
    }
}
