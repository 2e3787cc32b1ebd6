//! What is known about a value across the lanes of a group, and how each primitive changes that.
//!
//! Generated code omits bounds checks on the strength of these facts, so each rule must hold for all inputs.

use anywarp_ir::{BinOp, Convert, IntCmp, Op, Ty, UnOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    /// With a stride, lane `n` holds lane 0's value plus `n * stride`, wrapping, whether or not either is active.
    /// Such a value is computed as one scalar, lane 0's. Without, it is *varying*, and computed as a vector.
    pub(crate) stride: Option<i64>,
    /// How many low bits are zero: in lane 0 with a stride, otherwise in every active lane.
    align: u32,
    /// Unsigned bounds: on every lane with a stride, otherwise on every active lane.
    pub(crate) low: u64,
    pub(crate) high: u64,
}

impl Facts {
    pub(crate) fn unknown(ty: Ty, uniform: bool) -> Self {
        Self { stride: uniform.then_some(0), align: 0, low: 0, high: ty.ones() }
    }

    pub(crate) fn exactly(value: u64) -> Self {
        Self { stride: Some(0), align: value.trailing_zeros(), low: value, high: value }
    }

    /// The linear index of a thread, in a block of `groups` groups.
    pub(crate) fn thread(width: u32, groups: u32) -> Self {
        let align = if groups == 1 { 64 } else { width.ilog2() };
        Self { stride: Some((width > 1).into()), align, low: 0, high: u64::from(width * groups - 1) }
    }

    pub(crate) fn is_uniform(self) -> bool {
        self.stride == Some(0)
    }

    pub(crate) fn constant(self) -> Option<u64> {
        (self.is_uniform() && self.low == self.high).then_some(self.low)
    }

    /// How many low bits are zero in every lane.
    pub(crate) fn lane_align(self) -> u32 {
        self.stride.map_or(self.align, |stride| self.align.min(stride.trailing_zeros()))
    }

    pub(crate) fn varying(self) -> Self {
        Self { stride: None, align: self.lane_align(), ..self }
    }

    pub(crate) fn unbounded(self, ty: Ty) -> Self {
        Self { low: 0, high: ty.ones(), ..self }
    }

    /// What holds of a value that is one or the other in all lanes.
    pub(crate) fn join(self, other: Self) -> Self {
        let (a, b) =
            if self.stride == other.stride { (self, other) } else { (self.varying(), other.varying()) };
        Self {
            stride: a.stride,
            align: a.align.min(b.align),
            low: a.low.min(b.low),
            high: a.high.max(b.high),
        }
    }

    /// If the lanes count upwards from a multiple of `2^n` and differ only in those `n` bits, gives `n`.
    fn span(self, ty: Ty, width: u32) -> Option<u32> {
        let last = u64::try_from(self.stride?).ok()?.checked_mul(u64::from(width - 1))?;
        Some(u64::BITS - last.leading_zeros()).filter(|&span| span <= self.align && span < ty.bits())
    }

    /// Whether counting from lane to lane never wraps, when the values are read as signed or as unsigned.
    pub(crate) fn never_wraps(self, ty: Ty, width: u32, signed: bool) -> bool {
        let half = ty.ones() / 2;
        let short = self.stride.is_some_and(|stride| stride.unsigned_abs() <= half / u64::from(width));
        let confined = self.high - self.low <= half && (!signed || self.high <= half || self.low > half);
        self.span(ty, width).is_some() || short && confined
    }
}

