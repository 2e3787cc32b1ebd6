//! Integer division, and the high half of a product. Processors have neither for vectors.

use anywarp_ir::BinOp;

use crate::passes::methods::Method;
use crate::text::Value;

/// Leaning a reciprocal by this much outweighs the four roundings on the way to a quotient.
const LEAN: f64 = 1.0 / (1u64 << 49) as f64;

/// A quotient or a remainder. `b` may be a scalar where `a` is a vector.
pub(super) fn divide<'a>(op: BinOp, a: Value<'a>, b: Value<'a>, method: &Method) -> Value<'a> {
    let (signed, remainder) =
        (matches!(op, BinOp::DivS | BinOp::RemS), matches!(op, BinOp::RemS | BinOp::RemU));
    let instruction = [["udiv", "urem"], ["sdiv", "srem"]][usize::from(signed)][usize::from(remainder)];
    if *method == Method::ByConstant {
        return a.binary(instruction, b);
    }
    let b = b.unary("freeze");
    let by_zero = b.equals(0);
    let by_minus_one = if signed { b.equals(-1) } else { by_zero.like(0) };
    let safe = (by_zero | by_minus_one).select(b.like(1), b);
    let mut result = if a.ty.lanes == 0 {
        a.binary(instruction, safe)
    } else {
        let a = a.unary("freeze");
        let quotient = if signed && a.ty.bits == 64 {
            quotient_by_magnitudes(a, safe)
        } else {
            quotient(a, safe, signed)
        };
        if remainder { a - quotient * safe.splat(a.ty.lanes) } else { quotient }
    };
    if signed && !remainder {
        result = by_minus_one.select(a.like(0) - a, result);
    }
    by_zero.select(a.like(-1), result)
}

pub(super) fn multiply_high<'a>(signed: bool, a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let bits = a.ty.bits;
    if a.ty.lanes == 0 || bits < 64 {
        return ((a.extend(2 * bits, signed) * b.extend(2 * bits, signed)) >> bits).resize(bits);
    }
    let [[a0, a1], [b0, b1]] = [a, b].map(|x| [x & u32::MAX, x >> 32]);
    let carry = (a0 * b0) >> 32;
    let middle = a1 * b0 + carry;
    let (middle, first_carry) = (middle & u32::MAX, middle >> 32);
    let second_carry = (a0 * b1 + middle) >> 32;
    let high = a1 * b1 + first_carry + second_carry;
    // Read as unsigned, a negative operand is 2^64 too large.
    if signed { high - (a.binary("ashr", 63) & b) - (b.binary("ashr", 63) & a) } else { high }
}

fn quotient_by_magnitudes<'a>(a: Value<'a>, b: Value<'a>) -> Value<'a> {
    let negate_if = |x: Value<'a>, sign: Value<'a>| (x ^ sign) - sign;
    let [a_sign, b_sign] = [a, b].map(|x| x.binary("ashr", 63));
    let size = quotient(negate_if(a, a_sign), negate_if(b, b_sign), false);
    negate_if(size, a_sign ^ b_sign.splat(a.ty.lanes))
}

/// The quotient of a vector by `b`, which is neither 0 nor -1, from products with its reciprocal as an `f64`.
///
/// Up to 32 bits, one product that leans up truncates exactly. With 64, which must be unsigned, one that leans down is
/// short by under 2^17, and a second on what is left is short by at most one.
fn quotient<'a>(a: Value<'a>, b: Value<'a>, signed: bool) -> Value<'a> {
    let (to_real, to_integer) = if signed { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
    let real = |x: Value<'a>| x.cast(to_real, x.ty.with_bits(64).float());
    let (numerator, divisor) = (if a.ty.bits < 64 { 1.0 + LEAN } else { 1.0 - LEAN }, real(b));
    let reciprocal = divisor.like(numerator.to_bits()).binary("fdiv", divisor).splat(a.ty.lanes);
    let b = b.splat(a.ty.lanes);
    let estimate = |x| real(x).binary("fmul", reciprocal).cast(to_integer, a.ty);
    let first = estimate(a);
    if a.ty.bits < 64 {
        return first;
    }
    let second = first + estimate(a - first * b);
    second + (a - second * b).compare("icmp uge", b).resize(64)
}
