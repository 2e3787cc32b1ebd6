//! Logic, shifts and bit fields.

use anywarp_ir::{Op, Ty, UnOp};
use anywarp_ptx::isa::Modifier::{self, *};
use anywarp_ptx::syntax::Type::{B32, Pred, U32};

use crate::dispatch::{Count, Field, Funnel, Logic};
use crate::pure::NTH_SET_BIT;
use crate::{Lowered, Step, Value};

pub(crate) fn logic(step: &Step<'_>, opcode: Logic) -> Lowered {
    let ty = step.ty();
    let a = step.source(1, ty)?;
    let count = || step.source(2, U32).map(|count| count_for(count, a.ty));
    step.result(match opcode {
        Logic::Not => !a,
        Logic::Cnot => a.equals(0).to(a.ty),
        Logic::And => a & step.source(2, ty)?,
        Logic::Or => a | step.source(2, ty)?,
        Logic::Xor => a ^ step.source(2, ty)?,
        Logic::Shl => a << count()?,
        Logic::Shr => a.shift_right(count()?, ty.is_signed()),
    })
}

/// The function of `inputs` whose truth table is `table`, with the first input as the highest bit of the row.
fn truth_table<'a>(table: u64, inputs: &[Value<'a>], zero: Value<'a>) -> Value<'a> {
    let Some((&first, rest)) = inputs.split_first() else { return if table & 1 == 1 { !zero } else { zero } };
    let rows = 1 << rest.len();
    let all = (1 << rows) - 1;
    let (clear, set) = (table & all, table >> rows & all);
    let part = |table| truth_table(table, rest, zero);
    match (clear, set) {
        _ if set == all => first | part(clear),
        (_, 0) => !first & part(clear),
        _ => part(clear) ^ first & part(clear ^ set),
    }
}

pub(crate) fn lop3(step: &Step<'_>) -> Lowered {
    let [a, b, c, table] = step.sources(B32)?;
    let result = truth_table(table.known().unwrap_or(0), &[a, b, c], a.like(0));
    let Some(combine) = step.one_of(&[And, Or]) else { return step.result(result) };
    let q = step.source(5, Pred)?;
    step.results(result, || if combine == And { result.differs(0) & q } else { result.differs(0) | q })
}