/// The facts about the result of a pure primitive, whose last operand has width `from`.
pub(crate) fn transfer(op: Op, from: Ty, to: Ty, args: &[Facts], width: u32) -> Facts {
    let op = match (op, args) {
        (Op::Binary(op), [a, b]) if a.high.max(b.high) <= to.ones() / 2 => Op::Binary(unsigned(op)),
        _ => op,
    };
    let stride = match args.iter().all(|arg| arg.is_uniform()) {
        true => Some(0),
        false => stride(op, from, to, args, width).map(|stride| to.signed(stride as u64)),
    };
    let align_of = |facts: &Facts| if stride.is_some() { facts.align } else { facts.lane_align() };
    let (low, high) = bounds(op, from, to, args).unwrap_or((0, to.ones()));
    match stride {
        Some(0) if low == high => Facts::exactly(low),
        _ => Facts { stride, align: alignment(op, args, align_of).min(64), low, high },
    }
}

/// The operation that gives the same results when neither operand is negative.
fn unsigned(op: BinOp) -> BinOp {
    match op {
        BinOp::DivS => BinOp::DivU,
        BinOp::RemS => BinOp::RemU,
        BinOp::ShrS => BinOp::ShrU,
        BinOp::MinS => BinOp::MinU,
        BinOp::MaxS => BinOp::MaxU,
        _ => op,
    }
}

fn stride(op: Op, from: Ty, to: Ty, args: &[Facts], width: u32) -> Option<i64> {
    if args.iter().any(|arg| arg.stride.is_none()) {
        return None;
    }
    match (op, args) {
        (Op::Unary(UnOp::Not), [a]) => Some(a.stride?.wrapping_neg()),
        (Op::Convert(Convert::Trunc), [a]) => a.stride,
        (Op::Convert(Convert::ZExt), [a]) => a.stride.filter(|_| a.never_wraps(from, width, false)),
        (Op::Convert(Convert::SExt), [a]) => a.stride.filter(|_| a.never_wraps(from, width, true)),
        (Op::Select, [condition, a, b]) if condition.is_uniform() && a.stride == b.stride => a.stride,
        (Op::Binary(op), &[a, b]) => binary_stride(op, to, a, b, width),
        (Op::IntCmp(IntCmp::Eq | IntCmp::Ne), [a, b]) => (a.stride == b.stride).then_some(0),
        (Op::IntCmp(cmp), &[a, b]) => {
            // All lanes fall on one side of a boundary that is a multiple of their span.
            let (lanes, bound) = if b.is_uniform() { (a, b) } else { (b, a) };
            let boundary = match b.is_uniform() == matches!(cmp, IntCmp::LtS | IntCmp::LtU) {
                true => bound.align,
                false => bound.constant()?.trailing_ones(),
            };
            (bound.is_uniform() && lanes.span(from, width)? <= boundary).then_some(0)
        }
        _ => None,
    }
}

fn binary_stride(op: BinOp, ty: Ty, a: Facts, b: Facts, width: u32) -> Option<i64> {
    let (stride, other) = (a.stride?, b.stride?);
    let span = a.span(ty, width);
    let above_span = b.is_uniform() && span.is_some_and(|span| span <= b.align);
    match op {
        BinOp::Add => Some(stride.wrapping_add(other)),
        BinOp::Sub => Some(stride.wrapping_sub(other)),
        BinOp::Mul => Some(stride.wrapping_mul(b.constant()? as i64)),
        BinOp::Shl => Some(stride << b.constant().filter(|&count| count < 64)?),
        BinOp::ShrU | BinOp::ShrS => (b.is_uniform() && u64::from(span?) <= b.low).then_some(0),
        BinOp::DivU => (above_span && b.low > 0).then_some(0),
        BinOp::RemU => (above_span && b.low > 0).then_some(stride),
        BinOp::And | BinOp::Or | BinOp::Xor if a.is_uniform() => binary_stride(op, ty, b, a, width),
        BinOp::And if above_span => Some(0),
        BinOp::And => (span? <= b.constant()?.trailing_ones()).then_some(stride),
        BinOp::Or | BinOp::Xor => {
            let below_lanes = b.is_uniform() && u64::BITS - b.high.leading_zeros() <= a.lane_align();
            (above_span || below_lanes).then_some(stride)
        }
        _ => None,
    }
}

