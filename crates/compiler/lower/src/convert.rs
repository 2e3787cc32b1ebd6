//! `cvt`.

use anywarp_ir::{Convert, Rounding, Ty};
use anywarp_ptx::syntax::Class;
use anywarp_ptx::syntax::Type::{self, B32, Bf16, Bf16x2, E4m3x2, E5m2x2, F16, F16x2, F32, F64, S32, Tf32};

use crate::format::{Edges, canonical, flush, flush_by_double, infinity, narrow, scalar, widen};
use crate::rounding::{Nearest, double, take_rounding};
use crate::step::{Step, width};
use crate::value::Value;
use crate::{Lowered, unknown_form};

fn is_integer(ty: Type) -> bool {
    matches!(ty.class(), Class::Signed | Class::Unsigned) && ty.bits() >= 8 && ty.half().is_none()
}

fn is_scalar_float(ty: Type) -> bool {
    matches!(ty, F16 | Bf16 | F32 | F64)
}

fn take_whole_rounding(step: &Step<'_>) -> Option<Rounding> {
    step.choose(&[
        ("rni", Rounding::Nearest),
        ("rzi", Rounding::Zero),
        ("rmi", Rounding::Down),
        ("rpi", Rounding::Up),
    ])
}

pub(crate) fn convert(step: &Step<'_>) -> Lowered {
    if step.take("pack") {
        return pack(step);
    }
    let &[to, from] = step.types() else { return unknown_form() };
    let two_sources = from == F32 && to.half().is_some();
    if step.operands().len() != 2 + usize::from(two_sources) {
        return unknown_form();
    }
    let a = step.source(1, from)?;
    let result = match (to, from) {
        _ if is_integer(to) && is_integer(from) => between_integers(step, a, to, from),
        _ if is_integer(to) && is_scalar_float(from) => to_integer(step, a, to, from)?,
        _ if is_scalar_float(to) && is_integer(from) => from_integer(step, a, to, from)?,
        _ if is_scalar_float(to) && is_scalar_float(from) => between_floats(step, &[a], to, from)?,
        (Tf32, F32) => between_floats(step, &[a], to, from)?,
        (F16x2 | Bf16x2 | E4m3x2 | E5m2x2, F32) => {
            between_floats(step, &[step.source(2, F32)?, a], to, from)?
        }
        (E4m3x2 | E5m2x2, F16x2) | (F16x2, E4m3x2 | E5m2x2) => {
            between_floats(step, &a.split(width(scalar(from))).collect::<Vec<_>>(), to, scalar(from))?
        }
        _ => return unknown_form(),
    };
    step.write(step.operand(0)?, result, to.is_signed())
}

fn between_integers<'a>(step: &Step<'a>, mut a: Value<'a>, to: Type, from: Type) -> Value<'a> {
    if step.take("sat") {
        let highest = |ty: Type| u64::MAX >> (64 - ty.bits() + u32::from(ty.is_signed()));
        if from.is_signed() && (!to.is_signed() || to.bits() < from.bits()) {
            a = a.max(if to.is_signed() { !highest(to) } else { 0 }, true);
        }
        if highest(to) < highest(from) {
            a = a.min(highest(to), from.is_signed());
        }
    }
    a.resize(width(to), from.is_signed())
}

fn to_integer<'a>(step: &Step<'a>, a: Value<'a>, to: Type, from: Type) -> Lowered<Value<'a>> {
    let Some(rounding) = take_whole_rounding(step) else { return unknown_form() };
    // The conversion always saturates.
    step.take("sat");
    let value = widen(if from == F32 && step.take("ftz") { flush(a, F32) } else { a }, from);
    let whole = if rounding == Rounding::Zero { value } else { value.round(rounding) };
    let (signed, bits) = (to.is_signed(), to.bits().into());
    let result = match bits {
        32 | 64 => whole.convert(if signed { Convert::FToS } else { Convert::FToU }, width(to)),
        _ => whole.convert(Convert::FToS, Ty::B32).clamp_to(bits, signed).to(width(to)),
    };
    Ok(if from == F64 || bits == 64 { value.is_number().select(result, result.sign_bit()) } else { result })
}

