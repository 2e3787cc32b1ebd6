//! The bounds checks of inline accesses. A mistake here lets a kernel reach the host's memory.
//!
//! Each function goes to the label `slow` unless what it returns is safe to access.

use std::mem::offset_of;

use anywarp_exec::{ARENA_SLACK, Header, SHARED_PADDING};
use anywarp_ir::{Op, Space};

use super::Shape;
use crate::analysis::Subscript;
use crate::emit::Emitter;
use crate::emit::text::{I32, I64, Name, Text, Type, value};
use crate::ssa::Indexing;

/// The most bytes that one check of a run may cover.
pub(super) const MAX_SPAN: u64 =
    if ARENA_SLACK < SHARED_PADDING as u64 { ARENA_SLACK } else { SHARED_PADDING as u64 };

/// Lane `n` may access `base + scale * indices[n]`, with the index read as unsigned.
pub(super) struct Scattered {
    pub(super) base: Name,
    pub(super) scale: u64,
    pub(super) ty: Type,
    pub(super) indices: Name,
    /// Lane 0's index and the step between lanes, if all are active and evenly spaced.
    pub(super) even: Option<(Name, i64)>,
}

/// A distance into the arena in units of `size`. It is safe if that is below the second result.
fn arena_units(text: &mut Text, distance: &str, size: u64) -> [Name; 2] {
    let shift = size.ilog2();
    let limit = text.invariant(I64, "%header", offset_of!(Header, arena_limits) + 8 * shift as usize);
    // Rotating moves any misaligned bits to the top, where they fail the same comparison.
    [text.overloaded("fshr", I64, &[distance, distance, &shift.to_string()]), limit]
}

/// The index below which elements of this many units stay within `room` units.
fn index_limit(text: &mut Text, room: &str, element: u64) -> Name {
    let elements = text.with("udiv", I64, room, element);
    // An index with its top bit set would be negative, if it is signed.
    text.overloaded("umin", I64, &[&elements, &i32::MAX.to_string()])
}

