//! Level 3 apart from `gemm`, and the extensions `geam` and `dgmm`.

use Form::{Hermitian, Symmetric};

use super::prelude::*;
use crate::math::product::{self, Product};
use crate::math::{elementwise, triangular};

routines! { wide |c|
    [S D C Z] symm_v2(side uplo m n alpha A lda B ldb beta C ldc) =>
        symm(c, Symmetric, [side, uplo, m, n], [alpha, beta], [c.data(A, lda), c.data(B, ldb), c.data(C, ldc)]);
    [C Z] hemm_v2(side uplo m n alpha A lda B ldb beta C ldc) =>
        symm(c, Hermitian, [side, uplo, m, n], [alpha, beta], [c.data(A, lda), c.data(B, ldb), c.data(C, ldc)]);

    [S D C Z] syrk_v2(uplo trans n k alpha A lda beta C ldc) =>
        syrk(c, Symmetric, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Same, c.data(C, ldc));
    [C Z] herk_v2(uplo trans n k alpha A lda beta C ldc) =>
        syrk(c, Hermitian, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Same, c.data(C, ldc));
    [S D C Z] syrkx(uplo trans n k alpha A lda B ldb beta C ldc) =>
        syrk(c, Symmetric, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Once(c.data(B, ldb)), c.data(C, ldc));
    [C Z] herkx(uplo trans n k alpha A lda B ldb beta C ldc) =>
        syrk(c, Hermitian, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Once(c.data(B, ldb)), c.data(C, ldc));
    [S D C Z] syr2k_v2(uplo trans n k alpha A lda B ldb beta C ldc) =>
        syrk(c, Symmetric, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Twice(c.data(B, ldb)), c.data(C, ldc));
    [C Z] her2k_v2(uplo trans n k alpha A lda B ldb beta C ldc) =>
        syrk(c, Hermitian, [uplo, trans, n, k], [alpha, beta], c.data(A, lda), Second::Twice(c.data(B, ldb)), c.data(C, ldc));
    [C] syrkEx(uplo trans n k alpha A Atype lda beta C Ctype ldc) =>
        syrk_ex(c, Symmetric, [uplo, trans, n, k], [alpha, beta], [A, Atype, lda], [C, Ctype, ldc]);
    [C] syrk3mEx(uplo trans n k alpha A Atype lda beta C Ctype ldc) =>
        syrk_ex(c, Symmetric, [uplo, trans, n, k], [alpha, beta], [A, Atype, lda], [C, Ctype, ldc]);
    [C] herkEx(uplo trans n k alpha A Atype lda beta C Ctype ldc) =>
        syrk_ex(c, Hermitian, [uplo, trans, n, k], [alpha, beta], [A, Atype, lda], [C, Ctype, ldc]);
    [C] herk3mEx(uplo trans n k alpha A Atype lda beta C Ctype ldc) =>
        syrk_ex(c, Hermitian, [uplo, trans, n, k], [alpha, beta], [A, Atype, lda], [C, Ctype, ldc]);

    [S D C Z] trmm_v2(side uplo trans diag m n alpha A lda B ldb C ldc) => {
        let data = [c.data(A, lda), c.data(B, ldb), c.data(C, ldc)];
        by_triangle(c, false, [side, uplo, trans, diag], [m, n, Arg::ONE], alpha, data)
    };
    [S D C Z] trsm_v2(side uplo trans diag m n alpha A lda B ldb) => {
        let data = [c.data(A, lda), c.data(B, ldb), c.data(B, ldb)];
        by_triangle(c, true, [side, uplo, trans, diag], [m, n, Arg::ONE], alpha, data)
    };
    [S D C Z] trsmBatched(side uplo trans diag m n alpha A lda B ldb batchCount) => {
        let data = [c.data(A, lda), c.data(B, ldb), c.data(B, ldb)].map(Data::pointers);
        by_triangle(c, true, [side, uplo, trans, diag], [m, n, batchCount], alpha, data)
    };

    [S D C Z] geam(transa transb m n alpha A lda beta B ldb C ldc) =>
        geam(c, [transa, transb, m, n], [alpha, beta], [c.data(A, lda), c.data(B, ldb), c.data(C, ldc)]);
    [S D C Z] dgmm(mode m n A lda x incx C ldc) =>
        dgmm(c, [mode, m, n], [c.data(A, lda), c.data(x, incx), c.data(C, ldc)]);
}

fn symm(
    call: &Call,
    form: Form,
    [side, uplo, m, n]: [Arg; 4],
    scalars: [Arg; 2],
    [a, b, c]: [Data; 3],
) -> Result {
    let (left, m, n, result) = (side.is_left()?, m.size()?, n.size()?, c.pointer);
    let a = a.triangle(uplo.is_upper()?, false, if left { m } else { n })?;
    let (b, c) = (b.matrix(m, n)?, c.matrix(m, n)?);
    if c.shape.is_empty() {
        return Ok(());
    }
    let it = Product {
        form,
        ..Product::new(call.scalars(scalars, c.kind)?, if left { [a, b, c] } else { [b, a, c] })
    };
    if it.is_idle() {
        return Ok(());
    }
    result.required()?;
    call.enqueue(move |device| typed!(c.kind, product::mirrored(device, &it, left)))
}