fn from_integer<'a>(step: &Step<'a>, a: Value<'a>, to: Type, from: Type) -> Lowered<Value<'a>> {
    let Some(rounding) = take_rounding(step) else { return unknown_form() };
    // No integer is subnormal.
    let edges = Edges { flush: false, ..Edges::take(step, to).clamped(step) };
    let signed = from.is_signed() || from.bits() < 32;
    let a = a.resize(a.ty.max(Ty::B32), from.is_signed());
    let (there, back) = if signed { (Convert::SToF, Convert::FToS) } else { (Convert::UToF, Convert::FToU) };
    let bits = a.convert(there, width(to).max(Ty::B32));
    // An integer that an f32 cannot hold is infinite as the nearest f16 in any case.
    let exact = from.bits() < 32 || to == F64 && from.bits() == 32 || to == F16;
    if exact || rounding == Rounding::Nearest && to != Bf16 {
        return Ok(edges.output(bits, rounding));
    }
    let again = bits.convert(back, a.ty);
    let past_the_end = !bits.flt(2_f64.powi(from.bits() as i32 - i32::from(signed)));
    let nearest =
        Nearest { bits, too_high: a.less(again, signed) | past_the_end, too_low: again.less(a, signed) };
    Ok(edges.output(if to == Bf16 { nearest.odd() } else { nearest.round(rounding) }, rounding))
}

/// Converts each of `sources`, and packs the results, lowest first.
fn between_floats<'a>(
    step: &Step<'a>,
    sources: &[Value<'a>],
    packed: Type,
    from: Type,
) -> Lowered<Value<'a>> {
    let to = scalar(packed);
    // `.ftz` applies to the f32 side alone, and a GPU ignores it on the way to f16.
    let flushes = (from == F32 || to == F32) && step.take("ftz");
    let edges = Edges { ty: to, flush: flushes && to == F32, saturate: false, relu: false }.clamped(step);
    let finite = !matches!(to, F32 | F64) && step.take("satfinite");
    let whole = if to == from { take_whole_rounding(step) } else { None };
    let ties_away = to == Tf32 && step.take("rna");
    let rounding = take_rounding(step).unwrap_or(Rounding::Nearest);
    let is_supported = match to.bits() {
        8 => finite && rounding == Rounding::Nearest,
        _ if ties_away => !edges.relu && !edges.saturate,
        _ => to != Tf32 || matches!(rounding, Rounding::Nearest | Rounding::Zero),
    };
    if !is_supported {
        return unknown_form();
    }
    let convert = |&bits: &Value<'a>| {
        let mut value =
            widen(if flushes && from == F32 && to != F16 { flush(bits, F32) } else { bits }, from);
        if let Some(whole) = whole {
            value = value.round(whole);
        }
        if to == F64 && from != F64 {
            value = double(value);
        }
        let result = match ties_away {
            true => value.unless(value.fabs().flt(f64::INFINITY), value + 0x1000) & !0x1fff,
            false => edges.output(value, rounding),
        };
        if flushes && from == F64 {
            return flush_by_double(result, narrow(value.fadd(value), F32, rounding));
        }
        if !finite || to.bits() == 8 {
            return result;
        }
        let step = if to == Tf32 { 1 << 13 } else { 1 };
        let result = if to == F16 { canonical(result, value) } else { result };
        result.unless((result & !result.sign_bit()).equals(infinity(to)), result - step)
    };
    Ok(Value::join(&sources.iter().map(convert).collect::<Vec<_>>(), width(packed)))
}

fn pack(step: &Step<'_>) -> Lowered {
    step.require(&["sat"])?;
    let (to, rest) = match *step.types() {
        [to, S32] if to.bits() == 16 => (to, step.code.word(0)),
        [to, S32, B32] if to.bits() <= 8 => (to, step.source(3, B32)?),
        _ => return unknown_form(),
    };
    if !matches!(to.class(), Class::Signed | Class::Unsigned) {
        return unknown_form();
    }
    let bits = to.bits().into();
    let [a, b] = step.sources(S32)?.map(|value| value.clamp_to(bits, to.is_signed()).field(0, bits, false));
    step.result(rest << (2 * bits) | a << bits | b)
}
