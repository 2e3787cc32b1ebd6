//! Comparison and selection.

use anywarp_ir::{BinOp, FloatCmp, IntCmp, Rounding};
use anywarp_ptx::isa::Modifier::{self, *};
use anywarp_ptx::syntax::Type::{self, F32, Pred, S32, U16};

use crate::format::{Edges, infinity, narrow, scalar};
use crate::{Lowered, Step, Value, width};

pub(crate) const ORDERINGS: [Modifier; 6] = [Eq, Ne, Lt, Le, Gt, Ge];

pub(crate) fn compare_integers<'a>(name: Modifier, a: Value<'a>, b: Value<'a>, signed: bool) -> Value<'a> {
    let at_most = if signed { IntCmp::LeS } else { IntCmp::LeU };
    match name {
        Eq => a.equals(b),
        Ne => a.differs(b),
        Lt | Lo => a.less(b, signed),
        Gt | Hi => b.less(a, signed),
        Le | Ls => a.int_cmp(at_most, b),
        _ => b.int_cmp(at_most, a),
    }
}

fn compare_floats<'a>(name: Modifier, a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let opposite = |name| !compare_floats(name, a, b);
    match name {
        Eq => a.float_cmp(FloatCmp::Eq, b),
        Ne => a.float_cmp(FloatCmp::Ne, b),
        Lt => a.flt(b),
        Gt => b.flt(a),
        Le => a.float_cmp(FloatCmp::Le, b),
        Ge => b.float_cmp(FloatCmp::Le, a),
        Num => a.float_cmp(FloatCmp::Ordered, b),
        Equ => opposite(Ne),
        Neu => opposite(Eq),
        Ltu => opposite(Ge),
        Leu => opposite(Gt),
        Gtu => opposite(Le),
        Geu => opposite(Lt),
        _ => opposite(Num),
    }
}

/// Compares the sources: one result, or one for each half of a pair.
fn comparisons<'a>(step: &Step<'a>, ty: Type) -> Lowered<Vec<Value<'a>>> {
    let [a, b] = step.sources(ty)?;
    if ty.is_float() {
        let unordered = step.one_of(&[Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan]);
        let name = unordered.map_or_else(|| step.require(&ORDERINGS), Ok)?;
        let (edges, half) = (Edges::take(step, ty), width(scalar(ty)));
        return Ok(a
            .split(half)
            .zip(b.split(half))
            .map(|(a, b)| compare_floats(name, edges.input(a), edges.input(b)))
            .collect());
    }
    Ok(vec![match step.one_of(&[Lo, Ls, Hi, Hs]) {
        Some(name) => compare_integers(name, a, b, false),
        None => compare_integers(step.require(&ORDERINGS)?, a, b, ty.is_signed()),
    }])
}

pub(crate) fn set(step: &Step<'_>) -> Lowered {
    let (to, from) = step.types().get(1).map_or((Pred, step.ty()), |&from| (step.ty(), from));
    let holds = comparisons(step, from)?;
    let (op, other) = match step.choose(&[(And, BinOp::And), (Or, BinOp::Or), (Xor, BinOp::Xor)]) {
        Some(op) => (op, step.source(3, Pred)?),
        None => (BinOp::Or, step.code.truth(false)),
    };
    if to == Pred {
        let second = || holds.get(1).copied().unwrap_or_else(|| !holds[0]).binary(op, other);
        return step.results(holds[0].binary(op, other), second);
    }
    let truth = match to.is_float() {
        true => narrow(step.code.word(1_f32.to_bits()), scalar(to), Rounding::Nearest),
        false => step.code.constant(width(if holds.len() == 1 { to } else { U16 }), u64::MAX),
    };
    let parts: Vec<_> = holds.iter().map(|holds| holds.binary(op, other).select(truth, 0)).collect();
    step.result(Value::join(&parts, width(to)))
}

pub(crate) fn select(step: &Step<'_>) -> Lowered {
    let condition = match step.types() {
        [_] => step.source(3, Pred)?,
        [_, S32] => !step.source(3, S32)?.is_negative(),
        _ => {
            let c = Edges::take(step, F32).input(step.source(3, F32)?);
            compare_floats(Ge, c, c.like(0.0))
        }
    };
    let [a, b] = step.sources(step.ty())?;
    step.result(condition.select(a, b))
}

pub(crate) fn classify(step: &Step<'_>) -> Lowered {
    let ty = step.ty();
    let (size, infinity) = (step.source(1, ty)?.fabs(), infinity(ty));
    let subnormal = || (size & infinity).equals(0) & size.differs(0);
    step.result(match step.require(&[Finite, Infinite, Number, Notanumber, Normal, Subnormal])? {
        Finite => size.less(infinity, false),
        Infinite => size.equals(infinity),
        Number => size.is_number(),
        Notanumber => !size.is_number(),
        Normal => size.less(infinity, false) & !subnormal(),
        _ => subnormal(),
    })
}
