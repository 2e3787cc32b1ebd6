//! The video instructions, which work on bytes and half-words of 32-bit registers.

use anywarp_ir::Ty;
use anywarp_ptx::syntax::Operand;
use anywarp_ptx::syntax::Type::{B32, S32, U32};

use crate::bits::limited;
use crate::compare::{ORDERINGS, compare_integers};
use crate::step::Step;
use crate::value::Value;
use crate::{Lowered, refuse, unknown_form};

/// Whether the destination and each of the two sources is signed. A comparison names no destination type.
fn signs(step: &Step<'_>) -> Lowered<[bool; 3]> {
    let types = match *step.types() {
        [a, b] if step.opcode().starts_with("vset") => [U32, a, b],
        [d, a, b] if !step.opcode().starts_with("vset") => [d, a, b],
        _ => return unknown_form(),
    };
    if types.iter().all(|ty| matches!(ty, U32 | S32)) {
        Ok(types.map(|ty| ty == S32))
    } else {
        unknown_form()
    }
}

/// An operand without its selector, and the selector's digits. They count parts of `bits` bits, lowest first.
fn selector(operand: &Operand) -> Lowered<(Operand, u64, Vec<u64>)> {
    let Operand::Part(reg, selector) = operand else { return Ok((operand.clone(), 32, Vec::new())) };
    let digits: Option<Vec<u64>> =
        selector.chars().skip(1).map(|digit| digit.to_digit(8).map(u64::from)).collect();
    match (selector.as_bytes()[0], digits.filter(|digits| !digits.is_empty())) {
        (unit @ (b'b' | b'h'), Some(digits)) => {
            Ok((Operand::Reg(*reg), if unit == b'b' { 8 } else { 16 }, digits.into_iter().rev().collect()))
        }
        _ => refuse(format!("`.{selector}` is not a selector")),
    }
}

/// A scalar instruction's operand without its selector, and the start and length of the bits selected.
fn part(operand: &Operand) -> Lowered<(Operand, u64, u64)> {
    match selector(operand)? {
        (whole, bits, digits) if digits.is_empty() => Ok((whole, 0, bits)),
        (whole, bits, digits) if digits.len() == 1 && digits[0] * bits < 32 => {
            Ok((whole, digits[0] * bits, bits))
        }
        _ => unknown_form(),
    }
}

fn extract<'a>(step: &Step<'a>, operand: &Operand, signed: bool) -> Lowered<Value<'a>> {
    let (whole, start, length) = part(operand)?;
    Ok(step.read(&whole, B32)?.field(start, length, signed).resize(Ty::B64, signed))
}

/// The first operation, on signed values that are wide enough for its result.
fn primary<'a>(name: &str, comparison: Option<&str>, a: Value<'a>, b: Value<'a>) -> Lowered<Value<'a>> {
    Ok(match (name, comparison) {
        ("vadd", None) => a + b,
        ("vsub", None) => a - b,
        ("vmin", None) => a.min(b, true),
        ("vmax", None) => a.max(b, true),
        ("vabsdiff", None) => a.max(b, true) - a.min(b, true),
        ("vavrg", None) => (a + b + (!(a + b).is_negative()).to(a.ty)).shift_right(1, true),
        ("vset", Some(comparison)) => compare_integers(comparison, a, b, true).to(a.ty),
        _ => return unknown_form(),
    })
}

