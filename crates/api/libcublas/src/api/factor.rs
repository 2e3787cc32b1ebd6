//! Batched LU and QR factorisations, solutions and inverses.

use super::prelude::*;
use crate::math::factor;

routines! { narrow |c|
    [S D C Z] getrfBatched(n A lda P info batchSize) => getrf(c, [n, batchSize], c.data(A, lda), P, info);
    [S D C Z] getriBatched(n A lda P C ldc info batchSize) =>
        invert(c, [n, batchSize], [c.data(A, lda), c.data(C, ldc)], Some(P), info);
    [S D C Z] matinvBatched(n A lda Ainv lda_inv info batchSize) => {
        require!(n.value <= 32, INVALID, "{n}, and must be at most 32: use getrfBatched and getriBatched");
        invert(c, [n, batchSize], [c.data(A, lda), c.data(Ainv, lda_inv)], None, info)
    };
    [S D C Z] getrsBatched(trans n nrhs A lda devIpiv B ldb info batchSize) =>
        getrs(c, [trans, n, nrhs, batchSize], [c.data(A, lda), c.data(B, ldb)], devIpiv, Info::clear(info)?);
    [S D C Z] geqrfBatched(m n A lda TauArray info batchSize) =>
        geqrf(c, [m, n, batchSize], [c.data(A, lda), c.data(TauArray, Arg::ONE)], Info::clear(info)?);
    [S D C Z] gelsBatched(trans m n nrhs A lda C ldc info devInfoArray batchSize) =>
        gels(c, [trans, m, n, nrhs, batchSize], [c.data(A, lda), c.data(C, ldc)], devInfoArray, Info::clear(info)?);
}

/// An integer on the host, which tells by its negative which parameter was refused.
struct Info(Arg);

impl Info {
    fn clear(info: Arg) -> Result<Self> {
        info.write(I32, 0.0.into()).and(Ok(Self(info)))
    }

    fn check<T>(&self, parameter: u8, checked: Result<T>) -> Result<T> {
        checked.or_else(|error| self.0.write(I32, (-f64::from(parameter)).into()).and(Err(error)))
    }
}

fn batch(data: Data, rows: usize, cols: usize, count: usize) -> Result<Operand> {
    Ok(data.pointers().matrix(rows, cols)?.counted(count))
}

fn getrf(call: &Call, [n, count]: [Arg; 2], a: Data, pivots: Arg, info: Arg) -> Result {
    let (n @ 1.., count) = (n.size()?, count.size()?) else { return Ok(()) };
    let (a, info) = (batch(a, n, n, count)?, info.array(I32, 1).repeated(count));
    let pivots = pivots.optional(I32, n).map(|it| it.repeated(count));
    call.enqueue_for(a, move |device| typed!(a.kind, factor::getrf(device, a, pivots, info)))
}

/// With `pivots`, `a` holds factors.
fn invert(call: &Call, [n, count]: [Arg; 2], [a, c]: [Data; 2], pivots: Option<Arg>, info: Arg) -> Result {
    let (n @ 1.., count) = (n.size()?, count.size()?) else { return Ok(()) };
    let operands @ [a, ..] =
        [batch(a, n, n, count)?, batch(c, n, n, count)?, info.array(I32, 1).repeated(count)];
    let pivots = pivots.map(|it| it.optional(I32, n).map(|it| it.repeated(count)));
    call.enqueue_for(a, move |device| match pivots {
        Some(pivots) => typed!(a.kind, factor::getri(device, pivots, operands)),
        None => typed!(a.kind, factor::matinv(device, operands)),
    })
}

fn getrs(
    call: &Call,
    [trans, n, sides, count]: [Arg; 4],
    [a, b]: [Data; 2],
    pivots: Arg,
    info: Info,
) -> Result {
    let (op, n, sides) = (info.check(1, trans.op())?, info.check(2, n.size())?, info.check(3, sides.size())?);
    let a = info.check(5, batch(a, n, n, count.size_or_zero()))?.conjugated(op == Op::Adjoint);
    let b = info.check(8, batch(b, n, sides, a.count))?;
    require!(
        a.count > 0 || b.shape.is_empty(),
        CUBLAS_STATUS_EXECUTION_FAILED,
        "{count}, and must be positive"
    );
    let pivots = pivots.optional(I32, n).map(|it| it.repeated(a.count));
    call.enqueue_for(b, move |device| typed!(a.kind, factor::getrs(device, op != Op::Plain, pivots, [a, b])))
}

fn geqrf(call: &Call, [m, n, count]: [Arg; 3], [a, tau]: [Data; 2], info: Info) -> Result {
    let (m, n) = (info.check(1, m.size())?, info.check(2, n.size())?);
    let a = info.check(4, a.pointers().matrix(m, n))?.counted(info.check(7, count.size())?);
    let tau = tau.pointers().vector(m.min(n)).counted(a.count);
    call.enqueue_for(a, move |device| typed!(a.kind, factor::geqrf(device, a, tau)))
}

fn gels(
    call: &Call,
    [trans, m, n, sides, count]: [Arg; 5],
    [a, c]: [Data; 2],
    singular: Arg,
    info: Info,
) -> Result {
    require!(trans.value == 0, UNSUPPORTED, "{trans}, and must be CUBLAS_OP_N");
    let (rows, cols, sides) =
        (info.check(1, m.size())?, info.check(3, n.size())?, info.check(2, sides.size())?);
    let (a, c) = (info.check(5, batch(a, rows, cols, 1))?, info.check(7, batch(c, rows, sides, 1))?);
    let count = info.check(8, count.size())?;
    require!(
        rows >= cols || rows == 0,
        UNSUPPORTED,
        "{m} and {n}, but there must be no fewer equations than unknowns"
    );
    let (a, c, singular) =
        (a.counted(count), c.counted(count), singular.optional(I32, 1).map(|it| it.repeated(count)));
    call.enqueue_for(a, move |device| typed!(a.kind, factor::gels(device, [a, c], singular)))
}
