//! The video instructions, which work on bytes and half-words of 32-bit registers.

use anywarp_ir::Ty;
use anywarp_ptx::isa::Modifier::*;
use anywarp_ptx::syntax::Operand;
use anywarp_ptx::syntax::Type::{B32, S32};

use crate::bits::limited;
use crate::compare::{ORDERINGS, compare_integers};
use crate::dispatch::{Simd, Video};
use crate::{Lowered, Step, Value, refuse, unknown_form};

/// Whether the destination and each of the two sources is signed. A comparison names no destination type.
fn signs(step: &Step<'_>) -> [bool; 3] {
    [2, 1, 0].map(|back| step.types().iter().nth_back(back) == Some(&S32))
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

/// Where the manual and the code that ptxas makes for these instructions disagree, this follows the code.
pub(crate) fn scalar(step: &Step<'_>, opcode: Video) -> Lowered {
    use Video::*;
    let [signed, a_signed, b_signed] = signs(step);
    let (a, b) = (extract(step, step.operand(1)?, a_signed)?, extract(step, step.operand(2)?, b_signed)?);
    let (destination, start, length) = part(step.operand(0)?)?;
    let is_shift = matches!(opcode, Vshl | Vshr);
    let mut result = match opcode {
        Vadd => a + b,
        Vsub => a - b,
        Vmin => a.min(b, true),
        Vmax => a.max(b, true),
        Vabsdiff => a.max(b, true) - a.min(b, true),
        Vset => compare_integers(step.require(&ORDERINGS)?, a, b, true).to(a.ty),
        Vshl => a << limited(step, b),
        Vshr => a.shift_right(limited(step, b), true),
    };
    let saturates = step.take(Sat);
    if saturates {
        result = match (length, signed) {
            _ if is_shift => result.field(0, 34, true).clamp_to(32, signed),
            (32, true) => result.clamp_to(32, true),
            (32, false) => result.max(0, true),
            _ => result.min(u64::MAX >> (64 - length + u64::from(signed)), false),
        };
    }
    let c_signed = if opcode == Vset { a_signed } else { signed };
    let c = || extract(step, step.operand(3)?, c_signed);
    let compared = match opcode {
        Vadd | Vsub => result.field(0, 32, true),
        _ if is_shift && saturates => result.field(0, 32, true),
        _ => result,
    };
    result = match step.one_of(&[Add, Min, Max]) {
        Some(Add) => result + c()?,
        Some(Min) => compared.min(c()?, c_signed),
        Some(_) => compared.max(c()?, c_signed),
        None if (start, length) == (16, 16) => c()?.with_field(16, 16, result >> 16),
        None if length < 32 => c()?.with_field(start, length, result),
        None => result,
    };
    step.write(&destination, result.to(Ty::B32), false)
}

pub(crate) fn multiply_add(step: &Step<'_>) -> Lowered {
    let [_, a_signed, b_signed] = signs(step);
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
        (false, false) => product + c + u64::from(step.take(Po)),
        (true, false) => c - product,
        (false, true) => product - c,
        (true, true) => return unknown_form(),
    };
    let scaled = sum.shift_right(step.choose(&[(Shr7, 7), (Shr15, 15)]).unwrap_or(0), signed);
    step.result(if step.take(Sat) { scaled.clamp_to(32, signed) } else { scaled })
}

pub(crate) fn simd(step: &Step<'_>, opcode: Simd) -> Lowered {
    use Simd::*;
    let [signed, a_signed, b_signed] = signs(step);
    let (parts, bits) = match opcode {
        Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => (2, 16),
        Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => (4, 8),
    };
    // Selectors count through the parts of `a`, then those of `b`.
    let selected = |index, default: std::ops::Range<u64>| match selector(step.operand(index)?)? {
        (whole, _, digits) if digits.is_empty() => Ok((whole, default.collect())),
        (whole, unit, digits) if unit == bits && digits.iter().all(|&digit| digit < 2 * parts) => {
            Ok((whole, digits))
        }
        _ => unknown_form(),
    };
    let (destination, written) = selected(0, 0..parts)?;
    let ((a, from_a), (b, from_b)) = (selected(1, 0..parts)?, selected(2, parts..2 * parts)?);
    if from_a.len() as u64 != parts
        || from_b.len() as u64 != parts
        || written.iter().any(|&part| part >= parts)
    {
        return unknown_form();
    }
    let sources = [step.read(&a, B32)?, step.read(&b, B32)?];
    let source =
        |index: u64, signed| sources[(index / parts) as usize].field(index % parts * bits, bits, signed);
    let (comparison, saturates, accumulates) = (step.one_of(&ORDERINGS), step.take(Sat), step.take(Add));
    let mut result = step.source(3, B32)?;
    for part in written {
        let (a, b) = (source(from_a[part as usize], a_signed), source(from_b[part as usize], b_signed));
        let value = match opcode {
            Vadd2 | Vadd4 => a + b,
            Vsub2 | Vsub4 => a - b,
            Vmin2 | Vmin4 => a.min(b, true),
            Vmax2 | Vmax4 => a.max(b, true),
            Vabsdiff2 | Vabsdiff4 => a.max(b, true) - a.min(b, true),
            Vavrg2 | Vavrg4 => (a + b + (!(a + b).is_negative()).to(a.ty)).shift_right(1, true),
            Vset2 | Vset4 => compare_integers(comparison.unwrap_or(Eq), a, b, true).to(a.ty),
        };
        let value = if saturates { value.clamp_to(bits, signed) } else { value };
        result = if accumulates { result + value } else { result.with_field(part * bits, bits, value) };
    }
    step.write(&destination, result, false)
}
