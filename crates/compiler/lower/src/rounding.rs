//! Rounding in any direction, from primitives that round to the nearest.
//!
//! The nearest result is at most one step from any other rounding, so it is enough to know on which side of it
//! the exact result lies.

use anywarp_ir::{Convert, Op, Rounding, Ty};
use anywarp_ptx::isa::Modifier::{Rm, Rn, Rp, Rz};

use crate::pure::SUM_ERROR;
use crate::{Step, Value};

pub(crate) fn take_rounding(step: &Step<'_>) -> Option<Rounding> {
    step.choose(&[(Rn, Rounding::Nearest), (Rz, Rounding::Zero), (Rm, Rounding::Down), (Rp, Rounding::Up)])
}

/// A float of any format that is nearest to an exact result. What is not asked for is dropped from the kernel.
#[derive(Clone, Copy)]
pub(crate) struct Nearest<'a> {
    pub bits: Value<'a>,
    /// Whether it is more than the exact result.
    pub too_high: Value<'a>,
    pub too_low: Value<'a>,
}

impl<'a> Nearest<'a> {
    /// `bits` is the rounding of `exact`, and `widened` is its value in the format of `exact`.
    pub fn of(exact: Value<'a>, bits: Value<'a>, widened: Value<'a>) -> Self {
        Self { bits, too_high: widened.fgt(exact), too_low: widened.flt(exact) }
    }

    /// The f32 nearest to an f64.
    pub fn single(exact: Value<'a>) -> Self {
        let bits = exact.convert(Convert::Float, Ty::B32);
        Self::of(exact, bits, double(bits))
    }

    /// `bits` is the nearest to `x + y`, and `widened` is its value in their format. Of the two differences
    /// one is exact, and the other cannot have the wrong sign.
    pub fn sum(x: Value<'a>, y: Value<'a>, bits: Value<'a>, widened: Value<'a>) -> Self {
        let (near_x, near_y) = (widened.fsub(y), widened.fsub(x));
        Self { bits, too_high: near_x.fgt(x) | near_y.fgt(y), too_low: near_x.flt(x) | near_y.flt(y) }
    }

    /// `a * b + c` in f32 or f64.
    pub fn fma(a: Value<'a>, b: Value<'a>, c: Value<'a>) -> Self {
        let bits = a.fma(b, c);
        match a.ty {
            Ty::B32 => Self::sum(double(a).fmul(double(b)), double(c), bits, double(bits)),
            _ => Self::by_sign(bits, sum_error([a, b, c, bits])),
        }
    }

    /// `a / b` in f32 or f64.
    pub fn quotient(a: Value<'a>, b: Value<'a>) -> Self {
        if a.ty == Ty::B32 {
            // An inexact quotient of f32s is never so near an f32 that an f64 cannot tell them apart.
            return Self::single(double(a).fdiv(double(b)));
        }
        let bits = a.fdiv(b);
        let finite = bits.fabs().binary(anywarp_ir::BinOp::FMin, f64::MAX) | bits & bits.sign_bit();
        let excess = sum_error([finite, b.fabs(), (a ^ b & b.sign_bit()).fneg(), a.like(0)]);
        // After an overflow, the sign of the result says which way it is wrong.
        let overflow = bits.fabs().equals(f64::INFINITY) & a.fabs().flt(f64::INFINITY);
        let error = excess.negate().unless(overflow, bits.is_negative().select(excess.like(1), u64::MAX));
        Self::by_sign(bits, error.unless(!b.fabs().fgt(0.0), 0))
    }

    /// The square root of an f32 or f64.
    pub fn root(a: Value<'a>) -> Self {
        if a.ty == Ty::B32 {
            return Self::single(double(a).unary(anywarp_ir::UnOp::FSqrt));
        }
        let bits = a.unary(anywarp_ir::UnOp::FSqrt);
        Self::by_sign(bits, sum_error([bits.fneg(), bits, a, a.like(0)]))
    }

    /// `error` has the sign of the exact result less `bits`.
    fn by_sign(bits: Value<'a>, error: Value<'a>) -> Self {
        Self { bits, too_high: error.is_negative(), too_low: error.like(0).less(error, true) }
    }

    /// One more in the bits of a float is one step away from zero.
    pub fn round(self, rounding: Rounding) -> Value<'a> {
        let Self { bits, too_high, too_low } = self;
        let upwards = || bits.shift_right(bits.bits() - 1, true) | 1;
        match rounding {
            Rounding::Nearest => bits,
            Rounding::Up => bits.unless(too_low, bits + upwards()),
            Rounding::Down => bits.unless(too_high, bits - upwards()),
            Rounding::Zero => bits.unless(bits.is_negative().select(too_low, too_high), bits - 1),
        }
    }

    /// Rounds towards zero, and sets the last bit if that was inexact. Rounding this again, to a format with at
    /// least two bits fewer, is the same as rounding the exact result to that format.
    pub fn odd(self) -> Value<'a> {
        self.round(Rounding::Zero) | (self.too_high | self.too_low).to(self.bits.ty)
    }
}

/// An f32 as an f64.
pub(crate) fn double(single: Value<'_>) -> Value<'_> {
    single.convert(Convert::Float, Ty::B64)
}

fn sum_error(terms: [Value<'_>; 4]) -> Value<'_> {
    terms[0].code.value(Op::Call(&SUM_ERROR), Ty::B32, &terms)
}