/// The second factor of an update of rank k.
#[derive(Clone, Copy)]
enum Second {
    Same,
    Once(Data),
    /// The product's mirror image is added too.
    Twice(Data),
}

fn syrk(
    call: &Call,
    form: Form,
    [uplo, trans, n, k]: [Arg; 4],
    [alpha, beta]: [Arg; 2],
    a: Data,
    b: Second,
    c: Data,
) -> Result {
    let (op, n, k, result) = (trans.op()?, n.size()?, k.size()?, c.pointer);
    // A GPU takes either kind of transposing for the one that the form needs.
    let mirror = if form == Hermitian { Op::Adjoint } else { Op::Transpose };
    let op = if op == Op::Plain { op } else { mirror };
    let (other, both) = match b {
        Second::Same => (a, false),
        Second::Once(b) => (b, false),
        Second::Twice(b) => (b, true),
    };
    let factors = [a.applied(op, n, k)?, mirror.apply(other.applied(op, n, k)?)];
    let c = c.triangle(uplo.is_upper()?, false, n)?;
    if n == 0 {
        return Ok(());
    }
    let real = if form == Hermitian { c.kind.real() } else { c.kind };
    let scalars =
        [call.scalar(alpha, if let Second::Same = b { real } else { c.kind })?, call.scalar(beta, real)?];
    let it = Product { form, ..Product::new(scalars, [factors[0], factors[1], c]) };
    if it.is_idle() {
        return Ok(());
    }
    result.required()?;
    if both && it.adds_anything() {
        a.pointer.required().and(other.pointer.required())?;
    }
    call.enqueue(move |device| typed!(c.kind, product::general(device, &it, both)))
}

/// `a` and `c` are each a pointer, a type and a leading dimension.
fn syrk_ex(
    call: &Call,
    form: Form,
    options: [Arg; 4],
    scalars: [Arg; 2],
    a: [Arg; 3],
    c: [Arg; 3],
) -> Result {
    let [a, c] =
        [a, c].map(|[pointer, kind, step]| kind.kind(&[C32]).map(|kind| Data::new(pointer, step, kind)));
    syrk(call, form, options, scalars, a?, Second::Same, c?)
}

fn by_triangle(
    call: &Call,
    inverse: bool,
    [side, uplo, trans, diag]: [Arg; 4],
    [m, n, count]: [Arg; 3],
    alpha: Arg,
    [a, b, c]: [Data; 3],
) -> Result {
    let (left, m, n, count) = (side.is_left()?, m.size()?, n.size()?, count.size()?);
    let triangle =
        trans.op()?.apply(a.triangle(uplo.is_upper()?, diag.is_unit()?, if left { m } else { n })?);
    // A triangle on the right is on the left of the transposed problem.
    let operands = [triangle, b.matrix(m, n)?, c.matrix(m, n)?]
        .map(|it| if left { it } else { it.transposed() }.counted(count));
    if m == 0 || n == 0 || count == 0 {
        return Ok(());
    }
    let alpha = call.scalar(alpha, c.kind)?;
    if !inverse {
        [a, b, c].iter().try_for_each(|it| it.pointer.required().map(drop))?;
    }
    call.enqueue(move |device| typed!(triangle.kind, triangular::run(device, inverse, alpha, operands)))
}

fn geam(call: &Call, [transa, transb, m, n]: [Arg; 4], scalars: [Arg; 2], [a, b, c]: [Data; 3]) -> Result {
    let (m, n) = (m.size()?, n.size()?);
    let input = |data: Data, trans: Arg| {
        let (op, in_place) = (trans.op()?, data.pointer.value == c.pointer.value && c.pointer.value != 0);
        let (name, step, other) = (data.pointer.name, data.step, c.step);
        require!(!in_place || op == Op::Plain, INVALID, "C is {name}, so {} must be CUBLAS_OP_N", trans.name);
        require!(
            !in_place || step.value == other.value,
            INVALID,
            "{step} and {other}, which must be equal as C is {name}"
        );
        data.applied(op, m, n)
    };
    let (a, b, c) = (input(a, transa)?, input(b, transb)?, c.matrix(m, n)?);
    if c.shape.is_empty() {
        return Ok(());
    }
    let [alpha, beta] = call.scalars(scalars, c.kind)?;
    call.enqueue(move |device| typed!(c.kind, elementwise::add(device, &[(alpha, a), (beta, b)], c)))
}

fn dgmm(call: &Call, [side, m, n]: [Arg; 3], [a, x, c]: [Data; 3]) -> Result {
    let (left, m, n) = (side.is_left()?, m.size()?, n.size()?);
    let (a, x, c) = (a.matrix(m, n)?, x.vector(if left { m } else { n }), c.matrix(m, n)?);
    call.enqueue_for(c, move |device| typed!(c.kind, elementwise::scale(device, left, [a, x, c])))
}
