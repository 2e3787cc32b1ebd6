//! The operands. They depend only on a register's role and type, so adding a form changes no other's results.
//!
//! The first samples cross the edge values of `a` with those of `b`. Random values near the formats' boundaries
//! follow, then values of similar size, whose sums round and cancel.

use anywarp_ptx::syntax::Type;

use crate::SAMPLES;
use crate::form::Register;

const EDGES: usize = 24;
const FIRST_MODERATE: usize = 800;

/// The finaliser of SplitMix64.
pub(crate) fn mix(state: u64) -> u64 {
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.0)
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    /// `count` bits whose low ones are often all alike, or nearly so, which makes ties and near ties.
    fn bits(&mut self, count: u32) -> u64 {
        let (bits, tail) = (self.next(), (1 << self.below(count.into())) - 1);
        let shaped =
            [bits, bits, bits & !tail, bits & !tail, bits | tail, bits & !tail | 1][self.below(6) as usize];
        shaped & u64::MAX >> (64 - count)
    }
}

/// The bits of the exponent and of the fraction.
pub(crate) fn float_format(ty: Type) -> Option<(u32, u32)> {
    Some(match ty {
        Type::E4m3 => (4, 3),
        Type::E5m2 => (5, 2),
        Type::F16 => (5, 10),
        Type::Bf16 => (8, 7),
        Type::F32 | Type::Tf32 => (8, 23),
        Type::F64 => (11, 52),
        _ => return None,
    })
}

fn float((exponent, fraction): (u32, u32), edge: Option<usize>, moderate: bool, random: &mut Random) -> u64 {
    let (bias, unit, sign) = ((1_i64 << (exponent - 1)) - 1, 1_u64 << fraction, 1 << (exponent + fraction));
    let (one, infinity) = (bias as u64 * unit, sign - unit);
    if let Some(edge) = edge {
        let sizes = [
            0,
            1,
            unit - 1,
            unit,
            one - unit,
            one - 1,
            one,
            one + 1,
            one + unit + unit / 4,
            infinity - 1,
            infinity,
        ];
        let nan = infinity + if edge % 2 == 0 { unit / 2 } else { 1 };
        return sizes.get(edge / 2).copied().unwrap_or(nan) | (sign * (edge as u64 % 2));
    }
    let boundaries =
        [-149, -133, -126, -25, -24, -16, -14, -9, -6, -1, 0, 6, 7, 8, 11, 15, 23, 31, 52, 63, 127];
    let power = match random.below(4) {
        _ if moderate => random.below(7) as i64 - 3,
        0 => random.below(2 * bias as u64 + 1) as i64 - bias,
        1 => [-bias, -bias / 2, bias / 2, bias - 1][random.below(4) as usize] + random.below(3) as i64 - 1,
        _ => boundaries[random.below(boundaries.len() as u64) as usize] + random.below(3) as i64 - 1,
    };
    let field = (power + bias).clamp(0, 2 * bias) as u64;
    (random.below(2) * sign) | (field * unit) | random.bits(fraction)
}

fn integer(bits: u32, edge: Option<usize>, moderate: bool, random: &mut Random) -> u64 {
    let top = 1_u64 << (bits - 1);
    let small = [0, 1, 2, 7, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, 256, 0x8000, 0xffff, 0x80_0000];
    let large = [top - 1, top, top + 1, 0x807f_ff80_7f80_01ff, !1, !0];
    let size = random.below(bits.into()) as u32 + 1;
    match (edge, random.below(4)) {
        (Some(edge), _) => small.into_iter().chain(large).nth(edge).unwrap_or_default(),
        (None, 0) if !moderate => random.below(70),
        (None, 1) if !moderate => random.bits(size),
        (None, 2) if !moderate => random.bits(size).wrapping_neg(),
        _ => random.next(),
    }
}

/// The value of an input register in each sample.
pub(crate) fn column(register: &Register) -> Vec<u64> {
    let mut random = Random(crate::hash(register.name().bytes().map(u64::from)));
    let ty = register.ty.half().unwrap_or(register.ty);
    let width = if ty.bits() < 16 && !ty.is_float() { 16 } else { ty.bits() };
    let sample = |sample: usize| {
        let part = |index: u32| {
            let edge = (sample < EDGES * EDGES).then(|| match (&*register.role, index) {
                ("a", 0) => sample % EDGES,
                ("b", 0) => sample / EDGES,
                _ => random.below(EDGES as u64) as usize,
            });
            let bits = match float_format(ty) {
                Some(format) => float(format, edge, sample >= FIRST_MODERATE, &mut random),
                None if ty == Type::Pred => random.below(2),
                None => integer(width, edge, sample >= FIRST_MODERATE, &mut random),
            };
            (bits & u64::MAX >> (64 - width)) << (index * width)
        };
        (0..register.size() as u32 * 8 / width).map(part).sum()
    };
    (0..SAMPLES).map(sample).collect()
}
