//! Integer division, and the high half of a product. Processors have neither for vectors.

use anywarp_ir::{BinOp, Var};

use super::Emitter;
use super::text::{Name, Text, Type, value};

/// Leaning a reciprocal by this much outweighs the four roundings on the way to a quotient.
const LEAN: f64 = 1.0 / (1u64 << 49) as f64;

impl Emitter<'_> {
    /// A quotient or a remainder. `b` is the value of `divisor`.
    pub(super) fn divide(&mut self, op: BinOp, ty: Type, a: &str, b: &str, divisor: Var) -> Name {
        let (signed, remainder) =
            (matches!(op, BinOp::DivS | BinOp::RemS), matches!(op, BinOp::RemS | BinOp::RemU));
        let instruction =
            format!("{}{}", if signed { 's' } else { 'u' }, if remainder { "rem" } else { "div" });
        let (facts, wide) = (self.analysis.facts(divisor), ty.lanes > 0 && ty.bits == 64);
        let llvm_does_well =
            |b: u64| b != 0 && b != u64::MAX >> (64 - ty.bits) && (!wide || b.is_power_of_two());
        if facts.constant().is_some_and(llvm_does_well) {
            return self.text.binary(&instruction, ty, a, b);
        }
        // What depends on the divisor alone is done once if the lanes share it.
        let (one, b) = if ty.lanes > 0 && facts.is_uniform() {
            (ty.element(), self.scalar(divisor))
        } else {
            (ty, b.into())
        };
        let text = &mut self.text;
        let b = value!(text, "freeze {one} {b}");
        let by_zero = text.with("icmp eq", one, &b, 0);
        let by_minus_one =
            if signed { text.with("icmp eq", one, &b, u64::MAX) } else { one.with_bits(1).all(0) };
        let special = text.binary("or", one.with_bits(1), &by_zero, &by_minus_one);
        let safe = text.select(&special, one, &one.all(1), &b);
        let mut result = if ty.lanes == 0 {
            text.binary(&instruction, ty, a, &safe)
        } else {
            let (a, types) = (value!(text, "freeze {ty} {a}"), [ty, one]);
            let quotient = match signed && wide {
                true => quotient_by_magnitudes(text, types, &a, &safe),
                false => quotient(text, types, &a, &safe, signed),
            };
            let safe = spread(text, types, &safe);
            let multiple = text.binary("mul", ty, &quotient, &safe);
            if remainder { text.binary("sub", ty, &a, &multiple) } else { quotient }
        };
        if signed && !remainder {
            let negated = text.binary("sub", ty, &ty.all(0), a);
            result =
                value!(text, "select {} {by_minus_one}, {ty} {negated}, {ty} {result}", one.with_bits(1));
        }
        value!(text, "select {} {by_zero}, {ty} {}, {ty} {result}", one.with_bits(1), ty.all(u64::MAX))
    }

    pub(super) fn multiply_high(&mut self, signed: bool, ty: Type, a: &str, b: &str) -> Name {
        let text = &mut self.text;
        if ty.lanes == 0 || ty.bits < 64 {
            let double = ty.with_bits(2 * ty.bits);
            let [a, b] = [a, b].map(|operand| text.resize(ty, operand, double.bits, signed));
            let product = text.binary("mul", double, &a, &b);
            let high = text.with("lshr", double, &product, ty.bits.into());
            return text.resize(double, &high, ty.bits, false);
        }
        let halves = |text: &mut Text, x: &str| {
            [text.with("and", ty, x, u32::MAX.into()), text.with("lshr", ty, x, 32)]
        };
        let multiply_add = |text: &mut Text, x: &str, y: &str, z: &str| {
            let product = text.binary("mul", ty, x, y);
            text.binary("add", ty, &product, z)
        };
        let ([a0, a1], [b0, b1]) = (halves(text, a), halves(text, b));
        let lowest = text.binary("mul", ty, &a0, &b0);
        let [_, carry] = halves(text, &lowest);
        let middle = multiply_add(text, &a1, &b0, &carry);
        let [middle, first_carry] = halves(text, &middle);
        let middle = multiply_add(text, &a0, &b1, &middle);
        let [_, second_carry] = halves(text, &middle);
        let high = multiply_add(text, &a1, &b1, &first_carry);
        let mut high = text.binary("add", ty, &high, &second_carry);
        // Read as unsigned, a negative operand is 2^64 too large.
        for (x, y) in [(a, b), (b, a)].into_iter().filter(|_| signed) {
            let negative = text.with("ashr", ty, x, 63);
            let excess = text.binary("and", ty, &negative, y);
            high = text.binary("sub", ty, &high, &excess);
        }
        high
    }
}

/// `value`, of the second type, as the first: they are the same, or a vector and its element.
fn spread(text: &mut Text, [ty, one]: [Type; 2], value: &str) -> Name {
    if ty == one { value.into() } else { text.splat(ty, value) }
}

fn quotient_by_magnitudes(text: &mut Text, [ty, one]: [Type; 2], a: &str, b: &str) -> Name {
    let negate_if = |text: &mut Text, ty: Type, x: &str, sign: &str| {
        let flipped = text.binary("xor", ty, x, sign);
        text.binary("sub", ty, &flipped, sign)
    };
    let top = u64::from(ty.bits - 1);
    let (a_sign, b_sign) = (text.with("ashr", ty, a, top), text.with("ashr", one, b, top));
    let (a, b) = (negate_if(text, ty, a, &a_sign), negate_if(text, one, b, &b_sign));
    let (size, b_sign) = (quotient(text, [ty, one], &a, &b, false), spread(text, [ty, one], &b_sign));
    let sign = text.binary("xor", ty, &a_sign, &b_sign);
    negate_if(text, ty, &size, &sign)
}

/// The quotient of a vector by `b`, which is neither 0 nor -1, from products with its reciprocal as an `f64`.
///
/// Up to 32 bits, one product that leans up truncates exactly. With 64, which must be unsigned, one that leans down is short by under 2^17, and a
/// second on what is left is short by at most one.
fn quotient(text: &mut Text, [ty, one]: [Type; 2], a: &str, b: &str, signed: bool) -> Name {
    let (to_real, to_integer) = if signed { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
    let [real, real_one] = [ty, one].map(|ty| ty.with_bits(64).float());
    let (numerator, b_real) =
        (if ty.bits < 64 { 1.0 + LEAN } else { 1.0 - LEAN }, text.cast(to_real, one, b, real_one));
    let reciprocal = text.binary("fdiv", real_one, &real_one.all(numerator.to_bits()), &b_real);
    let (reciprocal, b) = (spread(text, [real, real_one], &reciprocal), spread(text, [ty, one], b));
    let estimate = |text: &mut Text, x: &str| {
        let x = text.cast(to_real, ty, x, real);
        let product = text.binary("fmul", real, &x, &reciprocal);
        text.cast(to_integer, real, &product, ty)
    };
    let left = |text: &mut Text, quotient: &str| {
        let multiple = text.binary("mul", ty, quotient, &b);
        text.binary("sub", ty, a, &multiple)
    };
    let first = estimate(text, a);
    if ty.bits < 64 {
        return first;
    }
    let rest = left(text, &first);
    let more = estimate(text, &rest);
    let second = text.binary("add", ty, &first, &more);
    let rest = left(text, &second);
    let short = text.binary("icmp uge", ty, &rest, &b);
    let last = text.resize(ty.with_bits(1), &short, 64, false);
    text.binary("add", ty, &second, &last)
}