impl Emitter<'_> {
    fn header(&mut self, offset: usize) -> Name {
        self.text.invariant(I64, "%header", offset)
    }

    /// For a space with 32-bit addresses: its start, the bytes that it certainly has, and the address below which an
    /// aligned piece fits. Storage for shared memory and arguments is rounded up to make that their size.
    fn small_space(&mut self, shape: &Shape) -> Option<(Name, u32, Name)> {
        let plan = &self.plan;
        Some(match shape.access.space {
            Space::Global | Space::Generic => return None,
            Space::Shared => {
                ("%shared".into(), plan.shared_size, self.header(offset_of!(Header, shared_size)))
            }
            Space::Param => ("%params".into(), plan.param_size, plan.param_size.to_string()),
            Space::Local => (
                self.own("%local"),
                plan.local_size,
                (u64::from(plan.local_size) + 1).saturating_sub(shape.align).to_string(),
            ),
        })
    }

    /// Checks a run, and the same run moved by any multiple of its size from `below` (zero or less) to `above` bytes.
    /// Returns lane 0's pointer.
    ///
    /// The inactive lanes' places may be read too. In shared memory, they may also be rewritten unchanged.
    pub(super) fn check_run(
        &mut self,
        shape: &Shape,
        stride: i64,
        [below, above]: [i64; 2],
        slow: &str,
    ) -> Name {
        let width = i64::from(self.analysis.width);
        assert!((above - below + stride.abs() * width) as u64 + shape.size <= MAX_SPAN);
        let start = self.start_address(shape, stride, slow);
        let Some((base, certain, limit)) = self.small_space(shape) else {
            if self.retry.is_some() {
                return self.check_alone(shape, [below, above], slow);
            }
            let lowest = self.text.with("add", I64, &start, (below + stride.min(0) * (width - 1)) as u64);
            self.check_arena(&lowest, shape.align, slow);
            return value!(self.text, "inttoptr i64 {start} to ptr");
        };
        let facts = self.analysis.facts(shape.node.index());
        if facts.lane_align() < shape.align.ilog2() {
            let misalignment = self.text.with("and", I64, &start, shape.align - 1);
            let aligned = self.text.with("icmp eq", I64, &misalignment, 0);
            self.text.expect(&aligned, slow);
        }
        if facts.low < below.unsigned_abs() || facts.high + above as u64 + shape.size > certain.into() {
            let mut lanes = [self.first_active_lane(), self.last_active_lane()];
            lanes.rotate_left(usize::from(stride < 0));
            for (lane, moved) in lanes.into_iter().zip([below, above + (shape.size - shape.align) as i64]) {
                let lane = self.text.resize(I32, &lane, 64, false);
                let distance = self.text.with("mul", I64, &lane, stride as u64);
                let first = self.text.with("add", I64, &start, moved as u64);
                let address = self.text.binary("add", I64, &first, &distance);
                let inside = self.text.binary("icmp ult", I64, &address, &limit);
                self.text.expect(&inside, slow);
            }
        }
        self.text.offset(&base, &start)
    }

    /// Lane 0's address as an `i64`, after checking that the active lanes follow from it by `stride`.
    fn start_address(&mut self, shape: &Shape, stride: i64, slow: &str) -> Name {
        let (index, width) = (shape.node.index(), self.analysis.width);
        let (ty, known_step) = (self.scalar_type(index), self.analysis.facts(index).stride);
        let step = known_step.unwrap_or_else(|| stride / shape.indexing().scale);
        let first = if known_step.is_some() { self.scalar(index) } else { self.in_lane(index, "0") };
        if known_step.is_none() {
            let (expected, actual) = (self.ramp(ty.times(width), &first, step), self.vector(index));
            let differ = self.text.binary("icmp ne", ty.times(width), &expected, &actual);
            let even = self.none_active(&differ);
            self.text.require(&even, slow);
        }
        // A 32-bit address is read as signed, so that an inactive lane may lie just below zero.
        let Some(Indexing { signed, scale }) = shape.node.indexing else {
            return self.text.resize(ty, &first, 64, true);
        };
        let wide = self.text.resize(ty, &first, 64, signed);
        let (reach, least) = (step * i64::from(width - 1), if signed { i64::from(i32::MIN) } else { 0 });
        let no_wrap = match reach < 0 {
            true => self.text.with("icmp sge", I64, &wide, (least - reach) as u64),
            false => self.text.with("icmp sle", I64, &wide, (least + i64::from(u32::MAX) - reach) as u64),
        };
        self.text.expect(&no_wrap, slow);
        let offset = self.text.with("mul", I64, &wide, scale as u64);
        self.text.binary("add", I64, &self.scalar(shape.node.args[0]), &offset)
    }

    /// Checks that `address` is aligned and has [`ARENA_SLACK`] bytes of arena ahead. Returns how many more units of
    /// `size` that holds for.
    fn check_arena(&mut self, address: &str, size: u64, slow: &str) -> Name {
        let start = self.header(offset_of!(Header, arena_start));
        let distance = self.text.binary("sub", I64, address, &start);
        let [units, limit] = arena_units(&mut self.text, &distance, size);
        let inside = self.text.binary("icmp ult", I64, &units, &limit);
        self.text.expect(&inside, slow);
        self.text.binary("sub", I64, &limit, &units)
    }

    /// Checks a lone lane's access to the arena in the fewest instructions, with the help of values that are found once.
    /// Negative subscripts fail, so this is only for a block's first attempt.
    fn check_alone(&mut self, shape: &Shape, [below, above]: [i64; 2], slow: &str) -> Name {
        let (address, size) = (shape.node.args[0], shape.align);
        let suits = |it: &Subscript| {
            (below.unsigned_abs()..=MAX_SPAN - shape.size - above as u64).contains(&it.offset)
                && (1..1 << 24).contains(&it.scale)
                && (it.offset | it.scale).is_multiple_of(size)
                && self.values.contains_key(&it.index)
        };
        let (pointer, offset, [units, limit]) = match self.analysis.subscript(address).filter(suits) {
            Some(Subscript { array, index, scale, offset }) => {
                let (base, limit) = self.text.in_prologue(|text| {
                    let base = text.invariant(I64, "%params", array as usize);
                    let start = text.invariant(I64, "%header", offset_of!(Header, arena_start));
                    let distance = text.binary("sub", I64, &base, &start);
                    let [units, limit] = arena_units(text, &distance, size);
                    let room = text.overloaded("usub.sat", I64, &[&limit, &units]);
                    (base, index_limit(text, &room, scale / size))
                });
                let (array, index) = (value!(self.text, "inttoptr i64 {base} to ptr"), self.scalar(index));
                let element = value!(self.text, "getelementptr [{scale} x i8], ptr {array}, i64 {index}");
                (element, offset, [index, limit])
            }
            None => {
                let peeled =
                    Some(self.analysis.peel(address)).filter(|(root, _)| self.values.contains_key(root));
                let (root, offset) =
                    peeled.map_or((self.scalar(address), 0), |(root, offset)| (self.scalar(root), offset));
                // Processors can add three terms in one instruction, but not subtract.
                let negated = self.text.in_prologue(|text| {
                    let start = text.invariant(I64, "%header", offset_of!(Header, arena_start));
                    let negated = text.binary("sub", I64, "0", &start);
                    text.opaque(I64, &negated)
                });
                let sum = self.text.binary("add", I64, &root, &negated);
                let distance = self.text.with("add", I64, &sum, offset.wrapping_add_signed(below));
                (
                    value!(self.text, "inttoptr i64 {root} to ptr"),
                    offset,
                    arena_units(&mut self.text, &distance, size),
                )
            }
        };
        let inside = self.text.binary("icmp ult", I64, &units, &limit);
        self.text.expect(&inside, slow);
        self.text.offset(&pointer, offset as i64)
    }

    fn none_active(&mut self, flags: &str) -> Name {
        let bits = self.compress(flags);
        let active = self.text.binary("and", I32, &bits, &self.mask);
        self.text.with("icmp eq", I32, &active, 0)
    }

    /// Whether [`check_scattered`](Self::check_scattered) takes this access.
    pub(super) fn can_scatter(&self, shape: &Shape) -> bool {
        let Indexing { scale, .. } = shape.indexing();
        match shape.access.space {
            Space::Local => shape.size <= 4 && !matches!(shape.node.op, Op::Atomic(..)),
            Space::Param => matches!(shape.node.op, Op::Load(_)),
            _ => {
                shape.node.indexing.is_none()
                    || (1..1 << 24).contains(&scale) && scale % shape.align as i64 == 0
            }
        }
    }

    /// Checks each active lane's address. Index zero is safe to read too.
    pub(super) fn check_scattered(&mut self, shape: &Shape, slow: &str) -> Scattered {
        let index = shape.node.index();
        let (ty, facts, mut indices) =
            (self.vector_type(index), self.analysis.facts(index), self.vector(index));
        let scale = shape.indexing().scale as u64;
        let (base, limit) = if let Some((base, certain, limit)) = self.small_space(shape) {
            let limit = self.text.overloaded("usub.sat", I64, &[&limit, &I64.all(shape.size - shape.align)]);
            (base, (facts.high + shape.size > certain.into()).then_some(limit))
        } else if shape.node.indexing.is_some() {
            let base = self.scalar(shape.node.args[0]);
            let units = self.check_arena(&base, shape.align, slow);
            let limit = index_limit(&mut self.text, &units, scale / shape.align);
            (value!(self.text, "inttoptr i64 {base} to ptr"), Some(limit))
        } else {
            let start = self.header(offset_of!(Header, arena_start));
            let (limit, starts) = (self.check_arena(&start, 1, slow), self.text.splat(ty, &start));
            indices = self.text.binary("sub", ty, &indices, &starts);
            (value!(self.text, "inttoptr i64 {start} to ptr"), Some(limit))
        };
        let mut bad = ty.with_bits(1).all(0);
        if let Some(limit) = limit {
            let limit = self.text.resize(I64, &limit, ty.bits, false);
            let limit = self.text.splat(ty, &limit);
            bad = self.text.binary("icmp uge", ty, &indices, &limit);
        }
        if shape.node.indexing.is_none() && facts.lane_align() < shape.align.ilog2() {
            let misalignment = self.text.with("and", ty, &indices, shape.align - 1);
            let misaligned = self.text.with("icmp ne", ty, &misalignment, 0);
            bad = self.text.binary("or", ty.with_bits(1), &bad, &misaligned);
        }
        let inside = self.none_active(&bad);
        self.text.expect(&inside, slow);
        if shape.access.space == Space::Local {
            indices = self.interleave(&indices);
        }
        // Indices that are all below 2^31 cannot have wrapped from one lane to the next.
        let even = facts.stride.filter(|step| step.unsigned_abs() < 1 << 20 && self.full() && ty.bits == 32);
        let step = even.filter(|_| shape.access.space != Space::Local);
        Scattered { base, scale, ty, indices, even: step.map(|step| (self.scalar(index), step)) }
    }
}
