//! Level 1. Here a size that is not positive is no error, but nothing to do.

use super::prelude::*;
use crate::math::{rotation, vector};
use crate::memory::Value;

routines! { wide |c|
    [Is Id Ic Iz] amax_v2(n x incx result) => extreme(c, 1.0, n, c.data(x, incx), result);
    [Is Id Ic Iz] amin_v2(n x incx result) => extreme(c, -1.0, n, c.data(x, incx), result);
    [S D Sc Dz] asum_v2(n x incx result) => asum(c, n, c.data(x, incx), result, c.types.input.real());
    [S D Sc Dz] nrm2_v2(n x incx result) => nrm2(c, n, c.data(x, incx), result);
    [S D] dot_v2(n x incx y incy result) => dot(c, false, n, [c.data(x, incx), c.data(y, incy)], result);
    [C Z] dotu_v2(n x incx y incy result) => dot(c, false, n, [c.data(x, incx), c.data(y, incy)], result);
    [C Z] dotc_v2(n x incx y incy result) => dot(c, true, n, [c.data(x, incx), c.data(y, incy)], result);
    [S D C Z Cs Zd] scal_v2(n alpha x incx) => scal(c, n, alpha, c.types.scalar, c.data(x, incx));
    [S D C Z] axpy_v2(n alpha x incx y incy) => axpy(c, n, alpha, [c.data(x, incx), c.data(y, incy)]);
    [S D C Z] copy_v2(n x incx y incy) => copy(c, n, [c.data(x, incx), c.data(y, incy)]);
    [S D C Z] swap_v2(n x incx y incy) => swap(c, n, [c.data(x, incx), c.data(y, incy)]);
    [S D C Z Cs Zd] rot_v2(n x incx y incy cos sin) =>
        rot(c, n, [c.data(x, incx), c.data(y, incy)], [cos, sin], c.types.scalar);
    [S D] rotm_v2(n x incx y incy param) => rotm(c, n, [c.data(x, incx), c.data(y, incy)], param);

    [] IamaxEx(n x xType incx result) => extreme(c, 1.0, n, Data::new(x, incx, xType.kind(FLOATS)?), result);
    [] IaminEx(n x xType incx result) => extreme(c, -1.0, n, Data::new(x, incx, xType.kind(FLOATS)?), result);
    [] AsumEx(n x xType incx result resultType executionType) => {
        let kind = executed(xType, FLOATS, executionType)?;
        asum(c, n, Data::new(x, incx, kind), result, resultType.kind(&[kind.widened().real()])?)
    };
    [] Nrm2Ex(n x xType incx result resultType executionType) => {
        let kind = xType.kind(FLOATS)?;
        resultType.kind(&[kind.real()]).and_then(|it| executionType.kind(&[it.widened()]))?;
        nrm2(c, n, Data::new(x, incx, kind), result)
    };
    [] DotEx(n x xType incx y yType incy result resultType executionType) => {
        resultType.kind(&[executed(xType, FLOATS, executionType)?])?;
        dot(c, false, n, pair([x, xType, incx], [y, yType, incy])?, result)
    };
    [] DotcEx(n x xType incx y yType incy result resultType executionType) => {
        resultType.kind(&[executed(xType, FLOATS, executionType)?])?;
        dot(c, true, n, pair([x, xType, incx], [y, yType, incy])?, result)
    };
    [] ScalEx(n alpha alphaType x xType incx executionType) => {
        let kind = executed(xType, FLOATS, executionType)?;
        scal(c, n, alpha, alphaType.kind(&[kind.widened()])?, Data::new(x, incx, kind))
    };
    [] AxpyEx(n alpha alphaType x xType incx y yType incy executionType) => {
        alphaType.kind(&[executed(xType, FLOATS, executionType)?.widened()])?;
        axpy(c, n, alpha, pair([x, xType, incx], [y, yType, incy])?)
    };
    [] CopyEx(n x xType incx y yType incy) => copy(c, n, pair([x, xType, incx], [y, yType, incy])?);
    [] SwapEx(n x xType incx y yType incy) => swap(c, n, pair([x, xType, incx], [y, yType, incy])?);
    [] RotEx(n x xType incx y yType incy cos sin csType executionType) => {
        let kind = executed(xType, FLOATS, executionType)?;
        let sine = csType.kind(&[kind, kind.real()][..1 + usize::from(kind.is_complex())])?;
        rot(c, n, pair([x, xType, incx], [y, yType, incy])?, [cos, sin], sine)
    };
    [] RotmEx(n x xType incx y yType incy param paramType executionType) => {
        paramType.kind(&[executed(xType, REALS, executionType)?])?;
        rotm(c, n, pair([x, xType, incx], [y, yType, incy])?, param)
    };
}

routines! { narrow |c|
    [S D C Z] rotg_v2(a b cos sin) => rotg(c, [a, b, cos, sin], c.types.input);
    [S D] rotmg_v2(d1 d2 x1 y1 param) => rotmg(c, [d1, d2, x1, y1], param, c.types.input);
    [] RotgEx(a b abType cos sin csType executionType) =>
        rotg(c, [a, b, cos, sin], csType.kind(&[executed(abType, REALS, executionType)?])?);
    [] RotmgEx(d1 d1Type d2 d2Type x1 x1Type y1 y1Type param paramType executionType) => {
        let kind = executed(d1Type, REALS, executionType)?;
        [d2Type, x1Type, y1Type, paramType].iter().try_for_each(|it| it.kind(&[kind]).map(drop))?;
        rotmg(c, [d1, d2, x1, y1], param, kind)
    };
}

