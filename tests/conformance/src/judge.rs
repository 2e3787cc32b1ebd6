//! What counts as the same result.
//!
//! Results are compared bit for bit, except that all NaNs are alike where the manual does not say which it is, and so
//! are all results of an approximate instruction that lie inside the manual's error bound.

use std::f64::consts::PI;

use anywarp_ptx::syntax::Type;
use half::{bf16, f16};

use crate::operands::{column, float_format};
use crate::{Form, SAMPLES};

const ANY_NAN: u64 = u64::MAX;
const INSIDE_BOUND: u64 = u64::MAX - 1;

/// Each half of a pair, or the whole value.
fn parts(bits: u64, ty: Type) -> impl Iterator<Item = u64> {
    let width = ty.half().map_or(64, Type::bits);
    (0..1 + u32::from(width < 64)).map(move |index| bits >> (index * width) & u64::MAX >> (64 - width))
}

fn value(bits: u64, ty: Type) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn is_nan(bits: u64, ty: Type) -> bool {
    float_format(ty).is_some_and(|(exponent, fraction)| {
        let all = (1 << (exponent + fraction)) - 1;
        if ty == Type::E4m3 { bits & all == all } else { bits & all > all >> fraction << fraction }
    })
}

/// Whether a form is one instruction for which the manual promises the canonical NaN.
fn gives_canonical_nan(form: &str) -> bool {
    let words: Vec<_> = form.split(' ').next().unwrap_or_default().split('.').collect();
    let has = |any: &[&str]| any.iter().any(|word| words.contains(word));
    let is_promised = has(&["NaN", "relu", "satfinite"])
        || has(&["min", "max"]) && !has(&["f32", "f64"])
        || has(&["approx"]) && has(&["ftz"]) && has(&["f64"]);
    is_promised && !has(&["tf32", "mma"]) && !form.contains(';')
}

/// The exact result of an approximate instruction, and how far from it the manual lets the result be.
fn bound(form: &str, ty: Type, a: f64, b: f64) -> Option<(f64, f64)> {
    let (exponent, fraction) = float_format(ty)?;
    let least = 2 - (1 << (exponent - 1));
    let ulp = |exact: f64| (exact.abs().log2().floor().max(least.into()) - f64::from(fraction)).exp2();
    // A bound in ulps counts from the correctly rounded result.
    let ulps = |exact: f64, count: f64| (exact, (count + 0.5) * ulp(exact));
    let relative = |exact: f64, power: f64| (exact, (exact.abs() * power.exp2()).max(ulp(exact)));
    let angle = match a.abs() / PI {
        ..=2.0 => (-20.5_f64).exp2(),
        ..=100.0 => (-14.7_f64).exp2(),
        _ => f64::INFINITY,
    };
    // The manual gives no bound for the f64 forms. With `.ftz` they keep 20 bits.
    let double = if form.contains(".ftz") { -18.0 } else { -51.0 };
    Some(match (form.split('.').next()?, ty) {
        ("div", _) => ulps(a / b, 2.0),
        ("rcp", Type::F64) => relative(1.0 / a, double),
        ("rsqrt", Type::F64) => relative(1.0 / a.sqrt(), double),
        ("rcp", _) => ulps(1.0 / a, 1.0),
        ("sqrt", _) => relative(a.sqrt(), -23.0),
        ("rsqrt", _) => relative(1.0 / a.sqrt(), -22.9),
        ("sin", _) => (a.sin(), angle),
        ("cos", _) => (a.cos(), angle),
        ("lg2", _) => (a.log2(), a.log2().abs().max(1.0) * (-22_f64).exp2()),
        ("ex2", Type::F16) => relative(a.exp2(), -9.9),
        ("ex2", Type::Bf16) => relative(a.exp2(), -7.0),
        ("ex2", _) => ulps(a.exp2(), 2.0),
        ("tanh", Type::F16) => (a.tanh(), (-10.987_f64).exp2()),
        // The manual says -8, which the GPU itself misses.
        ("tanh", Type::Bf16) => (a.tanh(), (-7.9_f64).exp2()),
        ("tanh", _) => relative(a.tanh(), -11.0),
        _ => return None,
    })
}

/// For each result or half of one: its sample, its bits, and what is compared in their place.
fn verdicts(form: &Form, mut results: &[u8]) -> Vec<(usize, u64, u64)> {
    let is_approximate = form.text.contains(".approx") || form.text.contains(".full");
    let sources: Vec<_> = form.inputs.iter().filter(|_| is_approximate).map(column).collect();
    let says_which_nan = gives_canonical_nan(&form.text);
    let mut verdicts = Vec::new();
    for output in &form.outputs {
        let ty = output.ty.half().unwrap_or(output.ty);
        let bytes = results.split_off(..output.size() * SAMPLES).expect("results for each output");
        for (sample, bytes) in bytes.chunks(output.size()).enumerate() {
            let whole = bytes.iter().rev().fold(0, |whole, &byte| whole << 8 | u64::from(byte));
            for (index, bits) in parts(whole, output.ty).enumerate() {
                let source = |column: &Vec<u64>| {
                    parts(column[sample], output.ty).nth(index).map(|bits| value(bits, ty))
                };
                let operands = sources.first().and_then(source).zip(sources.last().and_then(source));
                let inside = |(exact, error): (f64, f64)| {
                    // Zeros and infinities give the fixed results that the manual lists.
                    let is_special =
                        operands.is_some_and(|(a, b)| [a, b].iter().any(|x| *x == 0.0 || x.is_infinite()));
                    !is_special && exact.is_finite() && (value(bits, ty) - exact).abs() <= error
                };
                let verdict = match operands.and_then(|(a, b)| bound(&form.text, ty, a, b)) {
                    _ if is_nan(bits, ty) && !says_which_nan => ANY_NAN,
                    Some(bound) if inside(bound) => INSIDE_BOUND,
                    _ => bits,
                };
                verdicts.push((sample, bits, verdict));
            }
        }
    }
    verdicts
}

/// A short text that is equal for results that count as the same.
pub(crate) fn digest(form: &Form, results: &[u8]) -> String {
    format!("{:08x}", crate::hash(verdicts(form, results).into_iter().map(|(.., verdict)| verdict)) >> 32)
}

/// Describes each result in which two runs of a form differ, with its operands.
pub fn differences(form: &Form, left: &[u8], right: &[u8]) -> Vec<String> {
    let columns: Vec<_> = form.inputs.iter().map(|input| (&input.role, column(input))).collect();
    let describe = |((sample, left, _), (_, right, _)): ((usize, u64, u64), (usize, u64, u64))| {
        let operands: String =
            columns.iter().map(|(role, column)| format!(" {role}={:x}", column[sample])).collect();
        format!("sample {sample}:{operands} gives {left:x} and {right:x}")
    };
    verdicts(form, left)
        .into_iter()
        .zip(verdicts(form, right))
        .filter(|(a, b)| a.2 != b.2)
        .map(describe)
        .collect()
}
