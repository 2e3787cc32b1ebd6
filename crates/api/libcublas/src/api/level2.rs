//! Level 2. Each routine serves for full, band and packed storage.

use Form::{Hermitian, Plain, Symmetric};

use super::argument::Scheme;
use super::prelude::*;
use crate::math::product::Product;
use crate::math::{columns, elementwise};

routines! { wide |c|
    [S D C Z] gemv_v2(trans m n alpha A lda x incx beta y incy) =>
        gemv(c, [trans, m, n, Arg::ONE], [alpha, beta], [c.data(A, lda), c.data(x, incx), c.output(y, incy)]);
    [S D C Z HSH HSS TST TSS] gemvBatched(trans m n alpha A lda x incx beta y incy batchCount) => {
        let data = [c.data(A, lda), c.data(x, incx), c.output(y, incy)];
        gemv(c, [trans, m, n, batchCount], [alpha, beta], data.map(Data::pointers))
    };
    [S D C Z HSH HSS TST TSS] gemvStridedBatched(
        trans m n alpha A lda strideA x incx stridex beta y incy stridey batchCount
    ) => {
        let (A, x) = (c.data(A, lda).strided(strideA), c.data(x, incx).strided(stridex));
        gemv(c, [trans, m, n, batchCount], [alpha, beta], [A, x, c.output(y, incy).strided(stridey)])
    };
    [S D C Z] gbmv_v2(trans m n kl ku alpha A lda x incx beta y incy) =>
        gbmv(c, [trans, m, n, kl, ku], [alpha, beta], [c.data(A, lda), c.data(x, incx), c.data(y, incy)]);

    [S D C Z] symv_v2(uplo n alpha A lda x incx beta y incy) =>
        symv(c, Symmetric, [uplo, n], [alpha, beta], [c.data(A, lda), c.data(x, incx), c.data(y, incy)]);
    [C Z] hemv_v2(uplo n alpha A lda x incx beta y incy) =>
        symv(c, Hermitian, [uplo, n], [alpha, beta], [c.data(A, lda), c.data(x, incx), c.data(y, incy)]);
    [S D] sbmv_v2(uplo n k alpha A lda x incx beta y incy) =>
        symv(c, Symmetric, [uplo, n], [alpha, beta], [c.data(A, lda).banded(k), c.data(x, incx), c.data(y, incy)]);
    [C Z] hbmv_v2(uplo n k alpha A lda x incx beta y incy) =>
        symv(c, Hermitian, [uplo, n], [alpha, beta], [c.data(A, lda).banded(k), c.data(x, incx), c.data(y, incy)]);
    [S D] spmv_v2(uplo n alpha AP x incx beta y incy) =>
        symv(c, Symmetric, [uplo, n], [alpha, beta], [c.packed(AP), c.data(x, incx), c.data(y, incy)]);
    [C Z] hpmv_v2(uplo n alpha AP x incx beta y incy) =>
        symv(c, Hermitian, [uplo, n], [alpha, beta], [c.packed(AP), c.data(x, incx), c.data(y, incy)]);

    [S D C Z] trmv_v2(uplo trans diag n A lda x incx) =>
        triangular(c, false, [uplo, trans, diag, n], c.data(A, lda), c.data(x, incx));
    [S D C Z] trsv_v2(uplo trans diag n A lda x incx) =>
        triangular(c, true, [uplo, trans, diag, n], c.data(A, lda), c.data(x, incx));
    [S D C Z] tbmv_v2(uplo trans diag n k A lda x incx) =>
        triangular(c, false, [uplo, trans, diag, n], c.data(A, lda).banded(k), c.data(x, incx));
    [S D C Z] tbsv_v2(uplo trans diag n k A lda x incx) =>
        triangular(c, true, [uplo, trans, diag, n], c.data(A, lda).banded(k), c.data(x, incx));
    [S D C Z] tpmv_v2(uplo trans diag n AP x incx) =>
        triangular(c, false, [uplo, trans, diag, n], c.packed(AP), c.data(x, incx));
    [S D C Z] tpsv_v2(uplo trans diag n AP x incx) =>
        triangular(c, true, [uplo, trans, diag, n], c.packed(AP), c.data(x, incx));

    [S D] ger_v2(m n alpha x incx y incy A lda) =>
        ger(c, false, [m, n, alpha], [c.data(x, incx), c.data(y, incy), c.data(A, lda)]);
    [C Z] geru_v2(m n alpha x incx y incy A lda) =>
        ger(c, false, [m, n, alpha], [c.data(x, incx), c.data(y, incy), c.data(A, lda)]);
    [C Z] gerc_v2(m n alpha x incx y incy A lda) =>
        ger(c, true, [m, n, alpha], [c.data(x, incx), c.data(y, incy), c.data(A, lda)]);
    [S D C Z] syr_v2(uplo n alpha x incx A lda) =>
        syr(c, Symmetric, [uplo, n, alpha], c.data(x, incx), None, c.data(A, lda));
    [C Z] her_v2(uplo n alpha x incx A lda) =>
        syr(c, Hermitian, [uplo, n, alpha], c.data(x, incx), None, c.data(A, lda));
    [S D] spr_v2(uplo n alpha x incx AP) => syr(c, Symmetric, [uplo, n, alpha], c.data(x, incx), None, c.packed(AP));
    [C Z] hpr_v2(uplo n alpha x incx AP) => syr(c, Hermitian, [uplo, n, alpha], c.data(x, incx), None, c.packed(AP));
    [S D C Z] syr2_v2(uplo n alpha x incx y incy A lda) =>
        syr(c, Symmetric, [uplo, n, alpha], c.data(x, incx), Some(c.data(y, incy)), c.data(A, lda));
    [C Z] her2_v2(uplo n alpha x incx y incy A lda) =>
        syr(c, Hermitian, [uplo, n, alpha], c.data(x, incx), Some(c.data(y, incy)), c.data(A, lda));
    [S D] spr2_v2(uplo n alpha x incx y incy AP) =>
        syr(c, Symmetric, [uplo, n, alpha], c.data(x, incx), Some(c.data(y, incy)), c.packed(AP));
    [C Z] hpr2_v2(uplo n alpha x incx y incy AP) =>
        syr(c, Hermitian, [uplo, n, alpha], c.data(x, incx), Some(c.data(y, incy)), c.packed(AP));
}

