//! Integer arithmetic.

use anywarp_ir::{BinOp, Ty};
use anywarp_ptx::isa::Modifier::{Cc, Relu, Sat};
use anywarp_ptx::syntax::Type::{self, U32};

use crate::dispatch::{Dot, Multiplication, Simple, Sum};
use crate::{Lowered, Step, Value, refuse, width};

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
fn accumulate<'a>(step: &Step<'a>, a: Value<'a>, b: Value<'a>, sum: Sum) -> Value<'a> {
    let (subtract, carries_in) = match sum {
        Sum::Add => (false, false),
        Sum::Sub => (true, false),
        Sum::Addc => (false, true),
        Sum::Subc => (true, true),
    };
    let op = if subtract { BinOp::Sub } else { BinOp::Add };
    let partial = a.binary(op, b);
    // The flag is that of `a + !b + 1` after a subtraction, so it is clear where there was a borrow.
    let flag = |set: Value<'a>| if subtract { !set } else { set };
    let carry = if carries_in { flag(step.code.get(step.context.carry)) } else { step.code.truth(false) };
    if step.take(Sat) {
        let exact = a.resize(Ty::B64, true).binary(op, b.resize(Ty::B64, true)).binary(op, carry.to(Ty::B64));
        return exact.clamp_to(32, true).to(Ty::B32);
    }
    let result = partial.binary(op, carry.to(a.ty));
    if step.take(Cc) {
        let wrapped = if subtract { a.less(b, false) } else { partial.less(a, false) };
        let wrapped_again = carry & if subtract { partial } else { result }.equals(0);
        step.set(step.context.carry, flag(wrapped | wrapped_again));
    }
    result
}

pub(crate) fn add(step: &Step<'_>, opcode: Sum) -> Lowered {
    step.result(each_half(step.ty(), step.sources(step.ty())?, |[a, b]| accumulate(step, a, b, opcode)))
}

pub(crate) fn multiply(step: &Step<'_>, opcode: Multiplication) -> Lowered {
    use Multiplication::*;
    let mut ty = step.ty();
    let ([a, b], signed) = (step.sources(ty)?, ty.is_signed());
    if opcode == MadcHi && (ty.bits() == 16 || step.has(Sat)) {
        return refuse("the manual has no such form, and a GPU does not honour it");
    }
    let product = match opcode {
        MulLo | MadLo | MadcLo => a * b,
        MulHi | MadHi | MadcHi => a.binary(if signed { BinOp::MulHighS } else { BinOp::MulHighU }, b),
        MulWide | MadWide => {
            ty = ty.wide().unwrap_or(ty);
            a.resize(width(ty), signed) * b.resize(width(ty), signed)
        }
        Mul24Lo | Mad24Lo => a.field(0, 24, signed) * b.field(0, 24, signed),
        Mul24Hi | Mad24Hi => {
            let [a, b] = [a, b].map(|value| value.field(0, 24, signed).resize(Ty::B64, signed));
            ((a * b) >> 16).to(Ty::B32)
        }
    };
    step.result(match opcode {
        MulLo | MulHi | MulWide | Mul24Lo | Mul24Hi => product,
        MadLo | MadHi | MadWide | Mad24Lo | Mad24Hi => {
            accumulate(step, product, step.source(3, ty)?, Sum::Add)
        }
        MadcLo | MadcHi => accumulate(step, product, step.source(3, ty)?, Sum::Addc),
    })
}

pub(crate) fn simple(step: &Step<'_>, opcode: Simple) -> Lowered {
    let (ty, relu) = (step.ty(), step.take(Relu));
    let (a, signed) = (step.source(1, ty)?, ty.is_signed());
    let b = || step.source(2, ty);
    step.result(match opcode {
        Simple::Neg => a.negate(),
        Simple::Abs => a.max(a.negate(), true),
        Simple::Div => a.binary(if signed { BinOp::DivS } else { BinOp::DivU }, b()?),
        Simple::Rem => a.binary(if signed { BinOp::RemS } else { BinOp::RemU }, b()?),
        Simple::Sad => a.max(b()?, signed) - a.min(b()?, signed) + step.source(3, ty)?,
        Simple::Min | Simple::Max => each_half(ty, [a, b()?], |[a, b]| {
            let chosen = if opcode == Simple::Min { a.min(b, signed) } else { a.max(b, signed) };
            if relu { chosen.max(0, true) } else { chosen }
        }),
    })
}

pub(crate) fn dot(step: &Step<'_>, opcode: Dot) -> Lowered {
    let ([a, b, c], a_type, b_type) = (step.sources(U32)?, step.ty(), step.types()[1]);
    let (a_bits, first_byte) = match opcode {
        Dot::Dp4a => (8, 0),
        Dot::Dp2aLo => (16, 0),
        Dot::Dp2aHi => (16, 2),
    };
    step.result((0..32 / a_bits).fold(c, |sum, index| {
        let a = a.field(index * a_bits, a_bits, a_type.is_signed());
        sum + a * b.field((first_byte + index) * 8, 8, b_type.is_signed())
    }))
}