/// A 32-bit count as a count for shifting a value of width `ty`.
fn count_for(count: Value<'_>, ty: Ty) -> Value<'_> {
    if ty < count.ty { count.min(u64::from(ty.bits()), false) } else { count }.to(ty)
}

/// A count of bits after `.clamp` or `.wrap`.
pub(crate) fn limited<'a>(step: &Step<'a>, count: Value<'a>) -> Value<'a> {
    step.one_of(&[Clamp, Wrap]);
    if step.has(Clamp) { count.min(32, false) } else { count & 31 }
}

pub(crate) fn funnel(step: &Step<'_>, opcode: Funnel) -> Lowered {
    let [low, high, count] = step.sources(B32)?;
    let count = limited(step, count);
    let rest = count.like(32) - count;
    step.result(match opcode {
        Funnel::ShfL => high << count | low >> rest,
        Funnel::ShfR => high << rest | low >> count,
    })
}

pub(crate) fn count(step: &Step<'_>, opcode: Count) -> Lowered {
    let ty = step.ty();
    let a = step.source(1, ty)?;
    step.result(match opcode {
        Count::Popc => a.unary(UnOp::PopCount),
        Count::Clz => a.unary(UnOp::LeadingZeros),
        Count::Brev => a.unary(UnOp::Reverse),
        Count::Fns => step.code.value(Op::Call(&NTH_SET_BIT), Ty::B32, &step.sources::<3>(B32)?),
        Count::Bfind => {
            let magnitude = if ty.is_signed() { a ^ a.shift_right(a.bits() - 1, true) } else { a };
            let zeros = magnitude.unary(UnOp::LeadingZeros).to(Ty::B32);
            match step.take(Shiftamt) {
                true => zeros.unless(magnitude.equals(0), u64::MAX),
                false => zeros.like(a.bits() - 1) - zeros,
            }
        }
    })
}

/// `count` ones at the low end, where `count` may be the width or more.
fn low_ones(count: Value<'_>) -> Value<'_> {
    !(count.like(u64::MAX) << count)
}

/// The low `length` bits of `value`, extended. `length` is at most the width.
fn extend<'a>(value: Value<'a>, length: Value<'a>, signed: bool) -> Value<'a> {
    let spare = length.like(value.bits()) - length;
    if signed { (value << spare).shift_right(spare, true) } else { value & low_ones(length) }
}

pub(crate) fn field(step: &Step<'_>, opcode: Field) -> Lowered {
    let ty = step.ty();
    let (a, signed) = (step.source(1, ty)?, ty.is_signed());
    let byte = |index| step.source(index, U32).map(|value| (value & 0xff).to(a.ty));
    step.result(match opcode {
        Field::Bfe => extend(a.shift_right(byte(2)?, signed), byte(3)?.min(a.bits(), false), signed),
        Field::Bfi => {
            let start = byte(3)?;
            let mask = low_ones(byte(4)?) << start;
            step.source(2, ty)? & !mask | (a << start) & mask
        }
        Field::Szext => extend(a, limited(step, step.source(2, U32)?), signed),
        Field::Bmsk => low_ones(limited(step, step.source(2, U32)?)) << limited(step, a),
    })
}

/// For each of `prmt`'s modes, the selectors of the default mode that its four cases stand for.
const PERMUTE_MODES: [(Modifier, [u64; 4]); 6] = [
    (F4e, [0x3210, 0x4321, 0x5432, 0x6543]),
    (B4e, [0x5670, 0x6701, 0x7012, 0x0123]),
    (Rc8, [0x0000, 0x1111, 0x2222, 0x3333]),
    (Ecl, [0x3210, 0x3211, 0x3222, 0x3333]),
    (Ecr, [0x0000, 0x1110, 0x2210, 0x3210]),
    (Rc16, [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub(crate) fn permute(step: &Step<'_>) -> Lowered {
    let [a, b, mut selectors] = step.sources(B32)?;
    if let Some(cases) = step.choose(&PERMUTE_MODES) {
        let case = selectors & 3;
        selectors = (1..4)
            .fold(a.like(cases[0]), |chosen, index| chosen.unless(case.equals(index), cases[index as usize]));
    }
    if let Some(selectors) = selectors.known() {
        return step.result(permute_by_constant([a, b], selectors));
    }
    step.result((0..4).fold(a.like(0), |result, index| {
        let selector = selectors >> (index * 4);
        let byte = a.unless((selector & 4).differs(0), b) >> ((selector & 3) << 3);
        let byte = byte.unless((selector & 8).differs(0), byte.field(7, 1, true));
        result | (byte & 0xff) << (index * 8)
    }))
}

/// Moves together the bytes that come from one source and travel the same distance.
fn permute_by_constant(sources: [Value<'_>; 2], selectors: u64) -> Value<'_> {
    let mut result = sources[0].like(0);
    let mut masks = [[0; 7]; 2];
    for to in 0..4 {
        let selector = selectors >> (to * 4);
        let (source, from) = ((selector >> 2 & 1) as usize, selector & 3);
        if selector & 8 == 0 {
            masks[source][(3 + to - from) as usize] |= 0xff << (to * 8);
        } else {
            result = result | sources[source].field(from * 8 + 7, 1, true) & (0xff << (to * 8));
        }
    }
    for (source, masks) in sources.into_iter().zip(masks) {
        for (mask, distance) in masks.into_iter().zip(0_u64..).filter(|&(mask, _)| mask != 0) {
            let bits = distance.abs_diff(3) * 8;
            let (moved, kept) = if distance > 3 {
                (source << bits, u32::MAX << bits)
            } else {
                (source >> bits, u32::MAX >> bits)
            };
            result = result | if mask == u64::from(kept) { moved } else { moved & mask };
        }
    }
    result
}