routines! { narrow |c|
    [S D C Z] tpttr(uplo n AP A lda) => repack(c, uplo, n, c.packed(AP), c.data(A, lda));
    [S D C Z] trttp(uplo n A lda AP) => repack(c, uplo, n, c.data(A, lda), c.packed(AP));
}

/// A GPU lets sizes be negative and increments zero here.
fn gemv(call: &Call, [trans, m, n, count]: [Arg; 4], scalars: [Arg; 2], [a, x, y]: [Data; 3]) -> Result {
    let op = trans.op()?;
    let count = count.size().map_err(|error| error.with_status(CUBLAS_STATUS_EXECUTION_FAILED))?;
    if m.value <= 0 || n.value <= 0 || count == 0 {
        return Ok(());
    }
    let a = op.apply(a.matrix(m.size()?, n.size()?)?);
    let operands = [a, x.vector(a.shape.cols), y.vector(a.shape.rows)].map(|it| it.counted(count));
    let product = Product::new(call.scalars(scalars, call.types.scalar)?, operands);
    super::gemm::enqueue(call, vec![Product { spares: true, ..product }])
}

/// The way to use `a` as it lies, for this operation.
fn as_it_lies(op: Op, a: Operand) -> (Form, Operand) {
    (if op == Op::Plain { Plain } else { Form::Transposed }, a.conjugated(op == Op::Adjoint))
}

fn multiply(call: &Call, form: Form, scalars: [Arg; 2], operands: [Operand; 3]) -> Result {
    if operands[0].shape.is_empty() {
        return Ok(());
    }
    let (kind, scalars) = (call.types.input, call.scalars(scalars, call.types.scalar)?);
    call.enqueue(move |device| typed!(kind, columns::multiply(device, form, scalars, operands)))
}

fn gbmv(call: &Call, [trans, m, n, kl, ku]: [Arg; 5], scalars: [Arg; 2], [a, x, y]: [Data; 3]) -> Result {
    let (op, m, n) = (trans.op()?, m.size()?, n.size()?);
    let (form, a) = as_it_lies(op, a.band(Shape::new(m, n), kl.size()?, ku.size()?)?);
    let (inputs, outputs) = if op == Op::Plain { (n, m) } else { (m, n) };
    multiply(call, form, scalars, [a, x.spaced(inputs)?, y.spaced(outputs)?])
}

fn symv(call: &Call, form: Form, [uplo, n]: [Arg; 2], scalars: [Arg; 2], [a, x, y]: [Data; 3]) -> Result {
    let (upper, n) = (uplo.is_upper()?, n.size()?);
    let (x, y) = (x.spaced(n)?, y.spaced(n)?);
    if n == 0 && matches!(a.scheme, Scheme::Full) {
        return Ok(());
    }
    multiply(call, form, scalars, [a.triangle(upper, false, n)?, x, y])
}

fn triangular(call: &Call, inverse: bool, [uplo, trans, diag, n]: [Arg; 4], a: Data, x: Data) -> Result {
    let (form, a) = as_it_lies(trans.op()?, a.triangle(uplo.is_upper()?, diag.is_unit()?, n.size()?)?);
    let x = x.spaced(n.size()?)?;
    call.enqueue_for(x, move |device| typed!(a.kind, columns::triangular(device, form, inverse, a, x)))
}

fn rank(call: &Call, form: Form, both: bool, (alpha, kind): (Arg, Kind), [x, y, a]: [Operand; 3]) -> Result {
    if a.shape.is_empty() {
        return Ok(());
    }
    let alpha = call.scalar(alpha, kind)?;
    call.enqueue(move |device| typed!(a.kind, columns::rank(device, form, both, alpha, [x, y, a])))
}

fn ger(call: &Call, conjugate: bool, [m, n, alpha]: [Arg; 3], [x, y, a]: [Data; 3]) -> Result {
    let (m, n) = (m.size()?, n.size()?);
    rank(
        call,
        Plain,
        false,
        (alpha, a.kind),
        [x.spaced(m)?, y.spaced(n)?.conjugated(conjugate), a.matrix(m, n)?],
    )
}

fn syr(call: &Call, form: Form, [uplo, n, alpha]: [Arg; 3], x: Data, y: Option<Data>, a: Data) -> Result {
    let (n, kind) = (n.size()?, if form == Hermitian && y.is_none() { a.kind.real() } else { a.kind });
    let operands = [x.spaced(n)?, y.unwrap_or(x).spaced(n)?, a.triangle(uplo.is_upper()?, false, n)?];
    rank(call, form, y.is_some(), (alpha, kind), operands)
}

fn repack(call: &Call, uplo: Arg, n: Arg, from: Data, to: Data) -> Result {
    let (upper, n) = (uplo.is_upper()?, n.size()?);
    let (from, to) = (from.triangle(upper, false, n)?, to.triangle(upper, false, n)?);
    call.enqueue_for(to, move |device| typed!(to.kind, elementwise::add(device, &[(Scalar::ONE, from)], to)))
}
