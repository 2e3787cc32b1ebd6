//! Integer arithmetic.

use anywarp_ir::{BinOp, Ty};
use anywarp_ptx::syntax::Type::{self, S16, S16x2, S32, S64, U16, U16x2, U32, U64};

use crate::step::{Step, width};
use crate::value::Value;
use crate::{Lowered, refuse, unknown_form};

const SCALARS: [Type; 6] = [U16, U32, U64, S16, S32, S64];
const WITH_PAIRS: [Type; 8] = [U16, U32, U64, S16, S32, S64, U16x2, S16x2];

/// Applies `operation` to values of type `ty`, or to each of their halves if it is a pair.
pub(crate) fn each_half<'a, const N: usize>(
    ty: Type,
    values: [Value<'a>; N],
    mut operation: impl FnMut([Value<'a>; N]) -> Value<'a>,
) -> Value<'a> {
    let Some(half) = ty.half() else { return operation(values) };
    let results = [0, u64::from(half.bits())]
        .map(|shift| operation(values.map(|value| (value >> shift).to(width(half)))));
    Value::join(&results, width(ty))
}

/// `a + b` or `a - b`, with the `.sat`, `.cc` and carry in that the instruction asks for.
fn accumulate<'a>(step: &Step<'a>, ty: Type, a: Value<'a>, b: Value<'a>, subtract: bool) -> Value<'a> {
    let op = if subtract { BinOp::Sub } else { BinOp::Add };
    let carries_in = step.opcode().ends_with('c');
    let partial = a.binary(op, b);
    // The flag is that of `a + !b + 1` after a subtraction, so it is clear where there was a borrow.
    let flag = |set: Value<'a>| if subtract { !set } else { set };
    let carry = if carries_in { flag(step.code.get(step.context.carry)) } else { step.code.truth(false) };
    if ty == S32 && step.take("sat") {
        let exact = a.resize(Ty::B64, true).binary(op, b.resize(Ty::B64, true)).binary(op, carry.to(Ty::B64));
        return exact.clamp_to(32, true).to(Ty::B32);
    }
    let result = partial.binary(op, carry.to(a.ty));
    if ty.bits() >= 32 && ty.half().is_none() && step.take("cc") {
        let wrapped = if subtract { a.less(b, false) } else { partial.less(a, false) };
        let wrapped_again = carry & if subtract { partial } else { result }.equals(0);
        step.set(step.context.carry, flag(wrapped | wrapped_again));
    }
    result
}

pub(crate) fn add(step: &Step<'_>) -> Lowered {
    let ty = step.ty(if step.opcode() == "add" { &WITH_PAIRS } else { &SCALARS })?;
    let subtract = step.opcode().starts_with("sub");
    step.result(each_half(ty, step.sources(ty)?, |[a, b]| accumulate(step, ty, a, b, subtract)))
}

pub(crate) fn multiply(step: &Step<'_>) -> Lowered {
    let ty = step.ty(&SCALARS)?;
    let ([a, b], signed) = (step.sources(ty)?, ty.is_signed());
    let form = &step.instruction.form;
    if step.opcode() == "madc" && form.has("hi") && (ty.bits() == 16 || form.has("sat")) {
        return refuse("the manual has no such form, and a GPU does not honour it");
    }
    let narrow = step.opcode().ends_with("24");
    let (product, ty) = match (step.require(&["lo", "hi", "wide"])?, ty.wide()) {
        ("lo", _) if narrow && ty.bits() == 32 => (a.field(0, 24, signed) * b.field(0, 24, signed), ty),
        ("hi", _) if narrow && ty.bits() == 32 => {
            let [a, b] = [a, b].map(|value| value.field(0, 24, signed).resize(Ty::B64, signed));
            (((a * b) >> 16).to(Ty::B32), ty)
        }
        _ if narrow => return unknown_form(),
        ("lo", _) => (a * b, ty),
        ("hi", _) => (a.binary(if signed { BinOp::MulHighS } else { BinOp::MulHighU }, b), ty),
        (_, Some(wide)) => (a.resize(width(wide), signed) * b.resize(width(wide), signed), wide),
        (_, None) => return unknown_form(),
    };
    if step.opcode().starts_with("mul") {
        return step.result(product);
    }
    step.result(accumulate(step, ty, product, step.source(3, ty)?, false))
}

pub(crate) fn simple(step: &Step<'_>) -> Lowered {
    let opcode = step.opcode();
    let ty = step.ty(if matches!(opcode, "min" | "max") { &WITH_PAIRS } else { &SCALARS })?;
    let (a, signed) = (step.source(1, ty)?, ty.is_signed());
    let b = || step.source(2, ty);
    step.result(match opcode {
        "neg" if signed => a.negate(),
        "abs" if signed => a.max(a.negate(), true),
        "div" => a.binary(if signed { BinOp::DivS } else { BinOp::DivU }, b()?),
        "rem" => a.binary(if signed { BinOp::RemS } else { BinOp::RemU }, b()?),
        "sad" => a.max(b()?, signed) - a.min(b()?, signed) + step.source(3, ty)?,
        "min" | "max" if step.operands().len() == 3 => {
            let relu = matches!(ty, S32 | S16x2) && step.take("relu");
            each_half(ty, [a, b()?], |[a, b]| {
                let chosen = if opcode == "min" { a.min(b, signed) } else { a.max(b, signed) };
                if relu { chosen.max(0, true) } else { chosen }
            })
        }
        _ => return unknown_form(),
    })
}

pub(crate) fn dot(step: &Step<'_>) -> Lowered {
    let &[a_type @ (U32 | S32), b_type @ (U32 | S32)] = step.types() else { return unknown_form() };
    let [a, b, c] = step.sources(U32)?;
    let (a_bits, first_byte) = match step.opcode() {
        "dp4a" => (8, 0),
        _ => (16, if step.require(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
    };
    step.result((0..32 / a_bits).fold(c, |sum, index| {
        let a = a.field(index * a_bits, a_bits, a_type.is_signed());
        sum + a * b.field((first_byte + index) * 8, 8, b_type.is_signed())
    }))
}
