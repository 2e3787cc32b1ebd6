//! Rust functions for operations that are too rare or too large to be worth expanding into primitives.

mod dot;
pub(crate) mod matrix;

use std::cmp::Ordering;

use anywarp_ir::{BinOp, Helper, HelperBody, Ty};
use half::{bf16, f16};

macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident $label:literal = $body:expr;)*) => {$(
        $(#[$doc])*
        pub(crate) static $name: Helper = Helper { name: $label, body: HelperBody::Pure($body) };
    )*};
}

/// A finite number as `significand * 2^exponent`, where the significand is 0 or has 106 bits.
#[derive(Clone, Copy)]
struct Exact {
    significand: i128,
    exponent: i32,
}

impl Exact {
    fn product(a: f64, b: f64) -> Self {
        let parts = |value: f64| {
            let (field, fraction) =
                ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
            (u128::from(fraction | u64::from(field != 0) << 52), field.max(1))
        };
        let ((a_bits, a_exponent), (b_bits, b_exponent)) = (parts(a), parts(b));
        let magnitude = a_bits * b_bits;
        if magnitude == 0 {
            return Self { significand: 0, exponent: -10_000 };
        }
        let shift = magnitude.leading_zeros() - (128 - 106);
        let sign = if a.is_sign_negative() == b.is_sign_negative() { 1 } else { -1 };
        Self {
            significand: sign * (magnitude << shift) as i128,
            exponent: a_exponent + b_exponent - shift as i32,
        }
    }
}

/// The sign of `a * b + c - d` for finite numbers, as -1, 0 or 1.
fn exact_sign([a, b, c, d]: [f64; 4]) -> i128 {
    let mut terms = [Exact::product(a, b), Exact::product(c, 1.0), Exact::product(d, -1.0)];
    terms.sort_by_key(|term| -term.exponent);
    let mut sum = terms[0];
    for term in &terms[1..] {
        let gap = (sum.exponent - term.exponent) as u32;
        // What is left is below 2^107 of its own unit, so it cannot change the sign of a sum this large.
        if sum.significand != 0 && sum.significand.unsigned_abs().ilog2() + gap > 110 {
            break;
        }
        sum = Exact {
            significand: (sum.significand << gap.min(111)) + term.significand,
            exponent: term.exponent,
        };
    }
    sum.significand.signum()
}

fn sum_error(args: &[u64]) -> u64 {
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| f64::from_bits(args[index]));
    match (a.is_finite() && b.is_finite() && c.is_finite(), d.is_finite()) {
        (false, _) => 0,
        (true, false) => -d.signum() as i64 as u64,
        (true, true) => exact_sign([a, b, c, d]) as u64,
    }
}

fn nth_set_bit(args: &[u64]) -> u64 {
    let (mask, base, offset) = (args[0], args[1], args[2] as i32);
    let is_set = |position: &u64| *position < 32 && mask >> position & 1 == 1;
    let skipped = (offset.unsigned_abs() as usize).wrapping_sub(1);
    let found = match offset.cmp(&0) {
        _ if base >= 32 => None,
        Ordering::Equal => Some(base).filter(is_set),
        Ordering::Greater => (base..32).filter(is_set).nth(skipped),
        Ordering::Less => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}

fn flush(bits: u64) -> u64 {
    if bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits }
}

/// Applies `op` to each half of two pairs of f16 or bf16. A lone value is the low half of a pair.
fn halves<const BRAIN: bool>(op: BinOp, args: &[u64]) -> u64 {
    let half = |shift: u32| {
        let widen = |pair: u64| match (pair >> shift) as u16 {
            bits if BRAIN => bf16::from_bits(bits).to_f32().to_bits().into(),
            bits => f16::from_bits(bits).to_f32().to_bits().into(),
        };
        let result = f32::from_bits(op.apply(Ty::B32, widen(args[0]), widen(args[1])) as u32);
        u64::from(if BRAIN { bf16::from_f32(result).to_bits() } else { f16::from_f32(result).to_bits() })
            << shift
    };
    half(0) | half(16)
}

helpers! {
    /// `(a, b, c, d)`, all f64: the sign of `a * b + c - d` as -1, 0 or 1. It is 0 unless the first three are finite.
    SUM_ERROR "sum_error" = sum_error;
    /// `fns(mask, base, offset)`.
    NTH_SET_BIT "fns" = nth_set_bit;
    /// `atom.inc`.
    INCREMENT "inc" = |args| if args[0] >= args[1] { 0 } else { args[0] + 1 };
    /// `atom.dec`.
    DECREMENT "dec" = |args| if args[0] == 0 || args[0] > args[1] { args[1] } else { args[0] - 1 };
    /// `atom.add.f32` in global memory, which flushes subnormals.
    ADD_FLUSHED "add.ftz.f32" = |args| flush(BinOp::FAdd.apply(Ty::B32, flush(args[0]), flush(args[1])));
    ADD_F16 "add.f16x2" = |args| halves::<false>(BinOp::FAdd, args);
    MIN_F16 "min.f16x2" = |args| halves::<false>(BinOp::FMin, args);
    MAX_F16 "max.f16x2" = |args| halves::<false>(BinOp::FMax, args);
    ADD_BF16 "add.bf16x2" = |args| halves::<true>(BinOp::FAdd, args);
    MIN_BF16 "min.bf16x2" = |args| halves::<true>(BinOp::FMin, args);
    MAX_BF16 "max.bf16x2" = |args| halves::<true>(BinOp::FMax, args);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_of_an_error_survives_any_gap_in_size() {
        let tiny = f64::from_bits(1);
        assert_eq!(exact_sign([f64::MAX, 1.0, tiny, f64::MAX]), 1);
        assert_eq!(exact_sign([tiny, -tiny, f64::MAX, f64::MAX]), -1);
        assert_eq!(exact_sign([tiny, tiny, 0.0, 0.0]), 1);
        assert_eq!(exact_sign([3.0, 1.0 / 3.0, 0.0, 1.0]), -1);
        assert_eq!(exact_sign([1.5, 4.0, -2.0, 4.0]), 0);
    }
}