/// Where the manual and the code that ptxas makes for these instructions disagree, this follows the code.
pub(crate) fn scalar(step: &Step<'_>) -> Lowered {
    let (name, [signed, a_signed, b_signed]) = (step.opcode(), signs(step)?);
    let (a, b) = (extract(step, step.operand(1)?, a_signed)?, extract(step, step.operand(2)?, b_signed)?);
    let (destination, start, length) = part(step.operand(0)?)?;
    let is_shift = matches!(name, "vshl" | "vshr");
    let mut result = match name {
        "vshl" => a << limited(step.require(&["clamp", "wrap"])?, b),
        "vshr" => a.shift_right(limited(step.require(&["clamp", "wrap"])?, b), true),
        _ => primary(name, step.one_of(&ORDERINGS), a, b)?,
    };
    let saturates = step.take("sat");
    if saturates {
        result = match (length, signed) {
            _ if is_shift => result.field(0, 34, true).clamp_to(32, signed),
            (32, true) => result.clamp_to(32, true),
            (32, false) => result.max(0, true),
            _ => result.min(u64::MAX >> (64 - length + u64::from(signed)), false),
        };
    }
    let c_signed = if name == "vset" { a_signed } else { signed };
    let c = || extract(step, step.operand(3)?, c_signed);
    let compared = match name {
        "vadd" | "vsub" => result.field(0, 32, true),
        _ if is_shift && saturates => result.field(0, 32, true),
        _ => result,
    };
    result = match step.one_of(&["add", "min", "max"]) {
        Some("add") => result + c()?,
        Some("min") => compared.min(c()?, c_signed),
        Some(_) => compared.max(c()?, c_signed),
        None if (start, length) == (16, 16) => c()?.with_field(16, 16, result >> 16),
        None if length < 32 => c()?.with_field(start, length, result),
        None => result,
    };
    step.write(&destination, result.to(Ty::B32), false)
}

pub(crate) fn multiply_add(step: &Step<'_>) -> Lowered {
    let [_, a_signed, b_signed] = signs(step)?;
    let unsigned = |index| {
        step.operand(index).map(|operand| {
            if let Operand::Negated(inner) = operand { (&**inner, true) } else { (operand, false) }
        })
    };
    let ((a, minus_a), (b, minus_b), (c, minus_c)) = (unsigned(1)?, unsigned(2)?, unsigned(3)?);
    let signed = a_signed || b_signed || minus_a != minus_b || minus_c;
    // A GPU takes all three for signed 32-bit numbers once their parts are selected.
    let word = |operand, signed| extract(step, operand, signed).map(|value| value.field(0, 32, true));
    let (product, c) = (word(a, a_signed)? * word(b, b_signed)?, word(c, true)?);
    let sum = match (minus_a != minus_b, minus_c) {
        (false, false) => product + c + u64::from(step.take("po")),
        (true, false) => c - product,
        (false, true) => product - c,
        (true, true) => return unknown_form(),
    };
    let scaled = sum.shift_right(step.choose(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0), signed);
    step.result(if step.take("sat") { scaled.clamp_to(32, signed) } else { scaled })
}

pub(crate) fn simd(step: &Step<'_>) -> Lowered {
    let [signed, a_signed, b_signed] = signs(step)?;
    let (name, lanes) = step.opcode().split_at(step.opcode().len() - 1);
    let (lanes, bits) = if lanes == "2" { (2, 16) } else { (4, 8) };
    // Selectors count through the parts of `a`, then those of `b`.
    let selected = |index, default: std::ops::Range<u64>| match selector(step.operand(index)?)? {
        (whole, _, digits) if digits.is_empty() => Ok((whole, default.collect())),
        (whole, unit, digits) if unit == bits && digits.iter().all(|&digit| digit < 2 * lanes) => {
            Ok((whole, digits))
        }
        _ => unknown_form(),
    };
    let (destination, written) = selected(0, 0..lanes)?;
    let ((a, from_a), (b, from_b)) = (selected(1, 0..lanes)?, selected(2, lanes..2 * lanes)?);
    if from_a.len() as u64 != lanes
        || from_b.len() as u64 != lanes
        || written.iter().any(|&lane| lane >= lanes)
    {
        return unknown_form();
    }
    let sources = [step.read(&a, B32)?, step.read(&b, B32)?];
    let source =
        |index: u64, signed| sources[(index / lanes) as usize].field(index % lanes * bits, bits, signed);
    let (comparison, saturates, accumulates) = (step.one_of(&ORDERINGS), step.take("sat"), step.take("add"));
    let mut result = step.source(3, B32)?;
    for lane in written {
        let (a, b) = (source(from_a[lane as usize], a_signed), source(from_b[lane as usize], b_signed));
        let value = primary(name, comparison, a, b)?;
        let value = if saturates { value.clamp_to(bits, signed) } else { value };
        result = if accumulates { result + value } else { result.with_field(lane * bits, bits, value) };
    }
    step.write(&destination, result, false)
}
