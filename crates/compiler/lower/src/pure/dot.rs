//! The dot products inside a matrix product, with the roundings of a Hopper GPU's tensor cores.
//!
//! The manual leaves the order and the roundings open. These reproduce the recorded results bit for bit.

use anywarp_ir::Rounding;
use anywarp_ptx::syntax::Type;
use half::f16;
use smallvec::SmallVec;

pub(super) fn integer(bits: u64, ty: Type) -> i32 {
    let spare = 32 - ty.bits();
    if ty.is_signed() { (bits as i32) << spare >> spare } else { bits as i32 }
}

pub(super) fn of_integers(a: &[i32], b: &[i32], c: i32, xor: bool, saturates: bool) -> u64 {
    let sum = a.iter().zip(b).map(|(a, b)| if xor { a ^ b } else { a * b }).sum();
    u64::from(if saturates { c.saturating_add(sum) } else { c.wrapping_add(sum) } as u32)
}

pub(super) fn of_doubles(a: &[f64], b: &[f64], c: f64, rounding: Rounding) -> u64 {
    a.iter().zip(b).fold(c, |sum, (&a, &b)| fused(a, b, sum, rounding)).to_bits()
}

fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    let nearest = a.mul_add(b, c);
    let too_low = || super::sum_error(&[a, b, c, nearest].map(f64::to_bits)) == 1;
    match rounding {
        Rounding::Down => -fused(-a, b, -c, Rounding::Up),
        Rounding::Zero if nearest > 0.0 => fused(a, b, c, Rounding::Down),
        Rounding::Zero if nearest == 0.0 => nearest,
        Rounding::Up | Rounding::Zero if too_low() => nearest.next_up(),
        _ => nearest,
    }
}

/// A number with the exponent that its format gives it, which for a subnormal is the format's least.
#[derive(Clone, Copy, Default)]
pub(super) struct Term {
    value: f64,
    exponent: i32,
}

/// The exponent of zero, low enough for a product with it never to be the largest.
const NO_EXPONENT: i32 = -600;

impl Term {
    pub fn new(bits: u64, ty: Type) -> Self {
        let half = |bits: u64| f16::from_bits(bits as u16).to_f32_const();
        let (value, least) = match ty {
            Type::F16 => (half(bits), -14),
            // The 8-bit formats are widened to f16 first.
            Type::E5m2 => (half(bits << 8), -14),
            Type::E4m3 if bits & 0x7f == 0x7f => (f32::NAN, 0),
            Type::E4m3 => (half((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0, -14),
            Type::Bf16 => (f32::from_bits((bits as u32) << 16), -126),
            Type::Tf32 => (f32::from_bits(bits as u32 & !0x1fff), -126),
            _ => (f32::from_bits(bits as u32), -126),
        };
        let exponent = ((value.to_bits() >> 23 & 0xff) as i32 - 127).max(least);
        Self { value: value.into(), exponent: if value == 0.0 { NO_EXPONENT } else { exponent } }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// How many bits a tensor core keeps below the largest exponent among the terms of a sum.
const KEPT_BITS: i32 = 25;

/// One pass of a tensor core: it aligns the products and `c`, drops their low bits, and adds what is left exactly.
fn aligned_sum(a: &[Term], b: &[Term], c: Term) -> f64 {
    let pairs = || a.iter().zip(b);
    let plain = pairs().fold(c.value, |sum, (a, b)| sum + a.value * b.value);
    if !plain.is_finite() {
        return plain;
    }
    let unit = pairs().fold(c.exponent, |largest, (a, b)| largest.max(a.exponent + b.exponent)) - KEPT_BITS;
    let scale = power_of_two(-unit);
    let units =
        pairs().fold((c.value * scale) as i64, |sum, (a, b)| sum + (a.value * b.value * scale) as i64);
    units as f64 * power_of_two(unit)
}

/// Rounds to the nearest f16, or to an f32 towards zero.
fn narrow(sum: f64, ty: Type) -> u64 {
    let nearest = sum as f32;
    let overflows = sum.abs() >= power_of_two(128);
    let truncated = nearest.to_bits() - u32::from(f64::from(nearest).abs() > sum.abs() && !overflows);
    if ty == Type::F32 {
        return truncated.into();
    }
    f16::from_f32(f32::from_bits(truncated | u32::from(f64::from(nearest) != sum && !overflows)))
        .to_bits()
        .into()
}

/// Rounds an f32 to the nearest value of `ty`.
fn nearest(value: f32, ty: Type) -> u64 {
    if ty == Type::F32 { value.to_bits().into() } else { f16::from_f32(value).to_bits().into() }
}

/// Passes through a tensor core in turn, each adding to the result of the one before.
fn passes<'a>(parts: impl Iterator<Item = (&'a [Term], &'a [Term])>, c: Term, ty: Type) -> Term {
    parts.fold(c, |sum, (a, b)| Term::new(narrow(aligned_sum(a, b, sum), ty), ty))
}

/// `pass` is how many products the tensor core adds at once. The result has type `ty`.
pub(super) fn of_floats(a: &[Term], b: &[Term], c: Term, pass: usize, ty: Type) -> u64 {
    nearest(passes(a.chunks(pass).zip(b.chunks(pass)), c, ty).value as f32, ty)
}

/// The 8-bit formats take a pass for the low half of each register and one for the high, and `c` is added last.
pub(super) fn of_bytes(a: &[Term], b: &[Term], c: Term, ty: Type) -> u64 {
    let half = |terms: &[Term], first: usize| -> SmallVec<[Term; 16]> {
        terms.chunks(2).skip(first).step_by(2).flatten().copied().collect()
    };
    let halves = [0, 1].map(|first| (half(a, first), half(b, first)));
    let sum = passes(halves.iter().map(|(a, b)| (&a[..], &b[..])), Term::new(0, ty), ty);
    nearest(sum.value as f32 + c.value as f32, ty)
}

/// The f16 `m8n8k4` does not use the tensor cores.
pub(super) fn in_single_precision(a: &[Term], b: &[Term], c: Term, ty: Type) -> u64 {
    let ([p, q, r, s], c) = (std::array::from_fn(|k| (a[k].value * b[k].value) as f32), c.value as f32);
    nearest(if ty == Type::F32 { p + q + r + s + c } else { (p + q + c) + (r + s) }, ty)
}