fn alignment(op: Op, args: &[Facts], of: impl Fn(&Facts) -> u32) -> u32 {
    use BinOp::{Add, And, DivU, MaxS, MaxU, MinS, MinU, Mul, Or, RemU, Shl, ShrS, ShrU, Sub, Xor};
    let count = |facts: &Facts| facts.constant().map(|count| count.min(64) as u32);
    match (op, args) {
        (Op::Convert(Convert::ZExt | Convert::SExt | Convert::Trunc), [a]) => of(a),
        (Op::Select, [_, a, b]) | (Op::Binary(Add | Sub | Or | Xor | MinS | MinU | MaxS | MaxU), [a, b]) => {
            of(a).min(of(b))
        }
        (Op::Binary(RemU), [a, b]) if b.low > 0 => of(a).min(of(b)),
        (Op::Binary(And), [a, b]) => of(a).max(of(b)),
        (Op::Binary(Mul), [a, b]) => of(a) + of(b),
        (Op::Binary(Shl), [a, b]) => of(a) + count(b).unwrap_or(0),
        (Op::Binary(ShrU | ShrS), [a, b]) => count(b).map_or(0, |count| of(a).saturating_sub(count)),
        (Op::Binary(DivU), [a, b]) if b.constant().is_some_and(u64::is_power_of_two) => {
            of(a).saturating_sub(b.align)
        }
        _ => 0,
    }
}

