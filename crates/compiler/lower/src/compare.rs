//! Comparison and selection.

use anywarp_ir::{BinOp, FloatCmp, IntCmp, Rounding};
use anywarp_ptx::syntax::Type::{self, B16, B32, B64, F32, F64, Pred, S16, S32, S64, U16, U32, U64};

use crate::float::FLOATS;
use crate::format::{Edges, infinity, narrow, scalar};
use crate::step::{Step, width};
use crate::value::Value;
use crate::{Lowered, unknown_form};

const PLAIN: [Type; 11] = [B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

pub(crate) const ORDERINGS: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];

pub(crate) fn compare_integers<'a>(name: &str, a: Value<'a>, b: Value<'a>, signed: bool) -> Value<'a> {
    let at_most = if signed { IntCmp::LeS } else { IntCmp::LeU };
    match name {
        "eq" => a.equals(b),
        "ne" => a.differs(b),
        "lt" | "lo" => a.less(b, signed),
        "gt" | "hi" => b.less(a, signed),
        "le" | "ls" => a.int_cmp(at_most, b),
        _ => b.int_cmp(at_most, a),
    }
}

fn compare_floats<'a>(name: &str, a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let opposite = |name| !compare_floats(name, a, b);
    match name {
        "eq" => a.float_cmp(FloatCmp::Eq, b),
        "ne" => a.float_cmp(FloatCmp::Ne, b),
        "lt" => a.flt(b),
        "gt" => b.flt(a),
        "le" => a.float_cmp(FloatCmp::Le, b),
        "ge" => b.float_cmp(FloatCmp::Le, a),
        "num" => a.float_cmp(FloatCmp::Ordered, b),
        "equ" => opposite("ne"),
        "neu" => opposite("eq"),
        "ltu" => opposite("ge"),
        "leu" => opposite("gt"),
        "gtu" => opposite("le"),
        "geu" => opposite("lt"),
        _ => opposite("num"),
    }
}

/// Compares the sources: one result, or one for each half of a pair.
fn comparisons<'a>(step: &Step<'a>, ty: Type) -> Lowered<Vec<Value<'a>>> {
    let [a, b] = step.sources(ty)?;
    if FLOATS.contains(&ty) {
        let unordered = step.one_of(&["equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"]);
        let name = unordered.map_or_else(|| step.require(&ORDERINGS), Ok)?;
        let (edges, half) = (Edges::take(step, ty), width(scalar(ty)));
        return Ok(a
            .split(half)
            .zip(b.split(half))
            .map(|(a, b)| compare_floats(name, edges.input(a), edges.input(b)))
            .collect());
    }
    if !PLAIN.contains(&ty) {
        return unknown_form();
    }
    Ok(vec![match step.one_of(&["lo", "ls", "hi", "hs"]) {
        Some(name) => compare_integers(name, a, b, false),
        None => compare_integers(step.require(&ORDERINGS)?, a, b, ty.is_signed()),
    }])
}

pub(crate) fn set(step: &Step<'_>) -> Lowered {
    let (to, from) = match (step.opcode(), step.types()) {
        ("setp", &[from]) => (Pred, from),
        ("set", &[to, from]) => (to, from),
        _ => return unknown_form(),
    };
    let holds = comparisons(step, from)?;
    let (op, other) = match step.choose(&[("and", BinOp::And), ("or", BinOp::Or), ("xor", BinOp::Xor)]) {
        Some(op) => (op, step.source(3, Pred)?),
        None if step.operands().len() == 3 => (BinOp::Or, step.code.truth(false)),
        None => return unknown_form(),
    };
    if to == Pred {
        let second = || holds.get(1).copied().unwrap_or_else(|| !holds[0]).binary(op, other);
        return step.results(holds[0].binary(op, other), second);
    }
    let truth = match (to, holds.len()) {
        (U16 | S16 | U32 | S32, 1) => step.code.constant(width(to), u64::MAX),
        (U32 | S32, _) => step.code.constant(width(U16), u64::MAX),
        _ if FLOATS.contains(&to) && to != F64 && to.half().is_some() == (holds.len() == 2) => {
            narrow(step.code.word(1_f32.to_bits()), scalar(to), Rounding::Nearest)
        }
        _ => return unknown_form(),
    };
    let parts: Vec<_> = holds.iter().map(|holds| holds.binary(op, other).select(truth, 0)).collect();
    step.result(Value::join(&parts, width(to)))
}

pub(crate) fn select(step: &Step<'_>) -> Lowered {
    let (ty, condition) = match (step.opcode(), step.types()) {
        ("selp", &[ty]) => (ty, step.source(3, Pred)?),
        ("slct", &[ty, S32]) => (ty, !step.source(3, S32)?.is_negative()),
        ("slct", &[ty, F32]) => {
            let c = Edges::take(step, F32).input(step.source(3, F32)?);
            (ty, compare_floats("ge", c, c.like(0.0)))
        }
        _ => return unknown_form(),
    };
    if !PLAIN.contains(&ty) {
        return unknown_form();
    }
    let [a, b] = step.sources(ty)?;
    step.result(condition.select(a, b))
}

pub(crate) fn classify(step: &Step<'_>) -> Lowered {
    let ty = step.ty(&[F32, F64])?;
    let (size, infinity) = (step.source(1, ty)?.fabs(), infinity(ty));
    let subnormal = || (size & infinity).equals(0) & size.differs(0);
    step.result(
        match step.require(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
            "finite" => size.less(infinity, false),
            "infinite" => size.equals(infinity),
            "number" => size.is_number(),
            "notanumber" => !size.is_number(),
            "normal" => size.less(infinity, false) & !subnormal(),
            _ => subnormal(),
        },
    )
}