const REALS: &[Kind] = &[F16, Bf16, F32, F64];
const FLOATS: &[Kind] = &[F16, Bf16, F32, F64, C32, C64];

/// The type of the data, which `execution` must suit.
fn executed(data: Arg, allowed: &[Kind], execution: Arg) -> Result<Kind> {
    let kind = data.kind(allowed)?;
    execution.kind(&[kind.widened()]).and(Ok(kind))
}

/// Two vectors, each a pointer, a type and an increment. Their types must be the same.
fn pair(x: [Arg; 3], y: [Arg; 3]) -> Result<[Data; 2]> {
    let kind = y[1].kind(&[x[1].kind(FLOATS)?])?;
    Ok([x, y].map(|[pointer, _, step]| Data::new(pointer, step, kind)))
}

/// A routine of one vector takes it as empty unless its increment is positive.
fn forwards(n: Arg, x: Data) -> Operand {
    x.vector(if x.step.value > 0 { n.size_or_zero() } else { 0 })
}

fn both(n: Arg, vectors: [Data; 2]) -> Option<[Operand; 2]> {
    (n.value > 0).then(|| vectors.map(|it| it.vector(n.size_or_zero())))
}

fn extreme(call: &Call, sign: f64, n: Arg, x: Data, result: Arg) -> Result {
    let x = forwards(n, x);
    call.reduce(result, call.integer, move |device| typed!(x.kind, vector::extreme(device, x, sign)))
}

fn asum(call: &Call, n: Arg, x: Data, result: Arg, kind: Kind) -> Result {
    let x = forwards(n, x);
    call.reduce(result, kind, move |device| typed!(x.kind, vector::asum(device, x)))
}

fn nrm2(call: &Call, n: Arg, x: Data, result: Arg) -> Result {
    let x = forwards(n, x);
    call.reduce(result, x.kind.real(), move |device| typed!(x.kind, vector::nrm2(device, x)))
}

fn dot(call: &Call, conjugate: bool, n: Arg, vectors: [Data; 2], result: Arg) -> Result {
    let [x, y] = vectors.map(|it| it.vector(n.size_or_zero()));
    call.reduce(result, x.kind, move |device| typed!(x.kind, vector::dot(device, x.conjugated(conjugate), y)))
}

fn scal(call: &Call, n: Arg, alpha: Arg, kind: Kind, x: Data) -> Result {
    let x = forwards(n, x);
    if x.shape.is_empty() {
        return Ok(());
    }
    let alpha = call.scalar(alpha, kind)?;
    call.enqueue(move |device| typed!(x.kind, vector::scal(device, alpha, x)))
}

fn axpy(call: &Call, n: Arg, alpha: Arg, vectors: [Data; 2]) -> Result {
    let Some([x, y]) = both(n, vectors) else { return Ok(()) };
    let alpha = call.scalar(alpha, x.kind.widened())?;
    call.enqueue(move |device| typed!(x.kind, vector::axpy(device, alpha, x, y)))
}

fn copy(call: &Call, n: Arg, vectors: [Data; 2]) -> Result {
    let Some([x, y]) = both(n, vectors) else { return Ok(()) };
    call.enqueue(move |device| typed!(x.kind, vector::copy(device, x, y)))
}

fn swap(call: &Call, n: Arg, vectors: [Data; 2]) -> Result {
    let Some([x, y]) = both(n, vectors) else { return Ok(()) };
    call.enqueue(move |device| typed!(x.kind, vector::mix(device, None, x, y)))
}

fn rot(call: &Call, n: Arg, vectors: [Data; 2], [cos, sin]: [Arg; 2], kind: Kind) -> Result {
    let Some([x, y]) = both(n, vectors) else { return Ok(()) };
    let (cos, sin) = (call.scalar(cos, kind.real())?, call.scalar(sin, kind)?);
    call.enqueue(move |device| {
        let (cos, sin): (Value, Value) = (cos.get(device)?, sin.get(device)?);
        typed!(x.kind, vector::mix(device, Some([cos, sin, -sin.conj(), cos]), x, y))
    })
}

fn rotm(call: &Call, n: Arg, vectors: [Data; 2], param: Arg) -> Result {
    let Some([x, y]) = both(n, vectors) else { return Ok(()) };
    let entries = (0..5).map(|i| call.scalar(param.required()?.offset(i, x.kind), x.kind));
    let entries: Vec<_> = entries.collect::<Result<_>>()?;
    call.enqueue(move |device| {
        let Some(implied) = rotation::implied(entries[0].get(device)?) else { return Ok(()) };
        let entry =
            |i: usize| implied[i].map_or_else(|| entries[i + 1].get(device), |it| Ok(Value::from(it)));
        typed!(x.kind, vector::mix(device, Some([entry(0)?, entry(2)?, entry(1)?, entry(3)?]), x, y))
    })
}

fn rotg(call: &Call, [a, b, cos, sin]: [Arg; 4], kind: Kind) -> Result {
    let places = [(a, kind), (b, kind), (cos, kind.real()), (sin, kind)];
    call.evaluate(&places[..2], &places, if kind.is_complex() { rotation::complex } else { rotation::real })
}

fn rotmg(call: &Call, inputs: [Arg; 4], param: Arg, kind: Kind) -> Result {
    let (inputs, param) = (inputs.map(|it| (it, kind)), param.required()?);
    let outputs = inputs[..3].iter().copied().chain((0..5).map(|i| (param.offset(i, kind), kind)));
    call.evaluate(&inputs, &Vec::from_iter(outputs), rotation::modified)
}