fn bounds(op: Op, from: Ty, to: Ty, args: &[Facts]) -> Option<(u64, u64)> {
    // Exact bounds survive wrapping if both wrap the same number of times.
    let wrap = |low: i128, high: i128| {
        (low >> to.bits() == high >> to.bits()).then_some((low as u64 & to.ones(), high as u64 & to.ones()))
    };
    let exact = |facts: &Facts| (i128::from(facts.low), i128::from(facts.high));
    match (op, args) {
        (Op::Convert(Convert::ZExt | Convert::Trunc), [a]) => wrap(exact(a).0, exact(a).1),
        (Op::Convert(Convert::SExt), [a]) if a.high <= from.ones() / 2 => Some((a.low, a.high)),
        (Op::Unary(UnOp::Not), [a]) => Some((to.ones() - a.high, to.ones() - a.low)),
        (Op::Unary(UnOp::PopCount | UnOp::LeadingZeros), _) => Some((0, to.bits().into())),
        (Op::Select, [_, a, b]) => Some((a.low.min(b.low), a.high.max(b.high))),
        (Op::Binary(op), [a, b]) => {
            let ((a_low, a_high), (b_low, b_high)) = (exact(a), exact(b));
            match op {
                BinOp::Add => wrap(a_low + b_low, a_high + b_high),
                BinOp::Sub => wrap(a_low - b_high, a_high - b_low),
                BinOp::Mul => wrap(a_low.checked_mul(b_low)?, a_high.checked_mul(b_high)?),
                BinOp::Shl if b.high < u64::from(to.bits()) => wrap(a_low << b.low, a_high << b.high),
                BinOp::ShrU => Some((op.apply(to, a.low, b.high), op.apply(to, a.high, b.low))),
                BinOp::DivU if b.low > 0 => Some((a.low / b.high, a.high / b.low)),
                BinOp::RemU if b.low > 0 => Some((0, a.high.min(b.high - 1))),
                BinOp::And => Some((0, a.high.min(b.high))),
                BinOp::Or | BinOp::Xor => {
                    Some((0, u64::MAX.unbounded_shr((a.high | b.high).leading_zeros())))
                }
                BinOp::MinU => Some((a.low.min(b.low), a.high.min(b.high))),
                BinOp::MaxU => Some((a.low.max(b.low), a.high.max(b.high))),
                _ => None,
            }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: u32 = 8;
    type Sample = (Ty, Facts, [u64; WIDTH as usize]);

    fn holds((ty, facts, lanes): &Sample) -> bool {
        let aligned = |value: u64| value == 0 || value.trailing_zeros() >= facts.align;
        let shaped = match facts.stride {
            Some(stride) => {
                let expected =
                    |n: usize| lanes[0].wrapping_add((n as i64).wrapping_mul(stride) as u64) & ty.ones();
                aligned(lanes[0]) && lanes.iter().enumerate().all(|(n, &value)| value == expected(n))
            }
            None => lanes.iter().all(|&value| aligned(value)),
        };
        shaped && lanes.iter().all(|value| (facts.low..=facts.high).contains(value))
    }

    /// Builds random expressions over a thread index, constants and unknowns, and checks every fact against the lanes.
    #[test]
    fn facts_hold_for_random_expressions() {
        use BinOp::*;
        let binary =
            [Add, Sub, Mul, Shl, ShrU, ShrS, DivU, DivS, RemU, RemS, And, Or, Xor, MinU, MinS, MaxU, MaxS];
        let compare = [IntCmp::Eq, IntCmp::Ne, IntCmp::LtS, IntCmp::LtU, IntCmp::LeS, IntCmp::LeU];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30_000 {
            let first = u64::from(random.u32(0..4) * WIDTH);
            let thread = (Ty::B8, Facts::thread(WIDTH, 4), std::array::from_fn(|lane| first + lane as u64));
            let mut pool: Vec<Sample> = vec![thread];
            for _ in 0..12 {
                let a = pool[random.usize(pool.len() / 2..pool.len())];
                let ty = a.0;
                let number =
                    [random.u64(..), random.u64(..10), 1 << random.u32(..8), (1 << random.u32(..9)) - 1];
                let number = number[random.usize(..4)] & ty.ones();
                let b = match random.u8(..4) {
                    0 => {
                        *random.choice(pool.iter().filter(|other| other.0 == ty).collect::<Vec<_>>()).unwrap()
                    }
                    1 => (ty, Facts::unknown(ty, true), [number; _]),
                    _ => (ty, Facts::exactly(number), [number; _]),
                };
                let mut args = if random.u8(..4) == 0 { vec![b, a] } else { vec![a, b] };
                let (op, to) = match (random.u8(..12), ty) {
                    (0, _) => (Op::Unary(UnOp::Not), ty),
                    (1, Ty::B8) => (Op::Convert(Convert::SExt), Ty::B16),
                    (2, Ty::B8) => (Op::Convert(Convert::ZExt), Ty::B16),
                    (1 | 2, _) => (Op::Convert(Convert::Trunc), Ty::B8),
                    (3 | 4, _) => (Op::IntCmp(compare[random.usize(..compare.len())]), Ty::B1),
                    _ => (Op::Binary(binary[random.usize(..binary.len())]), ty),
                };
                args.truncate(if matches!(op, Op::Unary(_) | Op::Convert(_)) { 1 } else { 2 });
                let facts = transfer(op, ty, to, &args.iter().map(|arg| arg.1).collect::<Vec<_>>(), WIDTH);
                let lane =
                    |n: usize| op.evaluate(ty, to, &args.iter().map(|arg| arg.2[n]).collect::<Vec<_>>());
                let result = (to, facts, std::array::from_fn(|n| lane(n).unwrap()));
                assert!(holds(&result), "{op:?} of {args:?} gave {result:?}");
                pool.extend((to != Ty::B1).then_some(result));
            }
        }
    }

    #[test]
    fn a_warp_number_is_uniform_and_a_lane_number_is_not() {
        let thread = Facts::thread(32, 8);
        let of =
            |op, operand| transfer(Op::Binary(op), Ty::B32, Ty::B32, &[thread, Facts::exactly(operand)], 32);
        assert!(of(BinOp::ShrU, 5).is_uniform());
        assert_eq!((of(BinOp::And, 31).stride, of(BinOp::And, 31).high), (Some(1), 31));
        assert_eq!(of(BinOp::ShrU, 4).stride, None);
    }
}
